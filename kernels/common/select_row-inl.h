// Top-k of one contiguous row. The k-th largest of some groups' maxima is a threshold that at least
// k elements reach, in whatever order they come. One pass finds the maxima, a second collects what
// reaches the threshold, skipping blocks whose maxima do not, and only those few are sorted.
#if defined(OPLOOM_KERNELS_COMMON_SELECT_ROW_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SELECT_ROW_INL_H_
#undef OPLOOM_KERNELS_COMMON_SELECT_ROW_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SELECT_ROW_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/common/order_key-inl.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/rank_keys-inl.h"
#include "kernels/common/select_plan.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Returns a threshold that at least `k` of the keys reach, and that either few more reach or fewer
// than `k` exceed. The keys fill a vector at least, are multiples of `unit`, and get padded.
template <class Key>
HWY_NOINLINE Key bisect_threshold(Key* keys, int64_t count, int64_t k, Key unit) {
  using Unsigned = hwy::MakeUnsigned<Key>;
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto lows = hn::LoadU(d, keys + count - kLanes);
  auto highs = lows;
  for (int64_t i = 0; i + kLanes < count; i += kLanes) {
    lows = hn::Min(lows, hn::Load(d, keys + i));
    highs = hn::Max(highs, hn::Load(d, keys + i));
  }
  hn::StoreU(hn::Set(d, hwy::LimitsMin<Key>()), d, keys + count);
  Key low = hn::ReduceMin(d, lows);
  Key high = hn::ReduceMax(d, highs);
  // The first try is a lowish key: floats of both signs would take many halvings to get to their size.
  Key middle = hn::ReduceMin(d, hn::Max(hn::Load(d, keys), hn::LoadU(d, keys + count - kLanes)));
  if (middle == high) middle = low;
  for (int64_t reach = count; low < high && reach > k + k / 16 + 1;) {
    auto counts = hn::Zero(d);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i += kLanes)
      counts = count_where(counts, hn::Gt(hn::Load(d, keys + i), hn::Set(d, middle)));
    const int64_t above = hn::ReduceSum(d, counts);
    // Masks, because a branch here would be mispredicted half the time.
    const Key raise = above >= k ? -1 : 0;
    low ^= (low ^ (middle + unit)) & raise;
    high ^= (high ^ middle) & ~raise;
    reach ^= (reach ^ above) & raise;
    const Unsigned half = (static_cast<Unsigned>(high) - static_cast<Unsigned>(low)) / 2;
    middle = static_cast<Key>(static_cast<Unsigned>(low) + half) & -unit;
  }
  return low;
}

// The `k`-th largest of a few whole vectors of keys: the smallest that fewer than `k` exceed.
template <class Key>
HWY_INLINE Key count_threshold(const Key* keys, int64_t count, int64_t k) {
  const hn::ScalableTag<Key> d;
  auto threshold = hn::Set(d, hwy::LimitsMax<Key>());
  for (int64_t first = 0; first < count; first += hn::Lanes(d)) {
    const auto own = hn::Load(d, keys + first);
    auto even = hn::Zero(d);
    auto odd = hn::Zero(d);
#pragma GCC unroll 4
    for (int64_t j = 0; j < count; j += 2) {
      even = count_where(even, hn::Gt(hn::Set(d, keys[j]), own));
      odd = count_where(odd, hn::Gt(hn::Set(d, keys[j + 1]), own));
    }
    const auto among_best = hn::Lt(hn::Add(even, odd), hn::Set(d, static_cast<Key>(k)));
    threshold = hn::MaskedMinOr(threshold, among_best, threshold, own);
  }
  return hn::ReduceMin(d, threshold);
}

template <class Bits>
class RowSelector {
 public:
  RowSelector(const Selection& selection, const RowPlan& plan, std::byte* scratch)
      : reader_(selection.dtype, selection.largest),
        plan_(plan),
        length_(selection.length),
        k_(selection.k),
        upcoming_(plan.prefetch_distance),
        keys_(candidates_at(scratch + plan.keys)),
        places_(plan.sort_all ? nullptr : candidates_at(scratch + plan.places)),
        group_maxima_(reinterpret_cast<Key*>(scratch + plan.group_maxima)),
        block_maxima_(reinterpret_cast<Key*>(scratch + plan.block_maxima)),
        packed_(scratch + plan.packed) {}

