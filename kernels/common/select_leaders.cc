#include "kernels/common/select_leaders.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/prefetch.h"
#include "kernels/common/select_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/select_leaders.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/plain_keys-inl.h"
#include "kernels/common/rank_keys-inl.h"
#include "oploom/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

using oploom::HWY_NAMESPACE::load_columns;

template <class Keys, int kBest>
class LeaderSelector {
 public:
  using Key = Keys::Key;
  using Bits = Keys::Bits;

  LeaderSelector(const Selection& s, const Bits* input, Bits* values, int64_t* indices)
      : s_(s), input_(reinterpret_cast<const Key*>(input)), values_(values), indices_(indices) {}

  int64_t select() const {
    const int64_t step = s_.input.column;
    if (s_.input.row == 1 || step < 1 || step > 2) return select_abreast();
    // Rows shorter than a block are read into the next ones, which the last few do not have.
    const int64_t span = (s_.length - 1) * step + 1;
    if (span < kSide && (s_.input.row < 1 || s_.input.row > kSide)) return select_abreast();
    const int64_t lines = s_.lines - (span < kSide ? ceil_div(kSide - span, s_.input.row) : 0);
    return lines < kLanes ? select_abreast() : select_rows(lines, span);
  }

 private:
  using D = Keys::D;
  using V = Keys::V;
  using Place = hwy::MakeSigned<Key>;
  using DI = hn::RebindToSigned<D>;
  using VI = hn::Vec<DI>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int kSide = 16 / sizeof(Key);

  struct Leaders {
    V keys[kBest];
    V places[kBest];

    static HWY_INLINE Leaders none() {
      Leaders leaders;
      for (V& key : leaders.keys) key = hn::Set(D(), Keys::kLowest);
      for (V& place : leaders.places) place = hn::Zero(D());
      return leaders;
    }

    // Counts `place` on.
    HWY_INLINE void offer(V key, VI& place) {
      // Blending as the keys' type keeps floats in one domain.
      const V here = hn::BitCast(D(), place);
      const auto first = hn::Gt(key, keys[0]);
      if constexpr (kBest == 2) {
        const auto second = hn::Gt(key, keys[1]);
        places[1] = hn::IfThenElse(first, places[0], hn::IfThenElse(second, here, places[1]));
        keys[1] = hn::Max(keys[1], hn::Min(keys[0], key));
      }
      places[0] = hn::IfThenElse(first, here, places[0]);
      keys[0] = hn::Max(keys[0], key);
      place = hn::Add(place, hn::Set(DI(), 1));
    }

    // Offers `left` rows that are `pitch` apart, the first of which is at place `begin`.
    template <class Load>
    HWY_INLINE void offer_rows(Keys& reader, const Key* row, int64_t pitch, int64_t begin,
                               int64_t left, const Load& load) {
      VI place = hn::Set(DI(), static_cast<Place>(begin));
      for (; left >= 2; left -= 2, row += 2 * pitch) {
        const V pair[] = {load(row), load(row + pitch)};
        reader.watch(pair[0], pair[1]);
        offer(reader.to_keys(pair[0]), place);
        offer(reader.to_keys(pair[1]), place);
      }
      if (left == 0) return;
      const V last = load(row);
      reader.watch(last, last);
      offer(reader.to_keys(last), place);
    }
  };

