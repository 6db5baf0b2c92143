// KeyCounts, of group_by_key.h.
#include <algorithm>

#include "kernels/common/cursor_loop.h"
#include "kernels/common/group_by_key.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/key_counts.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<uint32_t>;
constexpr int64_t kWordLanes = hn::MaxLanes(Words());

// A vector of keys in any order, with `limit` for those that are negative or above it.
template <class I>
HWY_INLINE hn::Vec<Words> clamped(const I* keys, uint32_t limit) {
  const Words d;
  const auto* words = reinterpret_cast<const uint32_t*>(keys);
  auto low = hn::LoadU(d, words);
  if constexpr (sizeof(I) == 8) {
    const auto next = hn::LoadU(d, words + kWordLanes);
    const auto high = hn::InterleaveOdd(d, low, next);
    low = hn::Or(hn::InterleaveEven(d, low, next), hn::VecFromMask(d, hn::Ne(high, hn::Zero(d))));
  }
  return hn::Min(low, hn::Set(d, limit));
}

// Narrows keys to bytes, and compares a vector of those with each key of the range.
template <class I>
HWY_INLINE int64_t compare_keys(const I* keys, int64_t size, uint64_t range, int64_t* counts) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kTile = 128 * kLanes;  // No lane can count past 255.
  constexpr uint64_t kAtOnce = 4;

  HWY_ALIGN uint8_t bytes[kTile];
  const int64_t whole = size / kLanes * kLanes;
  for (int64_t first = 0; first < whole; first += kTile) {
    const int64_t tile = std::min(kTile, whole - first);
    for (int64_t i = 0; i < tile; i += kLanes) {
      const auto byte = [&](int j)
                            HWY_ATTR { return clamped(keys + first + i + j * kWordLanes, 255); };
      const auto four = hn::Or(hn::Or(byte(0), hn::ShiftLeft<8>(byte(1))),
                               hn::Or(hn::ShiftLeft<16>(byte(2)), hn::ShiftLeft<24>(byte(3))));
      hn::Store(hn::BitCast(d, four), d, bytes + i);
    }
    for (uint64_t key = 0; key < range; key += kAtOnce) {
      hn::Vec<decltype(d)> seen[kAtOnce] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      for (int64_t i = 0; i < tile; i += kLanes) {
        const auto some = hn::Load(d, bytes + i);
#pragma GCC unroll 4
        for (uint64_t j = 0; j < kAtOnce; ++j) {
          const auto match = hn::Eq(some, hn::Set(d, static_cast<uint8_t>(key + j)));
          seen[j] = count_where(seen[j], match);
        }
      }
#pragma GCC unroll 4
      for (uint64_t j = 0; j < kAtOnce; ++j) {
        const auto total = hn::ReduceSum(hn::ScalableTag<uint64_t>(), hn::SumsOf8(seen[j]));
        if (key + j < range) counts[key + j] += static_cast<int64_t>(total);
      }
    }
  }
  return whole;
}

// Finds a tile's counters by vectors, so that little is left to do for each key. Neighbouring keys go
// to the next of a key's 2^`spread` counters.
template <class I>
HWY_INLINE int64_t tally_keys(const I* keys, int64_t size, uint32_t range, int spread,
                              int64_t* counters) {
  const Words d;
  constexpr int64_t kTile = 64;
  const auto turns = hn::And(hn::Iota(d, 0), hn::Set(d, (1U << spread) - 1));
  const int64_t whole = size / kTile * kTile;
  for (int64_t first = 0; first < whole; first += kTile) {
    HWY_ALIGN uint64_t pairs[kTile / 2];
    const auto leader = hn::BroadcastLane<0>(clamped(keys + first, range));
    auto changes = hn::Zero(d);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kTile; i += kWordLanes) {
      const auto key = clamped(keys + first + i, range);
      changes = hn::Or(changes, hn::Xor(key, leader));
      const auto at = hn::Or(hn::ShiftLeftSame(key, spread), turns);
      const hn::Repartition<uint64_t, Words> d64;
      hn::Store(hn::BitCast(d64, at), d64, pairs + i / 2);
    }
    if (hn::AllTrue(d, hn::Eq(changes, hn::Zero(d)))) {
      counters[static_cast<uint32_t>(pairs[0])] += kTile;
      continue;
    }
#pragma GCC unroll 8
    for (const uint64_t pair : pairs) {
      ++counters[static_cast<uint32_t>(pair)];
      ++counters[pair >> 32];
    }
  }
  return whole;
}

template <class I>
HWY_INLINE int64_t count_most(const I* keys, int64_t size, uint32_t range, int64_t* counts) {
  if (range <= HWY_LANES(uint8_t)) return compare_keys(keys, size, range, counts);

  // A small range has several counters a key, so that a run of one key does not wait on one.
  constexpr int64_t kMostCounters = 4096;
  const int64_t copies = std::min(kMostCounters, size / 4) / (range + 1);
  const int spread = copies >= 4 ? 2 : copies >= 2 ? 1 : 0;
  if (spread == 0) return tally_keys(keys, size, range, 0, counts);
  int64_t counters[kMostCounters];
  std::fill_n(counters, (range + 1) << spread, 0);
  const int64_t done = tally_keys(keys, size, range, spread, counters);
  for (uint32_t i = 0; i < range << spread; ++i) counts[i >> spread] += counters[i];
  return done;
}