  HWY_NOINLINE void select(const Bits* row, Bits* values, int64_t* indices, const Context* team) {
    if (k_ == 1 && length_ >= kLanes) {
      *indices = find_best(row);
      std::memcpy(values, row + *indices, sizeof(Bits));
      return;
    }
    if (plan_.sort_all ? in_order(row) : is_constant(row)) {
      return share_out(team, k_, [=](int64_t begin, int64_t end) HWY_ATTR {
        std::memcpy(values + begin, row + begin, (end - begin) * sizeof(Bits));
        count_from(begin, end, indices);
      });
    }
    if (plan_.sort_all) {
      share_out(team, length_,
                [&](int64_t begin, int64_t end) HWY_ATTR { take_all(row, begin, end); });
      count_ = length_;
    } else {
      count_ = keyed_ = 0;
      collect(row, plan_.block > 0 ? collect_blocks(row) : seed_from_row(row), length_);
      count_ > plan_.groups + 2 * kLanes ? tighten() : make_keys();
    }
    rank_keys(keys_, count_, k_, packed_, indices, team);
    const Key* places = places_;
    share_out(team, k_, [=](int64_t begin, int64_t end) HWY_ATTR {
      for (int64_t i = begin; i < end; ++i) {
        if (places != nullptr) indices[i] = places[indices[i]];
        std::memcpy(values + i, row + indices[i], sizeof(Bits));
      }
    });
  }

 private:
  using Reader = KeyReader<Bits>;
  using Key = Reader::Key;
  using D = Reader::D;
  using V = Reader::V;
  static constexpr int64_t kLanes = Reader::kLanes;
  static constexpr int64_t kWord = 64;
  static constexpr int64_t kWordsAtOnce = 16;
  static constexpr int64_t kMostWords = kWordsAtOnce + RowPlan::kLongestBlock / kWord;

  static Key* candidates_at(std::byte* room) {
    const uintptr_t gap = -reinterpret_cast<uintptr_t>(room) % RowPlan::kCandidateAlignment;
    return reinterpret_cast<Key*>(room + gap);
  }

  // False for a short row too.
  bool in_order(const Bits* row) const {
    const Reader reader = reader_;
    for (int64_t next = 1; next < length_ && length_ > kLanes; next += kLanes) {
      const Bits* at = row + std::min(next, length_ - kLanes);
      if (!hn::AllFalse(D(), hn::Gt(reader.keys(at), reader.keys(at - 1)))) return false;
    }
    return length_ > kLanes;
  }

  // Whether all elements have the same bits, as in a row that is masked out. False for a short row too.
  bool is_constant(const Bits* row) const {
    const hn::ScalableTag<Bits> d;
    constexpr int64_t kStep = hn::MaxLanes(d);
    const auto same = [row](int64_t i) { return std::memcmp(row, row + i, sizeof(Bits)) == 0; };
    if (length_ < kStep || !same(length_ - 1) || !same(length_ / 2)) return false;
    Bits bits;
    std::memcpy(&bits, row, sizeof(Bits));
    for (int64_t i = 0; i < length_; i += kStep) {
      if (!hn::AllTrue(d,
                       hn::Eq(hn::LoadU(d, row + std::min(i, length_ - kStep)), hn::Set(d, bits))))
        return false;
    }
    return true;
  }

  // The place of the first of the best elements.
  int64_t find_best(const Bits* row) const {
    constexpr int64_t kBlock = 512;
    const Reader reader = reader_;
    const D d;
    V top = hn::Set(d, hwy::LimitsMin<Key>());
    int64_t from = 0;
    const auto offer = [&](int64_t first, V keys) HWY_ATTR {
      if (hn::AllFalse(d, hn::Gt(keys, top))) return;
      top = hn::MaxOfLanes(d, keys);
      from = first;
    };
    int64_t i = 0;
    for (; i + kBlock + kLanes <= length_; i += kBlock) {
      offer(i, reader.best_keys(row + i, row + i + kBlock));
    }
    const Bits* last = row + length_ - kLanes;
    offer(i, hn::Max(reader.best_keys(row + i, last, kLanes), reader.keys(last)));
    for (;; from += kLanes) {
      const int64_t at = std::min(from, length_ - kLanes);
      const auto found = hn::Eq(reader.keys(row + at), top);
      if (!hn::AllFalse(d, found))
        return at + static_cast<int64_t>(hn::FindKnownFirstTrue(d, found));
      // Only if another thread is writing the row.
      if (at < from) return at;
    }
  }

  static void count_from(int64_t i, int64_t end, int64_t* indices) {
    const hn::ScalableTag<int64_t> d;
    for_each_vector(d, end - i, [&](int64_t at, auto count) HWY_ATTR {
      store_narrowed(d, hn::Iota(d, i + at), indices + i + at, count);
    });
  }

