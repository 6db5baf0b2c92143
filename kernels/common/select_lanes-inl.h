// Top-k of many lines at once, a line a lane: each lane keeps its best k in order, and every
// element is inserted into them without a branch.
#if defined(OPLOOM_KERNELS_COMMON_SELECT_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SELECT_LANES_INL_H_
#undef OPLOOM_KERNELS_COMMON_SELECT_LANES_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SELECT_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/common/order_key-inl.h"
#include "kernels/common/select_plan.h"
#include "kernels/common/select_row-inl.h"
#include "kernels/common/select_tagged-inl.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Inserts `key` among `filled` vectors of keys that are in order, of which `k` are kept. It goes
// behind its equals, which came earlier.
template <class D, class Key>
HWY_INLINE void insert_key(D d, hn::Vec<D> key, hn::Vec<D> place, int64_t filled, int64_t k,
                           Key* keys, Key* places) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  auto moved_key = key;
  auto moved_place = place;
  for (int64_t slot = 0; slot < filled * kLanes; slot += kLanes) {
    const auto old_key = hn::Load(d, keys + slot);
    const auto old_place = hn::Load(d, places + slot);
    const auto beaten = hn::Gt(key, old_key);
    hn::Store(hn::IfThenElse(beaten, moved_key, old_key), d, keys + slot);
    hn::Store(hn::IfThenElse(beaten, moved_place, old_place), d, places + slot);
    moved_key = hn::IfThenElse(beaten, old_key, key);
    moved_place = hn::IfThenElse(beaten, old_place, place);
  }
  if (filled < k) {
    hn::Store(moved_key, d, keys + filled * kLanes);
    hn::Store(moved_place, d, places + filled * kLanes);
  }
}

template <class Bits, class Key>
HWY_NOINLINE HWY_FLATTEN void insert_rows(const KeyReader<Bits>& shared_reader,
                                          const LaneRows<Bits> rows, int64_t k, Key* keys,
                                          Key* places) {
  const KeyReader<Bits> reader = shared_reader;
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  // From here on, testing whether any element gets in is cheaper than inserting them all.
  const int64_t settled = k >= 8 ? k : kLanes * (k + 8);
  const Bits* row = rows.data;
  for (int64_t i = rows.begin; i < rows.end; ++i, row += rows.pitch) {
    const auto place = hn::Set(d, static_cast<Key>(i));
    const int64_t filled = std::min(i, k);
    rows.prefetch_rows(i, 1);
    for_each_vector(d, rows.lines, [&](int64_t line, auto count) HWY_ATTR {
      const auto key = reader.keys(row + line, count);
      Key* best = keys + line * k;
      if (i > settled && hn::AllFalse(d, hn::Gt(key, hn::Load(d, best + (k - 1) * kLanes)))) return;
      insert_key(d, key, place, filled, k, best, places + line * k);
    });
  }
}

// Writes the results of `lines` lines as `k` rows `pitch` apart, in whole vectors. `keys` may be null.
template <class Bits, class Key>
HWY_NOINLINE void write_lanes(const KeyReader<Bits>& shared_reader, const Key* keys,
                              const Key* places, int64_t lines, int64_t k, const Bits* input,
                              MatrixStrides in, Bits* values, int64_t* indices, int64_t pitch) {
  const KeyReader<Bits> reader = shared_reader;
  const hn::ScalableTag<Key> d;
  const hn::ScalableTag<int64_t> wide;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t line = 0, at = 0; line < lines; line += kLanes) {
    for (int64_t to = line; to < line + k * pitch; to += pitch, at += kLanes) {
      const auto place = hn::Load(d, places + at);
      if constexpr (sizeof(Key) == sizeof(int64_t)) {
        hn::StoreU(place, wide, indices + to);
      } else {
        hn::StoreU(hn::PromoteLowerTo(wide, place), wide, indices + to);
        hn::StoreU(hn::PromoteUpperTo(wide, place), wide, indices + to + kLanes / 2);
      }
      if constexpr (sizeof(Key) >= sizeof(Bits)) {
        if (keys != nullptr && reader.store_values(hn::Load(d, keys + at), values + to)) continue;
      }
      const Bits* own = input + line * in.row;
      const int64_t used = std::min(kLanes, lines - line);
#pragma GCC unroll 4
      for (int64_t lane = 0; lane < used; ++lane, own += in.row) {
        std::memcpy(values + to + lane, own + places[at + lane] * in.column, sizeof(Bits));
      }
    }
  }
}

