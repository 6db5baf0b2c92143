// Running sums of a block that fits in cache, in float, double or int64_t. 16-bit floats are summed
// as float.
#if defined(OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "kernels/common/prefetch.h"
#include "kernels/common/vectors-inl.h"
#include "kernels/cumsum/staging.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// How many vectors are added to a sum's low part before it is moved into the high part.
inline constexpr int64_t kSettleEvery = 8;

// A sum is high + low. This moves all that fits into `high` and leaves the rounding error in `low`,
// so the error of a sum does not grow with its length.
template <class D>
HWY_INLINE void settle(D d, hn::Vec<D>& high, hn::Vec<D>& low) {
  const auto sum = hn::Add(high, low);
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    const auto error = hn::Sub(low, hn::Sub(sum, high));
    low = hn::IfThenElseZero(hn::Lt(hn::Abs(error), hn::Inf(d)), error);
  } else {
    low = hn::Zero(d);
  }
  high = sum;
}

// The `count` of a whole, aligned vector that is written past the caches.
struct Streamed : simd::Whole {};

template <class D, class T, class Count>
HWY_INLINE void store(D d, hn::Vec<D> sums, T* to, Count count) {
  if constexpr (std::is_same_v<Count, Streamed>) {
    hn::Stream(sums, d, to);
  } else {
    simd::store_narrowed(d, sums, to, count);
  }
}

// [slabs, rows, width] elements whose last axis is contiguous.
template <class T>
struct Block {
  T* data;
  int64_t slab_pitch;
  int64_t row_pitch;
};

// Sums down the rows of slabs of [length, inner]. A vector holds whole slabs if they are small
// enough, or else whole rows, or else a part of one row.
template <class T>
class BlockScan {
 public:
  using Sum = Widened<T>;
  using D = hn::ScalableTag<Sum>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  static bool packs_slabs(int64_t length, int64_t inner) { return length * inner <= kLanes; }
  static bool packs_rows(int64_t inner) { return 2 * inner <= kLanes; }

  explicit BlockScan(const Problem& p)
      : packs_slabs_(packs_slabs(p.length, p.inner)),
        packs_rows_(packs_rows(p.inner)),
        exclusive_(p.exclusive),
        reverse_(p.reverse),
        prefetches_(p.prefetches),
        streams_(p.streams) {
    if (packs_slabs_ || packs_rows_) plan_shuffles(packs_slabs_ ? p.length * p.inner : 0, p.inner);
  }

  // Writes `base` plus the running sums, and the sum of all rows to `totals`. Either may be null;
  // both have an entry a column, or a lane if rows are packed. What is packed must be contiguous.
  // `y` has no data if only the totals are wanted.
  void run(Block<const T> x, Block<T> y, int64_t slabs, int64_t rows, int64_t width,
           const Sum* base, Sum* totals) const {
    V ends;
    if (packs_slabs_) {
      ends = scan_slabs(x.data, y.data, slabs * rows * width);
    } else if (packs_rows_ && base == nullptr && totals == nullptr &&
               rows * width < kSettleEvery * packed_) {
      ends = scan_short_slabs(x, y, slabs, rows * width);
    } else if (y.data == nullptr) {
      packs_rows_ ? scan_packed<false>(x, y, slabs, rows * width, base, totals)
                  : scan_columns<false>(x, y, slabs, rows, width, base, totals);
      return;
    } else {
      ends = packs_rows_ ? scan_packed<true>(x, y, slabs, rows * width, base, totals)
                         : scan_columns<true>(x, y, slabs, rows, width, base, totals);
    }
    if constexpr (kIsFloat<T>) {
      if (!hn::AllTrue(D(), hn::IsFinite(ends))) unify_nans(y, slabs, rows, width);
    }
  }

