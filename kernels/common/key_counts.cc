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

// Narrows keys to bytes, and compares a vector of those with each key of the range.
template <class I>
HWY_INLINE int64_t compare_keys(const I* keys, int64_t size, uint64_t range, int64_t* counts) {
  using U = std::make_unsigned_t<I>;
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<U> du;
  const hn::Rebind<uint8_t, decltype(du)> narrow;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kTile = 128 * kLanes;  // No lane can count past 255.
  constexpr uint64_t kAtOnce = 4;
  if (range > kLanes) return 0;

  HWY_ALIGN uint8_t bytes[kTile];
  const int64_t whole = size / kLanes * kLanes;
  for (int64_t first = 0; first < whole; first += kTile) {
    const int64_t tile = std::min(kTile, whole - first);
#pragma GCC unroll 4
    for (int64_t i = 0; i < tile; i += hn::MaxLanes(du)) {
      const auto key = hn::LoadU(du, reinterpret_cast<const U*>(keys) + first + i);
      hn::StoreU(hn::TruncateTo(narrow, hn::Min(key, hn::Set(du, 255))), narrow, bytes + i);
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

// Counts as many of the part's first keys as vectors can do faster, and returns how many that is.
int64_t count_in_vectors(IndexSpan keys, Range part, uint64_t range, int64_t* counts) {
  const int64_t size = part.end - part.begin;
  return keys.wide() ? compare_keys(static_cast<const int64_t*>(keys.data()) + part.begin, size,
                                    range, counts)
                     : compare_keys(static_cast<const int32_t*>(keys.data()) + part.begin, size,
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

// Ranges below this are counted in several histograms, so that a run of one key does not wait on
// one counter.
constexpr uint64_t kInterleavedRange = 1024;
constexpr int kHistograms = 4;

// `counts` has an extra entry, for the keys that are left out.
template <class I>
void count_keys(const I* keys, Range part, uint64_t range, int64_t* counts) {
  const auto bucket = [=](int64_t i) {
    return std::min(static_cast<uint64_t>(int64_t{keys[i]}), range);
  };
  std::fill_n(counts, range + 1, 0);
  int64_t i = part.begin;
  if (part.end - i >= kFewestForVectors) {
    i += HWY_DYNAMIC_DISPATCH(count_in_vectors)({keys, part.end}, part, range, counts);
  }
  if (range < kInterleavedRange && part.end - i >= static_cast<int64_t>(8 * range)) {
    int64_t interleaved[kInterleavedRange * kHistograms];
    std::fill_n(interleaved, (range + 1) * kHistograms, 0);
    for (; i + kHistograms <= part.end; i += kHistograms) {
#pragma GCC unroll 4
      for (int h = 0; h < kHistograms; ++h) ++interleaved[bucket(i + h) * kHistograms + h];
    }
    for (uint64_t k = 0; k < range * kHistograms; ++k) counts[k / kHistograms] += interleaved[k];
  }
  for (; i < part.end; ++i) ++counts[bucket(i)];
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
