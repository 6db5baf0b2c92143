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
#include "kernels/common/select_candidates-inl.h"
#include "kernels/common/select_plan.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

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
        found_(reader_, plan, selection.k, scratch),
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
      found_.take_all(row, length_, team);
    } else {
      found_.collect(row, plan_.block > 0 ? collect_blocks(row) : seed_from_row(row), length_);
      found_.finish();
    }
    const bool keys_in_order = rank_keys(found_.keys(), found_.count(), k_, packed_, indices, team);
    const Key* keys = found_.keys();
    const Key* places = found_.places();
    share_out(team, k_, [=, reader = reader_](int64_t i, int64_t end) HWY_ATTR {
      for (int64_t j = i; places != nullptr && j < end; ++j) indices[j] = places[indices[j]];
      const auto look_up = [=](int64_t first, int64_t last) {
        for (; first < last; ++first)
          std::memcpy(values + first, row + indices[first], sizeof(Bits));
      };
      // In a long row, each value that is looked up would miss the cache.
      for (; keys_in_order && i + kLanes <= end; i += kLanes) {
        if (!reader.store_values(hn::LoadU(D(), keys + i), values + i)) look_up(i, i + kLanes);
      }
      look_up(i, end);
    });
  }

 private:
  using Reader = KeyReader<Bits>;
  using Key = Reader::Key;
  using D = Reader::D;
  using V = Reader::V;
  static constexpr int64_t kLanes = Reader::kLanes;
  using Found = Candidates<Bits>;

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

  // Starts the candidates at a threshold, and returns whether no group exceeds it, so that the best all tie.
  HWY_INLINE bool seed_from_groups() {
    const Key threshold = plan_.groups * plan_.groups <= 256 * kLanes
                              ? count_threshold(group_maxima_, plan_.groups, k_)
                              : bisect_threshold(group_maxima_, plan_.groups, k_, Reader::kUnit);
    found_.start(threshold);
    V top = hn::Load(D(), group_maxima_);
    for (int64_t i = kLanes; i < plan_.groups; i += kLanes) {
      top = hn::Max(top, hn::Load(D(), group_maxima_ + i));
    }
    return hn::AllFalse(D(), hn::Gt(top, hn::Set(D(), threshold)));
  }

  // Groups interleave, so that a sorted row's best elements fall into different ones. Returns how
  // much of the row is done.
  HWY_INLINE int64_t seed_from_row(const Bits* row) {
    const Reader reader = reader_;
    const int64_t seen = length_ / kLanes * kLanes;
    for (int64_t i = 0; i < plan_.groups; i += kLanes) {
      hn::Store(reader.best_keys(row + i, row + seen, plan_.groups), D(), group_maxima_ + i);
    }
    if (!seed_from_groups()) return 0;
    for (int64_t i = 0; found_.count() < k_; i += 4 * kLanes) {
      found_.collect(row, i, std::min(i + 4 * kLanes, seen));
    }
    found_.keep_first_ties();
    prefetch_lines(row, plan_.prefetch_distance,
                   plan_.prefetch_distance != 0 ? seen * sizeof(Bits) : 0);
    return seen;
  }

  // Collects from the row's whole blocks, and returns where they end.
  HWY_NOINLINE int64_t collect_blocks(const Bits* row) {
    const Reader reader = reader_;
    const int64_t block = plan_.block;
    const int64_t blocks = length_ / block;
    const int64_t groups = plan_.groups;
    const int64_t upcoming = plan_.prefetch_distance;
    Key* block_maxima = block_maxima_;
    Key* group_maxima = group_maxima_;
    for (int64_t i = 0; i < groups; i += kLanes) {
      hn::Store(hn::Set(D(), hwy::LimitsMin<Key>()), D(), group_maxima + i);
    }
    for (int64_t b = 0, group = 0; b < blocks; ++b) {
      for (int64_t i = 0; upcoming != 0 && i < block; i += Found::kWord)
        prefetch_lines(row + b * block + i, upcoming, Found::kWord * sizeof(Bits));
      const V best = reader.best_keys(row + b * block, row + (b + 1) * block);
      hn::Store(best, D(), block_maxima + b * kLanes);
      hn::Store(hn::Max(best, hn::Load(D(), group_maxima + group)), D(), group_maxima + group);
      group = group + kLanes < groups ? group + kLanes : 0;
    }
    const bool all_tie = seed_from_groups();

    const auto reaches = [block_maxima](int64_t b, V threshold) HWY_ATTR {
      return !hn::AllTrue(D(), hn::Lt(hn::Load(D(), block_maxima + b * kLanes), threshold));
    };
    int64_t starts[Found::kMostWords];
    int64_t words = 0;
    // A bit for each block, instead of a branch that could not be predicted.
    for (int64_t first = 0; first < blocks; first += 64) {
      const V threshold = hn::Set(D(), found_.threshold());
      uint64_t promising = 0;
      for (int64_t b = std::min(blocks, first + 64) - 1; b >= first; --b) {
        promising = 2 * promising + (reaches(b, threshold) ? 1 : 0);
      }
      for (; promising != 0; promising &= promising - 1) {
        const int64_t b = first + std::countr_zero(promising);
        if (!reaches(b, hn::Set(D(), found_.threshold()))) continue;
        for (int64_t i = b * block; i < (b + 1) * block; i += Found::kWord) starts[words++] = i;
        if (words < Found::kWordsAtOnce && !all_tie) continue;
        found_.collect_words(row, starts, std::exchange(words, 0));
        if (all_tie && found_.count() >= k_) {
          found_.keep_first_ties();
          return blocks * block;
        }
      }
    }
    found_.collect_words(row, starts, words);
    return blocks * block;
  }

  const Reader reader_;
  const RowPlan& plan_;
  const int64_t length_;
  const int64_t k_;
  Found found_;
  Key* const group_maxima_;
  Key* const block_maxima_;
  void* const packed_;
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