  void take_all(const Bits* row, int64_t i, int64_t end) const {
    const Reader reader = reader_;
    Key* keys = keys_;
    for (; i + kLanes <= end; i += kLanes) hn::Store(reader.keys(row + i), D(), keys + i);
    if (i < end) hn::Store(reader.keys(row + i, end - i), D(), keys + i);
  }

  // Sets the threshold, and returns whether no group exceeds it, so that the best all tie.
  HWY_INLINE bool seed_from_groups() {
    threshold_ = plan_.groups * plan_.groups <= 256 * kLanes
                     ? count_threshold(group_maxima_, plan_.groups, k_)
                     : bisect_threshold(group_maxima_, plan_.groups, k_, Reader::kUnit);
    V top = hn::Load(D(), group_maxima_);
    for (int64_t i = kLanes; i < plan_.groups; i += kLanes) {
      top = hn::Max(top, hn::Load(D(), group_maxima_ + i));
    }
    return hn::AllFalse(D(), hn::Gt(top, hn::Set(D(), threshold_)));
  }

  // Keeps the first k of candidates that all tie, which a later element has to exceed.
  void keep_first_ties() {
    count_ = k_;
    make_keys();
    threshold_ = above(keys_[0]);
  }

  static Key above(Key key) { return key < hwy::LimitsMax<Key>() ? key + 1 : key; }

  // Groups interleave, so that a sorted row's best elements fall into different ones. Returns how
  // much of the row is done.
  HWY_INLINE int64_t seed_from_row(const Bits* row) {
    const Reader reader = reader_;
    const int64_t seen = length_ / kLanes * kLanes;
    for (int64_t i = 0; i < plan_.groups; i += kLanes) {
      hn::Store(reader.best_keys(row + i, row + seen, plan_.groups), D(), group_maxima_ + i);
    }
    if (!seed_from_groups()) return 0;
    for (int64_t i = 0; count_ < k_; i += 4 * kLanes) {
      collect(row, i, std::min(i + 4 * kLanes, seen));
    }
    keep_first_ties();
    prefetch_lines(row, upcoming_, upcoming_ != 0 ? seen * sizeof(Bits) : 0);
    return seen;
  }

  // Collects from the row's whole blocks, and returns where they end.
  HWY_NOINLINE int64_t collect_blocks(const Bits* row) {
    const Reader reader = reader_;
    const int64_t block = plan_.block;
    const int64_t blocks = length_ / block;
    const int64_t groups = plan_.groups;
    const int64_t upcoming = upcoming_;
    Key* block_maxima = block_maxima_;
    Key* group_maxima = group_maxima_;
    for (int64_t i = 0; i < groups; i += kLanes) {
      hn::Store(hn::Set(D(), hwy::LimitsMin<Key>()), D(), group_maxima + i);
    }
    for (int64_t b = 0, group = 0; b < blocks; ++b) {
      for (int64_t i = 0; upcoming != 0 && i < block; i += kWord)
        prefetch_lines(row + b * block + i, upcoming, kWord * sizeof(Bits));
      const V best = reader.best_keys(row + b * block, row + (b + 1) * block);
      hn::Store(best, D(), block_maxima + b * kLanes);
      hn::Store(hn::Max(best, hn::Load(D(), group_maxima + group)), D(), group_maxima + group);
      group = group + kLanes < groups ? group + kLanes : 0;
    }
    const bool all_tie = seed_from_groups();

    const auto reaches = [block_maxima](int64_t b, V threshold) HWY_ATTR {
      return !hn::AllTrue(D(), hn::Lt(hn::Load(D(), block_maxima + b * kLanes), threshold));
    };
    int64_t starts[kMostWords];
    int64_t words = 0;
    // A bit for each block, instead of a branch that could not be predicted.
    for (int64_t first = 0; first < blocks; first += 64) {
      const V threshold = hn::Set(D(), threshold_);
      uint64_t promising = 0;
      for (int64_t b = std::min(blocks, first + 64) - 1; b >= first; --b) {
        promising = 2 * promising + (reaches(b, threshold) ? 1 : 0);
      }
      for (; promising != 0; promising &= promising - 1) {
        const int64_t b = first + std::countr_zero(promising);
        if (!reaches(b, hn::Set(D(), threshold_))) continue;
        for (int64_t i = b * block; i < (b + 1) * block; i += kWord) starts[words++] = i;
        if (words < kWordsAtOnce && !all_tie) continue;
        collect_words(row, starts, std::exchange(words, 0));
        if (all_tie && count_ >= k_) {
          keep_first_ties();
          return blocks * block;
        }
      }
    }
    collect_words(row, starts, words);
    return blocks * block;
  }