  // For rows that cover `span` elements, all theirs or every other one.
  HWY_NOINLINE HWY_FLATTEN int64_t select_rows(int64_t lines, int64_t span) const {
    const LeaderSelector own = *this;
    Keys keys(s_.dtype, s_.largest);
    const int64_t pitch = s_.input.row;
    const int64_t step = s_.input.column;
    const int64_t last_start = std::max<int64_t>(span - kSide, 0);
    const int64_t dense = step == 1 ? span / kSide * kSide : 0;
    // The last block ends with the row. This has a bit for each of its columns that is new.
    uint32_t last_columns = 0;
    for (int64_t i = step == 1 ? dense : round_up(last_start, kSide); i < span; i += step)
      last_columns |= 1U << (i - last_start);
    const int64_t ahead = std::max<int64_t>(kLanes * pitch * sizeof(Key), 2048);
    for (int64_t done = 0; done < lines; done += kLanes) {
      const int64_t first = std::min(done, lines - kLanes);
      const Key* rows = own.input_ + first * pitch;
      Leaders leaders = Leaders::none();
      VI place = hn::Zero(DI());
      const auto offer_block = [&](int64_t start, const auto& wanted) HWY_ATTR {
        prefetch_lines(rows, ahead + start * kLanes * sizeof(Key), 16 * kLanes);
        V columns[kSide];
        load_columns(D(), rows + start, pitch, columns);
#pragma GCC unroll 16
        for (int j = 0; j < kSide; ++j) {
          if (j % 2 == 0) keys.watch(columns[j], columns[j + 1]);
          if (wanted(j)) leaders.offer(keys.to_keys(columns[j]), place);
        }
      };
      for (int64_t start = 0; start < dense; start += kSide)
        offer_block(start, [](int) { return true; });
      if (step == 2) {
        for (int64_t start = 0; start < last_start; start += kSide)
          offer_block(start, [](int j) { return j % 2 == 0; });
      }
      if (last_columns != 0)
        offer_block(last_start, [&](int j) { return (last_columns >> j & 1) != 0; });
      if (keys.saw_nan()) return done;
      own.write(keys, leaders, first, kLanes);
    }
    return lines;
  }

  // For lines that lie side by side, or are copied so that they do.
  HWY_NOINLINE HWY_FLATTEN int64_t select_abreast() const {
    constexpr int64_t kWidestStrip = 4096 / sizeof(Key) / kBest;
    constexpr int64_t kTileItems = 8192 / sizeof(Key);
    const LeaderSelector own = *this;
    Keys keys(s_.dtype, s_.largest);
    const MatrixStrides in = s_.input;
    const int64_t length = s_.length;
    const bool staged = in.row != 1;
    const int64_t depth =
        staged ? std::min(length, LanePlan::kStagedDepth) : LanePlan::rows_together(in.column);
    const int64_t strip =
        staged ? std::min(kTileItems / depth / kLanes * kLanes, kWidestStrip - kLanes)
               : kWidestStrip;
    const int64_t pitch = staged ? strip : in.column;
    const size_t count = std::min(s_.lines, kLanes);
    HWY_ALIGN Key tile[kTileItems];
    Leaders so_far[kWidestStrip / kLanes];
    for (int64_t done = 0; done < s_.lines; done += strip) {
      // The last strip and the last vector may overlap those before.
      const int64_t first = std::min<int64_t>(done, s_.lines - count);
      const int64_t lines = std::min(strip, s_.lines - first);
      const bool fetches = !staged && LanePlan::fetches_ahead(s_, lines);
      const int64_t ahead = fetches ? depth * pitch * sizeof(Key) : 0;
      for (int64_t begin = 0; begin < length; begin += depth) {
        const int64_t rows = std::min(depth, length - begin);
        const Key* from = own.input_ + first * in.row + begin * in.column;
        if (staged) copy_matrix(from, in, tile, {1, pitch}, lines, rows, sizeof(Key));
        for (int64_t vector = 0; vector * kLanes < lines; ++vector) {
          const int64_t line = std::min<int64_t>(vector * kLanes, lines - count);
          Leaders leaders = begin == 0 ? Leaders::none() : so_far[vector];
          const Key* row = (staged ? tile : from) + line;
          if (HWY_LIKELY(count == kLanes)) {
            leaders.offer_rows(keys, row, pitch, begin, rows, [&](const Key* at) HWY_ATTR {
              prefetch_lines(at, ahead, 1);
              return hn::LoadU(D(), at);
            });
          } else {
            leaders.offer_rows(keys, row, pitch, begin, rows,
                               [&](const Key* at) HWY_ATTR { return hn::LoadN(D(), at, count); });
          }
          if (begin + rows == length) {
            own.write(keys, leaders, first + line, count);
          } else {
            so_far[vector] = leaders;
          }
        }
        if (keys.saw_nan()) return done;
      }
    }
    return s_.lines;
  }

