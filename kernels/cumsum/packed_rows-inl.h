// Rows so narrow that a vector holds several, as along the last axis, or whole slabs. They are summed
// within each vector by shuffles, and from vector to vector by a carry.
#if defined(OPLOOM_KERNELS_CUMSUM_PACKED_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_PACKED_ROWS_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_PACKED_ROWS_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_PACKED_ROWS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "kernels/cumsum/block-inl.h"
#include "kernels/cumsum/pairs-inl.h"
#include "kernels/cumsum/shuffles-inl.h"
#include "kernels/cumsum/windows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

template <class T, class In>
class PackedRows {
 public:
  using Sum = Widened<T>;
  using D = hn::ScalableTag<Sum>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  static bool packs_slabs(const Problem& p) { return p.length * p.inner <= kLanes; }
  static bool packs_rows(int64_t inner) { return 2 * inner <= kLanes; }

  void plan(const Problem& p) {
    const int64_t unit = packs_slabs(p) ? p.length * p.inner : p.inner;
    packed_ = kLanes / unit * unit;
    shuffles_.plan(p.inner, packs_slabs(p) ? unit : packed_, packed_, p.reverse);
  }

  // Slabs of `size` contiguous elements, with no gaps between them if they are packed too. `base` and
  // `totals` have an entry a lane.
  V run(const Problem& p, Block<const In> x, Block<T> y, int64_t slabs, int64_t size,
        const Sum* base, Sum* totals) const {
    if (packs_slabs(p)) return scan_slabs(p, x.data, y.data, slabs * size);
    if constexpr (std::is_same_v<T, BFloat16>) {
      if (Pairs::suits(p, size)) return Pairs::run(p, shuffles_, x, y, slabs, size, base, totals);
    }
    if (y.data == nullptr) {
      if constexpr (kIsFloat<T>) {
        return scan_packed<false>(p, x, y, slabs, size, base, totals);
      } else {
        return total_integers(x.data, size, totals);
      }
    }
    if constexpr (!kIsFloat<T>) {
      if (Windows<In>::suits(p, y.data, size)) {
        Windows<In>::run(p, shuffles_, x, y, slabs, size, base, totals);
        return hn::Zero(D());
      }
    }
    // With small vectors, settling and shuffles pay only in longer lines.
    constexpr int64_t kLongLine = sizeof(Sum) == 8 ? 56 : 128;
    const int64_t long_size = p.inner > 1 || sizeof(V) == 64 ? kSettleEvery * packed_ : kLongLine;
    if (base != nullptr || totals != nullptr || size >= long_size) {
      return scan_packed<true>(p, x, y, slabs, size, base, totals);
    }
    if constexpr (sizeof(Sum) == 8) {
      if (p.inner == 1 && (kLanes < 8 || size % kLanes != 0))
        return scan_singly(p, x, y, slabs, size);
    } else if constexpr (std::is_same_v<T, float> && sizeof(V) < 64) {
      const bool wastes_lanes = (size - 1) % kLanes < kLanes / 2;
      if (p.inner == 1 && size < 20 && wastes_lanes) return scan_singly(p, x, y, slabs, size);
    }
    return scan_few_vectors(p, x, y, slabs, size);
  }

 private:
  static constexpr int kSeveral = sizeof(V) == 64 ? 8 : 4;

  HWY_NOINLINE V scan_slabs(const Problem& p, const In* x, T* y, int64_t size) const {
    const Shuffles<Sum> shuffles = shuffles_;
    const bool exclusive = p.exclusive;
    const int64_t packed = packed_;
    V ends = hn::Zero(D());
    const auto step = [&]<int kBatch>(Batch<kBatch>, int64_t at, auto count) HWY_ATTR {
      V sums[kBatch];
#pragma GCC unroll 8
      for (int j = 0; j < kBatch; ++j) sums[j] = load(D(), x + at + j * packed, count);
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
    // What a whole vector writes past its slabs, the next one overwrites.
    const auto whole_steps = [&](auto count) HWY_ATTR {
      for (; i + (kSeveral - 1) * packed + kLanes <= size; i += kSeveral * packed) {
        step(Batch<kSeveral>(), i, count);
      }
    };
    const bool streams = packed == kLanes && streams_at(p, y, 0);
    streams ? whole_steps(Streaming<T>{}) : whole_steps(simd::Whole{});
    for (; i < size; i += packed) {
      step(Batch<1>(), i, static_cast<size_t>(std::min(packed, size - i)));
    }
    return ends;
  }

  // Any order gives the same totals, so the lanes need meet only at the end. There is one slab.
  HWY_NOINLINE V total_integers(const In* x, int64_t size, Sum* totals) const {
    const D d;
    V sums[] = {hn::Zero(d)};
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + kLanes <= size; i += packed_)
      sums[0] = hn::Add(sums[0], load(d, x + i, simd::Whole{}));
    sums[0] = hn::IfThenElseZero(hn::FirstN(d, packed_), sums[0]);
    sums[0] = hn::Add(sums[0], load(d, x + i, static_cast<size_t>(size - i)));
    shuffles_.prefix(sums);
    hn::StoreU(shuffles_.last_row(sums[0]), d, totals);
    return sums[0];
  }