// Returns how many lines it has done: all, unless tags leave too many in doubt.
template <bool kTags, class Bits>
int64_t select_by_lanes(const Selection& s, const Bits* input, Bits* values, int64_t* indices,
                        std::byte* scratch) {
  using Key = std::conditional_t<kTags, TaggedLanes<Bits>, KeyReader<Bits>>::Key;
  constexpr int64_t kLanes = HWY_LANES(Key);
  const KeyReader<Bits> reader(s.dtype, s.largest);
  const LanePlan plan(s);
  auto* keys = reinterpret_cast<Key*>(scratch + plan.keys);
  auto* places = reinterpret_cast<Key*>(scratch + plan.places);
  auto* tile = reinterpret_cast<Bits*>(scratch + plan.tile);
  auto* staged_values = reinterpret_cast<Bits*>(scratch + plan.values);
  auto* staged_indices = reinterpret_cast<int64_t*>(scratch + plan.indices);
  const int64_t k = s.k;
  const MatrixStrides in = s.input;
  const MatrixStrides out = s.output;

  const TaggedLanes<Bits> tagged(s, reinterpret_cast<int32_t*>(keys));
  const bool whole_keys = !kTags || TaggedLanes<Bits>::kExact;
  const auto insert = [&](const LaneRows<Bits>& rows) HWY_ATTR {
    if constexpr (kTags) {
      tagged.insert(rows);
    } else {
      insert_rows(reader, rows, k, keys, places);
    }
  };

  for (int64_t first = 0; first < s.lines; first += plan.strip) {
    const Bits* from = input + first * in.row;
    const int64_t lines = std::min(plan.strip, s.lines - first);
    if (in.row == 1) {
      const int64_t ahead = LanePlan::rows_together(in.column) * in.column;
      const Bits* upcoming = LanePlan::fetches_ahead(s, lines) ? from + ahead : nullptr;
      insert({from, in.column, lines, 0, s.length, upcoming, in.column});
    } else {
      const bool dense = in.column == 1 && in.row == s.length && first + lines < s.lines;
      for (int64_t i = 0; i < s.length; i += plan.depth) {
        const int64_t depth = std::min(plan.depth, s.length - i);
        copy_matrix(from + i * in.column, in, tile, {1, plan.strip}, lines, depth, sizeof(Bits));
        insert({tile, plan.strip, lines, i, i + depth, dense ? from + lines * in.row : nullptr,
                lines});
      }
    }

    int16_t doubtful[LanePlan::kWidestStrip];
    int64_t doubts = 0;
    if constexpr (kTags) doubts = tagged.untag(lines, places, doubtful);
    if (4 * doubts > lines) return first;

    const auto write = [&](int64_t line, int64_t count, Bits* to_values, int64_t* to_indices,
                           int64_t pitch) HWY_ATTR {
      write_lanes(reader, whole_keys ? keys + line * k : nullptr, places + line * k, count, k,
                  from + line * in.row, in, to_values, to_indices, pitch);
    };
    const int64_t direct = out.row == 1 ? lines / kLanes * kLanes : 0;
    write(0, direct, values + first, indices + first, out.column);
    for (int64_t line = direct; line < lines; line += plan.written) {
      const int64_t count = std::min(plan.written, lines - line);
      const int64_t to = (first + line) * out.row;
      write(line, count, staged_values, staged_indices, plan.written);
      copy_matrix(staged_values, {1, plan.written}, values + to, out, count, k, sizeof(Bits));
      copy_matrix(staged_indices, {1, plan.written}, indices + to, out, count, k, sizeof(int64_t));
    }

    for (int64_t i = 0; i < doubts; ++i)
      select_one_row(s, first + doubtful[i], input, values, indices, scratch);
  }
  return s.lines;
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