  HWY_INLINE void write(const Keys& keys, Leaders leaders, int64_t first, int64_t count) const {
    const MatrixStrides out = s_.output;
    Bits* values = values_ + first * out.row;
    int64_t* indices = indices_ + first * out.row;
    bool whole = count == kLanes;
    for (V& key : leaders.keys) {
      whole = whole && keys.tell_bits(key);
      key = keys.to_bits(key);
    }
    const bool pairs = kBest == 2 && out.row == 2 && out.column == 1;
    whole = whole && (pairs || out.row == 1);
    const int64_t pitch = pairs ? kLanes : out.column;
    if constexpr (kBest == 2) {
      // The lowest key takes no place, so the first element may seem to have both.
      const VI second = hn::BitCast(DI(), leaders.places[1]);
      const auto both = hn::Eq(hn::BitCast(DI(), leaders.places[0]), second);
      leaders.places[1] = hn::BitCast(D(), count_where(second, both));
      if (whole && pairs) {
        interleave(leaders.keys);
        interleave(leaders.places);
      }
    }
    HWY_ALIGN Place places[kBest][kLanes];
#pragma GCC unroll 2
    for (int j = 0; j < kBest; ++j)
      hn::Store(hn::BitCast(DI(), leaders.places[j]), DI(), places[j]);
    if (!whole) return look_up(places, first, count);
    const hn::ScalableTag<int64_t> wide;
    const hn::Rebind<Place, decltype(wide)> part;
#pragma GCC unroll 2
    for (int j = 0; j < kBest; ++j) {
      hn::StoreU(leaders.keys[j], D(), reinterpret_cast<Key*>(values + j * pitch));
#pragma GCC unroll 8
      for (int64_t i = 0; i < kLanes; i += hn::MaxLanes(wide))
        hn::StoreU(resize_lanes(wide, hn::Load(part, places[j] + i)), wide,
                   indices + j * pitch + i);
    }
  }

  static HWY_INLINE void interleave(V (&pair)[2]) {
    const V first = pair[0];
    pair[0] = hn::InterleaveWholeLower(D(), first, pair[1]);
    pair[1] = hn::InterleaveWholeUpper(D(), first, pair[1]);
  }

  HWY_INLINE void look_up(const Place (&places)[kBest][kLanes], int64_t first,
                          int64_t count) const {
    const MatrixStrides in = s_.input;
    const MatrixStrides out = s_.output;
    const Key* line = input_ + first * in.row;
    Bits* values = values_ + first * out.row;
    int64_t* indices = indices_ + first * out.row;
    for (int64_t lane = 0; lane < count;
         ++lane, line += in.row, values += out.row, indices += out.row) {
#pragma GCC unroll 2
      for (int j = 0; j < kBest; ++j) {
        const int64_t place = places[j][lane];
        indices[j * out.column] = place;
        std::memcpy(values + j * out.column, line + place * in.column, sizeof(Key));
      }
    }
  }

  const Selection s_;
  const Key* const input_;
  Bits* const values_;
  int64_t* const indices_;
};

int64_t select_leaders_of_any(const Selection& s, bool expects_nans, const void* input,
                              void* values, int64_t* indices) {
  return visit_size(size_of(s.dtype), [&]<class Bits>(Bits) -> int64_t {
    const auto* from = static_cast<const Bits*>(input);
    auto* to = static_cast<Bits*>(values);
    const auto run = [&]<class Keys>(std::type_identity<Keys>) HWY_ATTR {
      return s.k == 1 ? LeaderSelector<Keys, 1>(s, from, to, indices).select()
                      : LeaderSelector<Keys, 2>(s, from, to, indices).select();
    };
    if (!expects_nans) return with_plain_keys<Bits>(s.dtype, run);
    if constexpr (sizeof(Bits) > 1) {
      if (is_float(s.dtype)) return run(std::type_identity<KeysWithNaNs<hwy::MakeSigned<Bits>>>());
    }
    return 0;
  });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(select_leaders_of_any);

int64_t select_leaders(const Selection& selection, bool expects_nans, const void* input,
                       void* values, int64_t* indices) {
  return HWY_DYNAMIC_DISPATCH(select_leaders_of_any)(selection, expects_nans, input, values,
                                                     indices);
}

}  // namespace oploom::kernels
#endif