  // Short lines, for which small or partly filled vectors are slower than none.
  HWY_NOINLINE static V scan_singly(const Problem& p, Block<const In> x, Block<T> y, int64_t slabs,
                                    int64_t length) {
    using A = std::conditional_t<kIsFloat<T>, T, uint64_t>;  // Integers wrap.
    const int64_t step = p.reverse ? -1 : 1;
    const int64_t first = p.reverse ? length - 1 : 0;
    const int64_t shift = p.exclusive ? step : 0;
    const int64_t end = first + length * step - shift;
    A ends = 0;
    const auto scan = [&]<int kBatch>(Batch<kBatch>, const In* from, T* to) {
      A sums[kBatch] = {};
      for (int j = 0; j < kBatch && shift != 0; ++j) to[j * y.slab_pitch + first] = 0;
#pragma GCC unroll 4
      for (int64_t i = first; i != end; i += step) {
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          to[j * y.slab_pitch + shift + i] = sums[j] += from[j * x.slab_pitch + i];
        }
      }
#pragma GCC unroll 4
      for (int j = 1; j < kBatch; ++j) sums[0] += sums[j];
      ends += sums[0];
    };
    // The hardware's prefetcher loses track of lines that take turns several cache lines apart.
    const bool in_order = p.prefetches && length >= 40;
    in_order ? for_each_batch<1>(x, y, slabs, scan) : for_each_batch<2>(x, y, slabs, scan);
    return hn::Set(D(), ends);
  }

  template <int kBatch, class Scan>
  HWY_INLINE static void for_each_batch(Block<const In> x, Block<T> y, int64_t slabs,
                                        const Scan& scan) {
    int64_t slab = 0;
    for (; slab + kBatch <= slabs; slab += kBatch)
      scan(Batch<kBatch>(), x.data + slab * x.slab_pitch, y.data + slab * y.slab_pitch);
    for (; slab < slabs; ++slab)
      scan(Batch<1>(), x.data + slab * x.slab_pitch, y.data + slab * y.slab_pitch);
  }

  // Slabs of a few vectors each are batched with one another.
  HWY_NOINLINE HWY_FLATTEN V scan_few_vectors(const Problem& p, Block<const In> x, Block<T> y,
                                              int64_t slabs, int64_t size) const {
    const D d;
    const Shuffles<Sum> shuffles = shuffles_;
    const bool exclusive = p.exclusive;
    const bool reverse = p.reverse;
    const int64_t packed = packed_;
    // What does not fill a vector comes first, in a whole one whose spare lanes the next overwrites.
    const int64_t head = packed == kLanes ? size % kLanes : 0;
    const auto in_head = reverse ? hn::Not(hn::FirstN(d, kLanes - head)) : hn::FirstN(d, head);
    V ends = hn::Zero(d);
    const auto scan = [&]<int kBatch>(Batch<kBatch>, const In* from, T* to) HWY_ATTR {
      V lows[kBatch];
#pragma GCC unroll 4
      for (V& low : lows) low = hn::Zero(d);
      const auto step = [&](int64_t i, auto count, bool is_head = false) HWY_ATTR {
        V sums[kBatch];
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          sums[j] = load(d, from + j * x.slab_pitch + i, count);
          if (is_head) sums[j] = hn::IfThenElseZero(in_head, sums[j]);
        }
        shuffles.prefix(sums);
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          const V shown = exclusive ? shuffles.previous_row(sums[j]) : sums[j];
          store(d, hn::Add(lows[j], shown), to + j * y.slab_pitch + i, count);
          lows[j] = hn::Add(lows[j], shuffles.last_row(sums[j]));
        }
      };
      if (head > 0) step(reverse ? size - kLanes : 0, simd::Whole{}, true);
      for (int64_t done = head; done < size; done += packed) {
        const int64_t count = std::min(packed, size - done);
        const int64_t i = reverse ? size - done - count : done;
        const bool whole = count == kLanes || (kSpills && !reverse && i + kLanes <= size);
        whole ? step(i, simd::Whole{}) : step(i, static_cast<size_t>(count));
      }
