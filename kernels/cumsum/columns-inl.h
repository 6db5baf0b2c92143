// Rows of at least half a vector, where each lane sums a column of its own.
#if defined(OPLOOM_KERNELS_CUMSUM_COLUMNS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_COLUMNS_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_COLUMNS_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_COLUMNS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdlib>

#include "kernels/cumsum/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

template <class T, class In>
class Columns {
 public:
  using Sum = Widened<T>;
  using D = hn::ScalableTag<Sum>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kWidest = 8192 / sizeof(Sum);

  // `base` and `totals` have an entry a column, and room for a whole vector at the end.
  template <bool kWrite>
  static V run(const Problem& p, Block<const In> x, Block<T> y, int64_t slabs, int64_t rows,
               int64_t width, const Sum* base, Sum* totals) {
    const Block<const In> from = {x.data + (p.reverse ? rows - 1 : 0) * x.row_pitch, x.slab_pitch,
                                  p.reverse ? -x.row_pitch : x.row_pitch};
    const Block<T> to = {kWrite ? y.data + (p.reverse ? rows - 1 : 0) * y.row_pitch : nullptr,
                         kWrite ? y.slab_pitch : 0,
                         !kWrite     ? 0
                         : p.reverse ? -y.row_pitch
                                     : y.row_pitch};
    const bool streams = kWrite && streams_at(p, y.data, y.row_pitch | width);
    // A few rows can be followed at once, unless they compete for the same cache sets.
    const auto apart = [](int64_t bytes) { return (std::abs(bytes) + 32) % 1024 > 64; };
    const bool spread = apart(x.row_pitch * sizeof(In)) && apart(y.row_pitch * sizeof(T));
    const int64_t few = kLineVectors > 1 && spread && !streams ? 8 : 2;
    if (width >= (p.prefetches ? 4 : 16) * kLanes && rows > few) {
      V ends = hn::Zero(D());
      for (int64_t i = 0; i < slabs; ++i) {
        const In* first = from.data + i * from.slab_pitch;
        ends = hn::Add(ends, across<kWrite>(p, first, from.row_pitch, to.data + i * to.slab_pitch,
                                            to.row_pitch, rows, width, base, totals, streams));
      }
      return ends;
    }
    return down<kWrite>(p, from, to, slabs, rows, width, base, totals, streams);
  }

 private:
  // Streamed stores are many times slower unless each cache line is finished before the next.
  static constexpr int kLineVectors = kCacheLine / (kLanes * sizeof(Sum));