  // Appends the elements of [i, end) that reach the threshold to the candidates.
  HWY_INLINE void collect(const Bits* row, int64_t i, int64_t end) {
    // Only AVX-512 compresses a vector quickly.
    while (HWY_TARGET > HWY_AVX3 && plan_.sparse && i + kWord <= end) {
      int64_t starts[kWordsAtOnce];
      int64_t words = 0;
      for (; words < kWordsAtOnce && i + kWord <= end; i += kWord) starts[words++] = i;
      collect_words(row, starts, words);
    }
    while (i < end) {
      if (HWY_UNLIKELY(count_ >= plan_.crowded)) tighten();
      reader_.compare_with(threshold_, [&](const auto& below, bool inverted) HWY_ATTR {
        i = compress_until_crowded(row, i, end, below, inverted);
      });
    }
  }

  // The same for runs of kWord elements. All are compared first, as a CPU may hold a load back until it
  // knows where earlier stores go.
  HWY_NOINLINE HWY_FLATTEN void collect_words(const Bits* row, const int64_t* starts,
                                              int64_t words) {
    uint64_t reached[kMostWords];
    const int64_t upcoming = plan_.block > 0 ? 0 : upcoming_;
    reader_.compare_with(threshold_, [&](const auto& below, bool inverted) HWY_ATTR {
      for (int64_t word = 0; word < words; ++word) {
        const Bits* from = row + starts[word];
        if (upcoming != 0) prefetch_lines(from, upcoming, kWord * sizeof(Bits));
        uint64_t bits = 0;
#pragma GCC unroll 16
        for (int64_t i = 0; i < kWord; i += kLanes)
          bits |= hn::BitsFromMask(D(), below(Reader::load(from + i))) << i;
        reached[word] = inverted ? ~bits : bits;
      }
    });
    Key* elements = keys_;
    Key* places = places_;
    const int64_t crowded = plan_.crowded;
    for (int64_t word = 0; word < words;) {
      if (HWY_UNLIKELY(count_ >= crowded)) tighten();
      int64_t count = count_;
      for (; word < words && count < crowded; ++word)
        count += append_few(row, starts[word], reached[word], elements + count, places + count);
      count_ = count;
    }
  }