// Counts all but the part's last few keys, and returns how many that is.
int64_t count_in_vectors(IndexSpan keys, Range part, uint32_t range, int64_t* counts) {
  const int64_t size = part.end - part.begin;
  return keys.wide() ? count_most(static_cast<const int64_t*>(keys.data()) + part.begin, size,
                                  range, counts)
                     : count_most(static_cast<const int32_t*>(keys.data()) + part.begin, size,
                                  range, counts);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(count_in_vectors);

constexpr int64_t kGrain = 8192;

// Threads' counters lie this far apart, or their prefetchers would take each other's lines.
constexpr int64_t kWordsApart = 256;
constexpr int64_t kFewestForVectors = 256;

// `counts` has an extra entry, for the keys that are left out.
template <class I>
void count_keys(const I* keys, Range part, uint64_t range, int64_t* counts) {
  std::fill_n(counts, range + 1, 0);
  int64_t i = part.begin;
  if (part.end - i >= kFewestForVectors && range <= INT32_MAX) {
    i += HWY_DYNAMIC_DISPATCH(count_in_vectors)({keys, part.end}, part,
                                                static_cast<uint32_t>(range), counts);
  }
  for (; i < part.end; ++i) ++counts[std::min(static_cast<uint64_t>(int64_t{keys[i]}), range)];
}

template <class I>
void place_keys(const I* keys, Range part, uint64_t range, int64_t* cursors, int64_t* positions) {
  for_each_slot(
      part.end - part.begin,
      [=](int64_t i) {
        const auto key = static_cast<uint64_t>(int64_t{keys[part.begin + i]});
        return key < range ? cursors[key]++ : -1;
      },
      [=](int64_t i, int64_t slot) {
        if (slot >= 0) positions[slot] = part.begin + i;
      });
}

}  // namespace

KeyCounts::KeyCounts(const Context& context, IndexSpan keys, int64_t range)
    : context_(context),
      keys_(keys),
      range_(range),
      grain_(std::max(kGrain, range)),
      parts_(context.parts(keys.size(), grain_)),
      stride_(std::min(range, INT64_MAX - kWordsApart) + kWordsApart),
      part_counts_(context.scratch<int64_t>(parts_ * stride_)),
      counts_(parts_ == 1 ? part_counts_ : context.scratch<int64_t>(range)) {
  if (keys.size() == 0) std::fill_n(counts_, range, 0);
  keys.visit([&](const auto* data) {
    context.parallel_for(keys.size(), grain_, [&](Range part) {
      count_keys(data, part, range_, part_counts_ + part.part * stride_);
    });
  });
  if (parts_ == 1) return;
  context.parallel_for(range, 4 * kGrain, [&](Range some) {
    for (int64_t key = some.begin; key < some.end; ++key) {
      int64_t total = 0;
      for (int part = 0; part < parts_; ++part) total += part_counts_[part * stride_ + key];
      counts_[key] = total;
    }
  });
}

// For each part, where its first position of each key goes.
int64_t* KeyCounts::cursors_from(const int64_t* starts) const {
  auto* cursors = context_.scratch<int64_t>(parts_ * stride_);
  std::copy_n(starts, range_, cursors);
  for (int64_t above = 0; above < (parts_ - 1) * stride_; above += stride_) {
    for (int64_t at = above; at < above + range_; ++at) {
      cursors[at + stride_] = cursors[at] + part_counts_[at];
    }
  }
  return cursors;
}

void KeyCounts::place(const int64_t* starts, int64_t* positions) const {
  int64_t* cursors = cursors_from(starts);
  keys_.visit([&](const auto* keys) {
    context_.parallel_for(keys_.size(), grain_, [&](Range part) {
      place_keys(keys, part, range_, cursors + part.part * stride_, positions);
    });
  });
}

void KeyCounts::rank(const int64_t* starts, const int64_t* limits, int64_t* slots) const {
  int64_t* all_cursors = cursors_from(starts);
  const auto range = static_cast<uint64_t>(range_);
  keys_.visit([&](const auto* keys) {
    context_.parallel_for(keys_.size(), grain_, [=, this](Range part) {
      int64_t* cursors = all_cursors + part.part * stride_;
      for (int64_t i = part.begin; i < part.end; ++i) {
        const auto key = static_cast<uint64_t>(int64_t{keys[i]});
        if (key < range) {
          const int64_t slot = cursors[key]++;
          slots[i] = slot | -static_cast<int64_t>(slot - starts[key] >= limits[key]);
        } else {
          slots[i] = -1;
        }
      }
    });
  });
}

}  // namespace oploom::kernels
#endif