 private:
  // Which of two NaNs an addition keeps depends on the compiler's order of operands, which differs
  // between the paths that threads take. Each scan returns the sum of its lines' last sums, which is
  // not finite if a NaN came in. Every NaN then becomes the one that the CPU makes of inf - inf.
  HWY_NOINLINE void unify_nans(Block<T> y, int64_t slabs, int64_t rows, int64_t width) const {
    const D d;
    const bool dense = y.row_pitch == width;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      for (int64_t row = 0; row < (dense ? 1 : rows); ++row) {
        T* run = y.data + slab * y.slab_pitch + row * y.row_pitch;
        simd::for_each_vector(d, dense ? rows * width : width, [&](int64_t i, auto count) HWY_ATTR {
          const V sums = simd::load_widened(d, run + i, count);
          store(d, hn::IfThenElse(hn::IsNaN(sums), hn::Set(d, HWY_ARCH_X86 ? -NAN : NAN), sums),
                run + i, count);
        });
      }
    }
  }

  using Indices = decltype(hn::SetTableIndices(D(), static_cast<hwy::MakeSigned<Sum>*>(nullptr)));
  using Streaming = std::conditional_t<kIsHalf<T>, simd::Whole, Streamed>;
  static constexpr int kRounds = std::countr_zero(static_cast<uint64_t>(kLanes));

  template <int kVectors>
  struct Batch {};
  static constexpr int kSeveral = sizeof(V) == 64 ? 8 : 4;

  // Round r adds the element 2^r rows earlier, in the lanes that have one.
  struct Shuffles {
    Indices earlier[kRounds];
    Indices last_row;
    hn::Mask<D> has_earlier[kRounds];

    // Each round is a slow shuffle and an addition, so several vectors take turns to hide the wait.
    template <int kBatch>
    HWY_INLINE void prefix(V (&batch)[kBatch]) const {
#pragma GCC unroll 4
      for (int r = 0; r < kRounds; ++r) {
#pragma GCC unroll 8
        for (V& v : batch)
          v = hn::MaskedAddOr(v, has_earlier[r], v, hn::TableLookupLanes(v, earlier[r]));
      }
    }
    HWY_INLINE V previous_row(V v) const {
      return hn::IfThenElseZero(has_earlier[0], hn::TableLookupLanes(v, earlier[0]));
    }
  };

  // Whether to stream whole vectors from `first` on, and at multiples of `pitches` from there.
  bool streams_at(const T* first, int64_t pitches) const {
    return !kIsHalf<T> && streams_ &&
           (reinterpret_cast<uintptr_t>(first) | pitches * sizeof(T)) % kCacheLine == 0;
  }

  void plan_shuffles(int64_t slab, int64_t inner) {
    using Index = hwy::MakeSigned<Sum>;
    const hn::RebindToSigned<D> di;
    const int64_t unit = slab > 0 ? slab : inner;
    packed_ = kLanes / unit * unit;
    const int64_t segment = slab > 0 ? slab : packed_;
    HWY_ALIGN Index before[kLanes];
    HWY_ALIGN Index last[kLanes];
    for (int64_t lane = 0, at = 0, column = 0; lane < kLanes; ++lane) {
      before[lane] = static_cast<Index>(reverse_ ? segment - 1 - at : at);
      last[lane] = static_cast<Index>(reverse_ ? column : packed_ - inner + column);
      at = at + 1 < segment ? at + 1 : 0;
      column = column + 1 < inner ? column + 1 : 0;
    }
    shuffles_.last_row = hn::SetTableIndices(D(), last);
    for (int r = 0; r < kRounds; ++r) {
      const auto distance = static_cast<Index>(inner << r);
      const auto source = hn::Iota(di, reverse_ ? distance : -distance);
      shuffles_.earlier[r] = hn::IndicesFromVec(D(), hn::And(source, hn::Set(di, kLanes - 1)));
      shuffles_.has_earlier[r] =
          hn::RebindMask(D(), hn::Ge(hn::Load(di, before), hn::Set(di, distance)));
    }
  }

  HWY_NOINLINE V scan_slabs(const T* x, T* y, int64_t size) const {
    const Shuffles shuffles = shuffles_;
    const bool exclusive = exclusive_;
    const int64_t packed = packed_;
    V ends = hn::Zero(D());
    const auto step = [&]<int kBatch>(Batch<kBatch>, int64_t at, auto count) HWY_ATTR {
      V sums[kBatch];
#pragma GCC unroll 8
      for (int j = 0; j < kBatch; ++j)
        sums[j] = simd::load_widened(D(), x + at + j * packed, count);
      shuffles.prefix(sums);
#pragma GCC unroll 8
      for (int j = 0; j < kBatch; ++j) {
        store(D(), exclusive ? shuffles.previous_row(sums[j]) : sums[j], y + at + j * packed,
              count);
      }
#pragma GCC unroll 8
      for (int j = 1; j < kBatch; ++j) sums[0] = hn::Add(sums[0], sums[j]);
      ends = hn::Add(ends, sums[0]);
    };
    int64_t i = 0;
    const auto whole_steps = [&](auto count) HWY_ATTR {
      for (; i + kSeveral * packed <= size; i += kSeveral * packed) {
        step(Batch<kSeveral>(), i, count);
      }
    };
    if (packed < kLanes) {
      whole_steps(static_cast<size_t>(packed));
    } else {
      streams_at(y, 0) ? whole_steps(Streaming{}) : whole_steps(simd::Whole{});
    }
    for (; i < size; i += packed) {
      step(Batch<1>(), i, static_cast<size_t>(std::min(packed, size - i)));
    }
    return ends;
  }

  // Slabs of a few vectors each are batched with one another.
  HWY_NOINLINE V scan_short_slabs(Block<const T> x, Block<T> y, int64_t slabs, int64_t size) const {
    const D d;
    const Shuffles shuffles = shuffles_;
    const bool exclusive = exclusive_;
    const bool reverse = reverse_;
    const int64_t packed = packed_;
    V ends = hn::Zero(d);
    const auto scan = [&]<int kBatch>(Batch<kBatch>, const T* from, T* to) HWY_ATTR {
      V lows[kBatch];
#pragma GCC unroll 4
      for (V& low : lows) low = hn::Zero(d);
      const auto step = [&](int64_t i, auto count) HWY_ATTR {
        V sums[kBatch];
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j)
          sums[j] = simd::load_widened(d, from + j * x.slab_pitch + i, count);
        shuffles.prefix(sums);
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          const V shown = exclusive ? shuffles.previous_row(sums[j]) : sums[j];
          store(d, hn::Add(lows[j], shown), to + j * y.slab_pitch + i, count);
          lows[j] = hn::Add(lows[j], hn::TableLookupLanes(sums[j], shuffles.last_row));
        }
      };
      for (int64_t done = 0; done < size; done += packed) {
        const int64_t count = std::min(packed, size - done);
        const int64_t i = reverse ? size - done - count : done;
        count == kLanes ? step(i, simd::Whole{}) : step(i, static_cast<size_t>(count));
      }