  // Returns where it stopped.
  template <class Below>
  HWY_INLINE int64_t compress_until_crowded(const Bits* row, int64_t i, int64_t end,
                                            const Below& below, bool inverted) {
    Key* elements = keys_;
    Key* places = places_;
    const int64_t crowded = plan_.crowded;
    const int64_t upcoming = plan_.block > 0 ? 0 : upcoming_;
    int64_t count = count_;
    const auto flips = hn::SetMask(D(), inverted);
    V place = hn::Iota(D(), static_cast<Key>(i));
    const auto offer = [&](V bits) HWY_ATTR {
      count += append(bits, place, hn::Xor(below(bits), flips), elements + count, places + count);
      place = hn::Add(place, hn::Set(D(), kLanes));
    };
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      if (count >= crowded) {
        count_ = count;
        return i;
      }
      prefetch_lines(row + i, upcoming, 4 * kLanes * sizeof(Bits));
      // Loads go first here too.
      const V four[] = {Reader::load(row + i), Reader::load(row + i + kLanes),
                        Reader::load(row + i + 2 * kLanes), Reader::load(row + i + 3 * kLanes)};
#pragma GCC unroll 4
      for (const V bits : four) offer(bits);
    }
    for (; i + kLanes <= end; i += kLanes) offer(Reader::load(row + i));
    if (i < end) {
      const V bits = Reader::load(row + i, end - i);
      const auto keep = hn::And(hn::Xor(below(bits), flips), hn::FirstN(D(), end - i));
      count += append(bits, place, keep, elements + count, places + count);
    }
    count_ = count;
    return end;
  }

  // Takes those of the elements from `first` on that have a bit, four at a time, there or not, so that
  // the loop seldom repeats.
  static HWY_INLINE int64_t append_few(const Bits* row, int64_t first, uint64_t bits, Key* elements,
                                       Key* places) {
    const int64_t count = std::popcount(bits);
    do {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j, bits &= bits - 1) {
        const int64_t place = first + std::countr_zero(bits) % kWord;
        Bits element;
        std::memcpy(&element, row + place, sizeof(Bits));
        *elements++ = static_cast<Key>(element) << Reader::kShift;
        *places++ = static_cast<Key>(place);
      }
    } while (bits != 0);
    return count;
  }

  // Candidates arrive as elements, and get their keys together.
  HWY_INLINE void make_keys() {
    const Reader reader = reader_;
    for (Key *at = keys_ + keyed_, *end = keys_ + count_; at < end; at += kLanes)
      hn::StoreU(reader.to_keys(hn::LoadU(D(), at)), D(), at);
    keyed_ = count_;
  }

  static HWY_INLINE int64_t append(V key, V place, hn::Mask<D> keep, Key* keys, Key* places) {
    hn::StoreU(hn::Compress(key, keep), D(), keys);
    hn::StoreU(hn::Compress(place, keep), D(), places);
    return static_cast<int64_t>(hn::CountTrue(D(), keep));
  }

  // Drops candidates that cannot be among the best, and leaves the others in order. Of
  // those that tie at the new threshold the first k suffice, so a later element has to exceed it.
  HWY_NOINLINE void tighten() {
    make_keys();
    const int64_t count = count_;
    const Key bar = bisect_threshold(keys_, count, k_, Reader::kUnit);
    const V threshold = hn::Set(D(), bar);
    int64_t kept = 0;
    int64_t ties = 0;
    for (int64_t i = 0; i < count; i += kLanes) {
      const V key = hn::Load(D(), keys_ + i);
      const auto tie = hn::And(hn::Eq(key, threshold),
                               hn::FirstN(D(), ties < k_ ? std::min(count - i, kLanes) : 0));
      const auto keep = hn::Or(hn::Gt(key, threshold), tie);
      ties += static_cast<int64_t>(hn::CountTrue(D(), tie));
      kept += append(key, hn::Load(D(), places_ + i), keep, keys_ + kept, places_ + kept);
    }
    threshold_ = std::max(threshold_, above(bar));
    count_ = keyed_ = kept;
  }

  const Reader reader_;
  const RowPlan& plan_;
  const int64_t length_;
  const int64_t k_;
  const int64_t upcoming_;
  Key* const keys_;    // The candidates, in the row's order,
  Key* const places_;  // and where they are.
  Key* const group_maxima_;
  Key* const block_maxima_;
  void* const packed_;
  int64_t count_ = 0;
  int64_t keyed_ = 0;  // How many of them are keys yet.
  Key threshold_ = 0;
};

template <class Bits>
void select_by_rows(const Selection& s, const Bits* input, Bits* values, int64_t* indices,
                    std::byte* scratch, const Context* team) {
  const RowPlan plan(s);
  RowSelector<Bits> selector(s, plan, scratch);
  auto* staged_input = reinterpret_cast<Bits*>(scratch + plan.input);
  auto* staged_values = reinterpret_cast<Bits*>(scratch + plan.values);
  auto* staged_indices = reinterpret_cast<int64_t*>(scratch + plan.indices);
  for (int64_t first = 0; first < s.lines; first += plan.batch) {
    const int64_t lines = std::min(plan.batch, s.lines - first);
    const Bits* from = input + first * s.input.row;
    Bits* to_values = values + first * s.output.row;
    int64_t* to_indices = indices + first * s.output.row;
    if (plan.stage_input) {
      copy_matrix(from, s.input, staged_input, {plan.input_pitch, 1}, lines, s.length,
                  sizeof(Bits));
    }
    for (int64_t i = 0; i < lines; ++i) {
      const Bits* row =
          plan.stage_input ? staged_input + i * plan.input_pitch : from + i * s.input.row;
      const int64_t offset = i * (plan.stage_output ? plan.output_pitch : s.output.row);
      selector.select(row, (plan.stage_output ? staged_values : to_values) + offset,
                      (plan.stage_output ? staged_indices : to_indices) + offset, team);
    }
    if (plan.stage_output) {
      const MatrixStrides staged{plan.output_pitch, 1};
      copy_matrix(staged_values, staged, to_values, s.output, lines, s.k, sizeof(Bits));
      copy_matrix(staged_indices, staged, to_indices, s.output, lines, s.k, sizeof(int64_t));
    }
  }
}

// For a line that a quicker way has left in doubt.
template <class Bits>
void select_one_row(Selection s, int64_t line, const Bits* input, Bits* values, int64_t* indices,
                    std::byte* scratch) {
  s.lines = 1;
  select_by_rows(s, input + line * s.input.row, values + line * s.output.row,
                 indices + line * s.output.row, scratch, nullptr);
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