#pragma GCC unroll 4
      for (const V low : lows) ends = hn::Add(ends, low);
    };
    for_each_batch<4>(x, y, slabs, scan);
    return ends;
  }

  template <bool kWrite>
  HWY_NOINLINE HWY_FLATTEN V scan_packed(const Problem& p, Block<const In> x, Block<T> y,
                                         int64_t slabs, int64_t size, const Sum* base,
                                         Sum* totals) const {
    const D d;
    const Shuffles<Sum> shuffles = shuffles_;
    const bool exclusive = p.exclusive;
    const int64_t packed = packed_;
    const int64_t vectors = size / packed;
    const int64_t rest = size % packed;
    const int64_t stride = p.reverse ? -packed : packed;
    const int64_t first = p.reverse ? size - packed : 0;
    const int64_t rest_at = p.reverse ? 0 : size - rest;
    const V start = base != nullptr ? hn::LoadU(d, base) : hn::Zero(d);
    const bool streams = kWrite && streams_at(p, y.data, size);
    V ends = start;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      const In* from = x.data + slab * x.slab_pitch;
      T* to = kWrite ? y.data + slab * y.slab_pitch : nullptr;
      V high = hn::Zero(d);
      V error = hn::Zero(d);
      V low = hn::Zero(d);  // It starts afresh at each settling, and so need not wait for one.
      V offset = start;
      int64_t i = first;
      const auto step = [&]<int kBatch>(Batch<kBatch>, auto count) HWY_ATTR {
        V sums[kBatch];
#pragma GCC unroll 8
        for (int j = 0; j < kBatch; ++j) sums[j] = load(d, from + i + j * stride, count);
        shuffles.prefix(sums);
#pragma GCC unroll 8
        for (V& sum : sums) {
          const V next = hn::Add(low, shuffles.last_row(sum));
          sum = hn::Add(offset, hn::Add(low, exclusive ? shuffles.previous_row(sum) : sum));
          low = next;
        }
#pragma GCC unroll 8
        for (int j = 0; j < kBatch; ++j, i += stride) {
          if constexpr (kWrite) store(d, sums[j], to + i, count);
        }
      };
      const auto whole_steps = [&](const auto& take) HWY_ATTR {
        int64_t left = vectors;
        for (; left >= kSettleEvery; left -= kSettleEvery) {
#pragma GCC unroll 2
          for (int64_t j = 0; j < kSettleEvery; j += kSeveral) take(Batch<kSeveral>());
          error = hn::Add(error, low);
          low = hn::Zero(d);
          settle(d, high, error);
          offset = hn::Add(start, high);
        }
        for (; left > 0; --left) take(Batch<1>());
      };
      if (packed < kLanes) {
        whole_steps([&]<int kBatch>(Batch<kBatch> batch) HWY_ATTR {
          const bool spills = kSpills && stride > 0 && i + (kBatch - 1) * packed + kLanes <= size;
          spills ? step(batch, simd::Whole{}) : step(batch, static_cast<size_t>(packed));
        });
      } else if (streams) {
        whole_steps([&](auto batch) HWY_ATTR { step(batch, Streaming<T>{}); });
      } else {
        whole_steps([&](auto batch) HWY_ATTR { step(batch, simd::Whole{}); });
      }
      i = rest_at;
      if (rest > 0) step(Batch<1>(), static_cast<size_t>(rest));
      const V total = hn::Add(high, hn::Add(error, low));
      if (totals != nullptr) hn::StoreU(total, d, totals);
      ends = hn::Add(ends, total);
    }
    return ends;
  }

  Shuffles<Sum> shuffles_;
  int64_t packed_;  // Lanes in use.
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