#pragma GCC unroll 4
      for (const V low : lows) ends = hn::Add(ends, low);
    };
    int64_t slab = 0;
    for (; slab + 4 <= slabs; slab += 4)
      scan(Batch<4>(), x.data + slab * x.slab_pitch, y.data + slab * y.slab_pitch);
    for (; slab < slabs; ++slab)
      scan(Batch<1>(), x.data + slab * x.slab_pitch, y.data + slab * y.slab_pitch);
    return ends;
  }

  template <bool kWrite>
  HWY_NOINLINE V scan_packed(Block<const T> x, Block<T> y, int64_t slabs, int64_t size,
                             const Sum* base, Sum* totals) const {
    const D d;
    const Shuffles shuffles = shuffles_;
    const bool exclusive = exclusive_;
    const int64_t packed = packed_;
    const int64_t vectors = size / packed;
    const int64_t rest = size % packed;
    const int64_t stride = reverse_ ? -packed : packed;
    const int64_t first = reverse_ ? size - packed : 0;
    const int64_t rest_at = reverse_ ? 0 : size - rest;
    const V start = base != nullptr ? hn::LoadU(d, base) : hn::Zero(d);
    const bool streams = kWrite && streams_at(y.data, size);
    V ends = start;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      const T* from = x.data + slab * x.slab_pitch;
      T* to = kWrite ? y.data + slab * y.slab_pitch : nullptr;
      V high = hn::Zero(d);
      V low = hn::Zero(d);
      V offset = start;
      int64_t i = first;
      const auto step = [&]<int kBatch>(Batch<kBatch>, auto count) HWY_ATTR {
        V sums[kBatch];
#pragma GCC unroll 8
        for (int j = 0; j < kBatch; ++j)
          sums[j] = simd::load_widened(d, from + i + j * stride, count);
        shuffles.prefix(sums);
#pragma GCC unroll 8
        for (V& sum : sums) {
          const V next = hn::Add(low, hn::TableLookupLanes(sum, shuffles.last_row));
          sum = hn::Add(offset, hn::Add(low, exclusive ? shuffles.previous_row(sum) : sum));
          low = next;
        }
#pragma GCC unroll 8
        for (int j = 0; j < kBatch; ++j, i += stride) {
          if constexpr (kWrite) store(d, sums[j], to + i, count);
        }
      };
      const auto whole_steps = [&](auto count) HWY_ATTR {
        int64_t left = vectors;
        for (; left >= kSettleEvery; left -= kSettleEvery) {
          for (int64_t j = 0; j < kSettleEvery; j += kSeveral) step(Batch<kSeveral>(), count);
          settle(d, high, low);
          offset = hn::Add(start, high);
        }
        for (; left > 0; --left) step(Batch<1>(), count);
      };
      if (packed < kLanes) {
        whole_steps(static_cast<size_t>(packed));
      } else {
        streams ? whole_steps(Streaming{}) : whole_steps(simd::Whole{});
      }
      i = rest_at;
      if (rest > 0) step(Batch<1>(), static_cast<size_t>(rest));
      if (totals != nullptr) hn::StoreU(hn::Add(high, low), d, totals);
      ends = hn::Add(ends, hn::Add(high, low));
    }
    return ends;
  }

  template <bool kWrite>
  HWY_NOINLINE HWY_FLATTEN V scan_columns(Block<const T> x, Block<T> y, int64_t slabs, int64_t rows,
                                          int64_t width, const Sum* base, Sum* totals) const {
    const D d;
    const auto exclusive = hn::FirstN(d, exclusive_ ? kLanes : 0);
    const int64_t first_row = reverse_ ? rows - 1 : 0;
    const int64_t from_step = reverse_ ? -x.row_pitch : x.row_pitch;
    const int64_t to_step = reverse_ ? -y.row_pitch : y.row_pitch;
    // The next chunk starts its rows afresh, which the hardware would not foresee.
    const bool prefetches = prefetches_ && (base != nullptr || totals != nullptr);
    const int64_t x_ahead = rows * from_step * static_cast<int64_t>(sizeof(T));
    const int64_t y_ahead = rows * to_step * static_cast<int64_t>(sizeof(T));
    V ends = hn::Zero(d);
    const auto scan = [&]<int kBatch>(Batch<kBatch>, int64_t slab, int64_t column,
                                      auto count) HWY_ATTR {
      int64_t from = slab * x.slab_pitch + first_row * x.row_pitch + column;
      int64_t to = slab * y.slab_pitch + first_row * y.row_pitch + column;
      const auto start = [&](int j) HWY_ATTR {
        return base != nullptr ? hn::LoadU(d, base + column + j * kLanes) : hn::Zero(d);
      };
      V highs[kBatch];
      V lows[kBatch];
      V offsets[kBatch];
#pragma GCC unroll 4
      for (int j = 0; j < kBatch; ++j) {
        highs[j] = lows[j] = hn::Zero(d);
        offsets[j] = start(j);
      }
      const auto step = [&]() HWY_ATTR {
        if (prefetches) {
          constexpr int64_t kBytes = kBatch * kLanes * sizeof(T);
          prefetch_lines(x.data + from, x_ahead, kBytes);
          if (kWrite && !std::is_same_v<decltype(count), Streamed>) {
            prefetch_lines(y.data + to, y_ahead, kBytes);
          }
        }
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          const V next = hn::Add(lows[j], simd::load_widened(d, x.data + from + j * kLanes, count));
          if constexpr (kWrite) {
            const V shown = hn::IfThenElse(exclusive, lows[j], next);
            store(d, hn::Add(offsets[j], shown), y.data + to + j * kLanes, count);
          }
          lows[j] = next;
        }
        from += from_step;
        to += to_step;
      };
      for (int64_t left = rows;; left -= kSettleEvery) {
        if (kBatch == 1 && left >= kSettleEvery) {
          // Rows with loads of their own are easier for the hardware to prefetch.
#pragma GCC unroll 4
          for (int64_t row = 0; row < kSettleEvery; ++row) step();
        } else {
          for (int64_t row = 0; row < std::min(left, kSettleEvery); ++row) step();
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
        hn::StoreU(hn::Add(highs[j], lows[j]), d, totals + column + j * kLanes);
    };
    const bool streams = kWrite && streams_at(y.data, y.row_pitch | width);
    for (int64_t slab = 0; slab < slabs; ++slab) {
      int64_t column = 0;
      for (; streams && column < width; column += kLanes)
        scan(Batch<1>(), slab, column, Streaming{});
      // Wider steps save work, but from memory they are slower.
      for (; !prefetches && column + 4 * kLanes <= width; column += 4 * kLanes) {
        scan(Batch<4>(), slab, column, simd::Whole{});
      }
      simd::for_each_vector(d, width - column, [&](int64_t i, auto count) HWY_ATTR {
        scan(Batch<1>(), slab, column + i, count);
      });
    }
    return ends;
  }

  Shuffles shuffles_{};
  int64_t packed_ = 0;  // Lanes in use when packing.
  bool packs_slabs_;
  bool packs_rows_;
  bool exclusive_;
  bool reverse_;
  bool prefetches_;
  bool streams_;
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