  // Row after row, as a copy would walk memory, with the sums in the first-level cache. Several rows
  // go together if they come from memory and a vector fills a cache line, to have more loads under way.
  // Smaller vectors take two rows, to store their sums less often.
  template <bool kWrite>
  HWY_NOINLINE HWY_FLATTEN static V across(const Problem& p, const In* x, int64_t x_pitch, T* y,
                                           int64_t y_pitch, int64_t rows, int64_t width,
                                           const Sum* base, Sum* totals, bool streams) {
    const D d;
    HWY_ALIGN static constexpr Sum kZeros[kWidest] = {};
    HWY_ALIGN Sum own_lows[kWidest];
    HWY_ALIGN Sum own_highs[kWidest];
    HWY_ALIGN Sum own_offsets[kWidest];
    const Sum* starts = base != nullptr ? base : kZeros;
    const Sum* lows = kZeros;
    const Sum* highs = kZeros;
    const Sum* offsets = starts;

    const bool prefetches = p.prefetches;
    const bool batches = !kWrite || (prefetches && kLineVectors == 1);
    const auto add_rows = [&]<int kRows>(Batch<kRows>, auto exclusive) HWY_ATTR {
      const auto step = [&](int64_t i, auto count) HWY_ATTR {
        V low = hn::Load(d, lows + i);
        const V offset = hn::LoadU(d, offsets + i);
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          // The hardware does not foresee where the next rows start.
          if (prefetches) {
            prefetch_lines(x + i, (row + kRows) * x_pitch * sizeof(In), 1);
            if (kWrite && !streams) prefetch_lines(y + i, (row + kRows) * y_pitch * sizeof(T), 1);
          }
          const V next = hn::Add(low, load(d, x + row * x_pitch + i, count));
          if constexpr (kWrite)
            store(d, hn::Add(offset, exclusive ? low : next), y + row * y_pitch + i, count);
          low = next;
        }
        hn::Store(low, d, own_lows + i);
      };
      for (int64_t i = 0; streams && i < width; i += kLanes) step(i, Streaming<T>{});
      if (!streams) simd::for_each_vector(d, width, step);
      x += kRows * x_pitch;
      y += kRows * y_pitch;
      lows = own_lows;
    };
    const auto add_few = [&]<int kRows>(Batch<kRows> batch) HWY_ATTR {
      p.exclusive ? add_rows(batch, std::true_type()) : add_rows(batch, std::false_type());
      return kRows;
    };
    for (int64_t row = 0; row < rows;) {
      if (row > 0 && row % kSettleEvery == 0) {
        for (int64_t i = 0; i < width; i += kLanes) {
          V high = hn::Load(d, highs + i);
          V low = hn::Load(d, lows + i);
          settle(d, high, low);
          hn::Store(high, d, own_highs + i);
          hn::Store(low, d, own_lows + i);
          hn::Store(hn::Add(hn::LoadU(d, starts + i), high), d, own_offsets + i);
        }
        highs = own_highs;
        offsets = own_offsets;
      }
      if (batches && row + kSettleEvery <= rows) {
        add_rows(Batch<kSettleEvery>(), p.exclusive);
        row += kSettleEvery;
      } else {
        const bool two = kLineVectors > 1 && !streams && row + 2 <= rows;
        row += two ? add_few(Batch<2>()) : add_few(Batch<1>());
      }
    }
    V ends = hn::Zero(d);
    for (int64_t i = 0; i < width; i += kLanes) {
      const V low = hn::Load(d, lows + i);
      ends = hn::Add(ends, hn::Add(hn::LoadU(d, offsets + i), low));
      if (totals != nullptr) hn::StoreU(hn::Add(hn::Load(d, highs + i), low), d, totals + i);
    }
    return ends;
  }

  // The same sums, a few vectors' columns at a time, in registers.
  template <bool kWrite>
  HWY_NOINLINE HWY_FLATTEN static V down(const Problem& p, Block<const In> x, Block<T> y,
                                         int64_t slabs, int64_t rows, int64_t width,
                                         const Sum* base, Sum* totals, bool streams) {
    const D d;
    const auto exclusive = hn::FirstN(d, p.exclusive ? kLanes : 0);
    const bool spills = kSpills && width < kLanes && 2 * width >= kLanes && x.row_pitch == width &&
                        (!kWrite || y.row_pitch == width);
    V ends = hn::Zero(d);
    // The last of several vectors ends with the row at the latest, and may repeat its neighbour's sums.
    const auto scan = [&]<int kBatch>(Batch<kBatch>, int64_t slab, int64_t column,
                                      auto count) HWY_ATTR {
      const int64_t last =
          kBatch > 1 ? std::min((kBatch - 1) * kLanes, width - column - kLanes) : 0;
      const auto at = [&](int j) { return j + 1 < kBatch ? j * kLanes : last; };
      int64_t from = slab * x.slab_pitch + column;
      int64_t to = slab * y.slab_pitch + column;
      const auto start = [&](int j) HWY_ATTR {
        return base != nullptr ? hn::LoadU(d, base + column + at(j)) : hn::Zero(d);
      };
      V highs[kBatch];
      V lows[kBatch];
      V offsets[kBatch];
#pragma GCC unroll 4
      for (int j = 0; j < kBatch; ++j) {
        highs[j] = lows[j] = hn::Zero(d);
        offsets[j] = start(j);
      }
      const auto step = [&](auto lanes) HWY_ATTR {
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          const V next = hn::Add(lows[j], load(d, x.data + from + at(j), lanes));
          if constexpr (kWrite) {
            const V shown = hn::IfThenElse(exclusive, lows[j], next);
            store(d, hn::Add(offsets[j], shown), y.data + to + at(j), lanes);
          }
          lows[j] = next;
        }
        from += x.row_pitch;
        to += y.row_pitch;
      };
      for (int64_t left = rows;; left -= kSettleEvery) {
        // Rows with loads of their own are easier for the hardware to prefetch.
        if (kBatch == 1 && spills && left > kSettleEvery) {
#pragma GCC unroll 4
          for (int64_t row = 0; row < kSettleEvery; ++row) step(simd::Whole{});
        } else if (kBatch == 1 && !spills && left >= kSettleEvery) {
#pragma GCC unroll 4
          for (int64_t row = 0; row < kSettleEvery; ++row) step(count);
        } else {
          const int64_t now = std::min(left, kSettleEvery);
          const int64_t whole = kBatch == 1 && spills ? now - 1 : 0;
          for (int64_t row = 0; row < whole; ++row) step(simd::Whole{});
          for (int64_t row = whole; row < now; ++row) step(count);
        }
        if (left <= kSettleEvery) break;
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          settle(d, highs[j], lows[j]);
          offsets[j] = hn::Add(start(j), highs[j]);
        }
      }
#pragma GCC unroll 4
      for (int j = 0; j < kBatch; ++j) ends = hn::Add(ends, hn::Add(offsets[j], lows[j]));
      if (totals == nullptr) return;
#pragma GCC unroll 4
      for (int j = 0; j < kBatch; ++j)
        hn::StoreU(hn::Add(highs[j], lows[j]), d, totals + column + at(j));
    };
    for (int64_t slab = 0; slab < slabs; ++slab) {
      int64_t column = 0;
      for (; streams && column < width; column += kLineVectors * kLanes)
        scan(Batch<kLineVectors>(), slab, column, Streaming<T>{});
      for (; column + 3 * kLanes < width; column += 4 * kLanes) {
        scan(Batch<4>(), slab, column, simd::Whole{});
      }
      if (column + kLanes < width) {
        column + 2 * kLanes < width ? scan(Batch<3>(), slab, column, simd::Whole{})
                                    : scan(Batch<2>(), slab, column, simd::Whole{});
      } else if (column + kLanes == width) {
        scan(Batch<1>(), slab, column, simd::Whole{});
      } else if (column < width) {
        scan(Batch<1>(), slab, column, static_cast<size_t>(width - column));
      }
    }
    return ends;
  }
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
