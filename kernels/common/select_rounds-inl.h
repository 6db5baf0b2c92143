// The best few of rows of some dozens to thousands of elements, as a knockout. The rows are copied as
// blocks of keys, whose maxima are kept a row a lane. Each round strikes a row's first best key out of
// its first best block, and takes that block's maximum again. No branch depends on the data.
#if defined(OPLOOM_KERNELS_COMMON_SELECT_ROUNDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SELECT_ROUNDS_INL_H_
#undef OPLOOM_KERNELS_COMMON_SELECT_ROUNDS_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SELECT_ROUNDS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/common/plain_keys-inl.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/select_plan.h"
#include "kernels/common/select_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Lane i gets the maximum of `vector_of(first + i * step)`, for i < kCount, or a part of it.
template <int kCount, class D, class VectorOf>
HWY_INLINE hn::Vec<D> interleaved_maxima(D d, int first, int step, const VectorOf& vector_of) {
  if constexpr (kCount == 1) {
    return vector_of(first);
  } else {
    const auto a = interleaved_maxima<kCount / 2>(d, first, 2 * step, vector_of);
    const auto b = interleaved_maxima<kCount / 2>(d, first + step, 2 * step, vector_of);
    if constexpr (HWY_MAX_BYTES == 32) {
      return hn::Max(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
    } else {
      return hn::Max(hn::InterleaveWholeLower(d, a, b), hn::InterleaveWholeUpper(d, a, b));
    }
  }
}

// Lane i gets the maximum of `vector_of(i)`. AVX2 interleaves quickly only within each half.
template <class D, class VectorOf>
HWY_INLINE hn::Vec<D> maxima_of(D d, const VectorOf& vector_of) {
  constexpr int kLanes = hn::MaxLanes(D());
  if constexpr (HWY_MAX_BYTES == 32) {
    const auto a = interleaved_maxima<kLanes / 2>(d, 0, 1, vector_of);
    const auto b = interleaved_maxima<kLanes / 2>(d, kLanes / 2, 1, vector_of);
    return hn::Max(hn::ConcatLowerLower(d, b, a), hn::ConcatUpperUpper(d, b, a));
  } else {
    return interleaved_maxima<kLanes>(d, 0, 1, vector_of);
  }
}

// A NaN leaves rows in doubt, and so does kLowest, which cannot be told from what was struck out.
template <class Keys>
class Knockout {
 public:
  using Key = Keys::Key;
  using Bits = Keys::Bits;
  static constexpr int kLanes = HWY_LANES(Key);

  Knockout(const Selection& s, const RoundPlan& plan, std::byte* scratch)
      : s_(s),
        blocks_(ceil_div(s.length, kBlock)),
        keys_(reinterpret_cast<Key*>(scratch + plan.keys)),
        lane_maxima_(reinterpret_cast<Key*>(scratch + plan.lane_maxima)),
        maxima_(reinterpret_cast<Key*>(scratch + plan.maxima)) {}

  // Takes kLanes rows, and returns a bit for each that is in doubt.
  HWY_NOINLINE HWY_FLATTEN uint64_t select(const Bits* input, Bits* values,
                                           int64_t* indices) const {
    const D d;
    if (!stage(reinterpret_cast<const Key*>(input))) return (uint64_t{1} << kLanes) - 1;
    for (int64_t block = 0; block < blocks_; ++block) {
      const Key* each = lane_maxima_ + block * kLanes * kLanes;
      hn::Store(
          maxima_of(d, [each](int line) HWY_ATTR { return hn::Load(D(), each + line * kLanes); }),
          d, maxima_ + block * kLanes);
    }
    auto block = hn::Set(DI(), -1);
    V renewed = hn::Zero(d);
    // The rounds read nothing new, so they fetch the next rows, if the nearest cache has room.
    const int64_t bytes = kLanes * s_.length * sizeof(Key);
    int64_t fetched = s_.input.row == s_.length && s_.length <= 256 ? kBytesAhead : bytes;
    for (int64_t left = s_.k;; values += s_.output.column, indices += s_.output.column) {
      const int64_t ahead = fetched < bytes ? bytes + fetched : 0;
      fetched += kLanes * kCacheLine;
      const V top = find_best_blocks(renewed, block);
      Key* winners[kLanes];
      Key* blocks[kLanes];
      take_winners(top, block, ahead, input, values, indices, blocks, winners);
      if (--left == 0) return hn::BitsFromMask(d, hn::Eq(top, hn::Set(d, kLowest)));
#pragma GCC unroll 8
      for (Key* winner : winners) *winner = kLowest;
      renewed = maxima_of(d, [&](int line) HWY_ATTR { return best_of(blocks[line]); });
    }
  }

 private:
  using D = hn::ScalableTag<Key>;
  using V = hn::Vec<D>;
  using Index = hwy::MakeSigned<Key>;
  using DI = hn::RebindToSigned<D>;
  static constexpr int64_t kBlock = RoundPlan::block_of(kLanes);
  static constexpr int64_t kBytesAhead = 2048;
  static constexpr Key kLowest = Keys::kLowest;

  // The last block ends with the row. These hide what it shares with the block before.
  static constexpr auto kCeilings = [] {
    std::array<Key, 2 * kBlock> ceilings{};
    for (int i = 0; i < 2 * kBlock; ++i) ceilings[i] = i < kBlock ? kLowest : Keys::kHighest;
    return ceilings;
  }();

  // Makes the keys and their lanes' maxima, and prefetches the next rows. Returns false for a NaN.
  HWY_INLINE bool stage(const Key* row) const {
    const D d;
    Keys reader(s_.dtype, s_.largest);
    const int64_t pitch = s_.input.row;
    const int64_t length = s_.length;
    const int64_t ahead =
        ceil_div(kBytesAhead / sizeof(Key), length) * pitch * int64_t{sizeof(Key)};
    const Key* ceilings = kCeilings.data() + length % kBlock;
    Key* keys = keys_;
    for (int line = 0; line < kLanes; ++line, row += pitch) {
      Key* lane_maxima = lane_maxima_ + line * kLanes;
      const auto copy = [&](const Key* from, const auto& hide) HWY_ATTR {
        prefetch_lines(from, ahead, kBlock * sizeof(Key));
        V best;
#pragma GCC unroll 2
        for (int64_t i = 0; i < kBlock; i += 2 * kLanes) {
          V a = hn::LoadU(d, from + i);
          V b = hn::LoadU(d, from + i + kLanes);
          reader.watch(a, b);
          a = hide(reader.to_keys(a), i);
          b = hide(reader.to_keys(b), i + kLanes);
          hn::Store(a, d, keys + i);
          hn::Store(b, d, keys + i + kLanes);
          best = i == 0 ? hn::Max(a, b) : hn::Max(best, hn::Max(a, b));
        }
        hn::Store(best, d, lane_maxima);
        keys += kBlock;
        lane_maxima += kLanes * kLanes;
      };
      const Key* last = row + length - kBlock;
      for (const Key* from = row; from <= last; from += kBlock)
        copy(from, [](V v, int64_t) HWY_ATTR { return v; });
      if (length % kBlock != 0)
        copy(last, [&](V v, int64_t i) HWY_ATTR { return hn::Min(v, hn::LoadU(d, ceilings + i)); });
    }
    return !reader.saw_nan();
  }

  static HWY_INLINE V best_of(const Key* block) {
    V best = hn::Load(D(), block);
#pragma GCC unroll 4
    for (int64_t i = kLanes; i < kBlock; i += kLanes)
      best = hn::Max(best, hn::Load(D(), block + i));
    return best;
  }

  // Gives each row's `block` the maximum `renewed`, and then moves it to the row's first best one.
  HWY_INLINE V find_best_blocks(V renewed, hn::Vec<DI>& block) const {
    const D d;
    const DI di;
    V top = hn::Set(d, kLowest);
    auto best = hn::Zero(di);
    auto number = hn::Zero(di);
    for (Key *maxima = maxima_, *end = maxima + blocks_ * kLanes; maxima < end; maxima += kLanes) {
      const V maximum =
          hn::IfThenElse(hn::RebindMask(d, hn::Eq(number, block)), renewed, hn::Load(d, maxima));
      hn::Store(maximum, d, maxima);
      best = hn::Max(best, hn::IfThenElseZero(hn::RebindMask(di, hn::Gt(maximum, top)), number));
      top = hn::Max(top, maximum);
      number = hn::Add(number, hn::Set(di, 1));
    }
    block = best;
    return top;
  }

  // Writes each row's next result, and says where its block and its key are. Meanwhile it prefetches a
  // cache line a row, from `ahead` bytes on.
  HWY_INLINE void take_winners(V top, hn::Vec<DI> block, int64_t ahead, const Bits* row,
                               Bits* values, int64_t* indices, Key** blocks, Key** winners) const {
    const D d;
    HWY_ALIGN Key tops[kLanes];
    HWY_ALIGN Index starts[kLanes];
    hn::Store(top, d, tops);
    hn::Store(hn::ShiftLeft<std::countr_zero(uint64_t{kBlock})>(block), DI(), starts);
    const int64_t last_start = s_.length - kBlock;
    const int64_t pitch = s_.input.row;
    const int64_t output_pitch = s_.output.row;
    const int64_t key_pitch = blocks_ * kBlock;
    Key* keys = keys_;
    const Bits* first = row;
#pragma GCC unroll 1
    for (int64_t line = 0, to = 0; line < kLanes;
         ++line, row += pitch, keys += key_pitch, to += output_pitch) {
      Key* own = keys + starts[line];
      prefetch_lines(first, ahead + line * kCacheLine, 1);
      // The top may be missing only if another thread was writing the row.
      uint64_t bits = uint64_t{1} << (kBlock - 1);
#pragma GCC unroll 4
      for (int64_t i = 0; i < kBlock; i += kLanes)
        bits |= hn::BitsFromMask(d, hn::Eq(hn::Load(d, own + i), hn::Set(d, tops[line]))) << i;
      const int64_t within = hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      const int64_t index = std::min<int64_t>(starts[line], last_start) + within;
      blocks[line] = own;
      winners[line] = own + within;
      indices[to] = index;
      std::memcpy(values + to, row + index, sizeof(Bits));
    }
  }

  const Selection s_;
  const int64_t blocks_;  // Of a row.
  Key* const keys_;
  Key* const lane_maxima_;
  Key* const maxima_;
};

// Returns how many lines it has done: all, unless too many are in doubt.
template <class Bits>
int64_t select_by_rounds(const Selection& s, const Bits* input, Bits* values, int64_t* indices,
                         std::byte* scratch) {
  const RoundPlan plan(s, HWY_LANES(uint8_t));
  auto* tile = reinterpret_cast<Bits*>(scratch + plan.tile);
  Selection batch = s;
  if (plan.tile_pitch > 0) batch.input = {plan.tile_pitch, 1};
  return with_plain_keys<Bits>(s.dtype, [&]<class Keys>(std::type_identity<Keys>) HWY_ATTR {
    const Knockout<Keys> knockout(batch, plan, scratch);
    constexpr int64_t kLanes = HWY_LANES(Bits);
    int64_t in_doubt = 0;
    for (int64_t done = 0; done < s.lines; done += plan.batch) {
      const int64_t lines = std::min(plan.batch, round_up(s.lines - done, kLanes));
      // The last batch may overlap the one before.
      const int64_t first = std::min(done, s.lines - lines);
      const Bits* rows = input + first * s.input.row;
      if (plan.tile_pitch > 0) {
        copy_matrix(rows, s.input, tile, batch.input, lines, s.length, sizeof(Bits));
        rows = tile;
      }
      uint64_t doubts = 0;
      for (int64_t line = 0; line < lines; line += kLanes) {
        const int64_t to = (first + line) * s.output.row;
        doubts |= knockout.select(rows + line * batch.input.row, values + to, indices + to) << line;
      }
      in_doubt += std::popcount(doubts);
      // All of this batch must then be done again, with any lines that it shares with the one before.
      if (4 * in_doubt > done + 4 * kLanes) return first;
      for (; doubts != 0; doubts &= doubts - 1)
        select_one_row(s, first + std::countr_zero(doubts), input, values, indices, scratch);
    }
    return s.lines;
  });
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
