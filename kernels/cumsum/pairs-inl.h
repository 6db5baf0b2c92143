// Contiguous lines of bfloat16, which are widened fastest as their even and their odd elements. Only the
// pairs' sums then need shuffles, so one vector's worth serves two.
#if defined(OPLOOM_KERNELS_CUMSUM_PAIRS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_PAIRS_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_PAIRS_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_PAIRS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/cumsum/block-inl.h"
#include "kernels/cumsum/shuffles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

// A chunk is too short for float's errors to show in bfloat16, so nothing is settled.
class Pairs {
 public:
  using D = hn::ScalableTag<float>;
  using V = hn::Vec<D>;

  static bool suits(const Problem& p, int64_t length) {
    return p.inner == 1 && length >= 2 * kStep;
  }

  // As PackedRows::run.
  static V run(const Problem& p, const Shuffles<float>& shuffles, Block<const BFloat16> x,
               Block<BFloat16> y, int64_t lines, int64_t length, const float* base, float* totals) {
    const auto scan_as = y.data == nullptr ? (p.reverse ? scan<false, true> : scan<false, false>)
                                           : (p.reverse ? scan<true, true> : scan<true, false>);
    return scan_as(shuffles, p.exclusive, x, y, lines, length, base, totals);
  }

 private:
  template <bool kWrite, bool kReverse>
  HWY_NOINLINE HWY_FLATTEN static V scan(const Shuffles<float>& shared_shuffles, bool exclusive,
                                         Block<const BFloat16> x, Block<BFloat16> y, int64_t lines,
                                         int64_t length, const float* base, float* totals) {
    constexpr int64_t kStride = kReverse ? -kStep : kStep;
    const D d;
    const hn::Repartition<uint16_t, D> d16;
    const Shuffles<float> shuffles = shared_shuffles;
    const V start = base != nullptr ? hn::LoadU(d, base) : hn::Zero(d);
    // What does not fill a step comes first, in a whole one whose spare results the next overwrites.
    const int64_t head = length % kStep;
    const auto in_head = kReverse ? hn::Not(hn::FirstN(d16, kStep - head)) : hn::FirstN(d16, head);
    V ends = start;
    for (int64_t line = 0; line < lines; ++line) {
      const BFloat16* from = x.data + line * x.slab_pitch;
      BFloat16* to = kWrite ? y.data + line * y.slab_pitch : nullptr;
      int64_t i = kReverse ? length - kStep : 0;
      V total = hn::Zero(d);
      const auto step = [&]<int kBatch>(Batch<kBatch>, const BFloat16* source) HWY_ATTR {
        V earlier[kBatch];
        V sums[kBatch];
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          earlier[j] = simd::load_dealt(d, source + j * kStride, kReverse ? 1 : 0);
          sums[j] =
              hn::Add(earlier[j], simd::load_dealt(d, source + j * kStride, kReverse ? 0 : 1));
        }
        shuffles.prefix(sums);
#pragma GCC unroll 4
        for (int j = 0; j < kBatch; ++j) {
          const V offset = hn::Add(start, total);
          total = hn::Add(total, shuffles.last_row(sums[j]));
          if constexpr (kWrite) {
            const V before = shuffles.previous_row(sums[j]);
            const V between = hn::Add(before, earlier[j]);
            const V first = hn::Add(offset, exclusive ? before : between);
            const V second = hn::Add(offset, exclusive ? between : sums[j]);
            simd::store_dealt<false>(d, kReverse ? second : first, kReverse ? first : second,
                                     to + i + j * kStride);
          }
        }
      };
      if (head > 0) {
        HWY_ALIGN BFloat16 own[kStep];
        hn::Store(hn::IfThenElseZero(in_head, hn::LoadU(d16, &from[i].bits)), d16, &own->bits);
        step(Batch<1>(), own);
        i += kReverse ? -head : head;
      }
      int64_t left = length / kStep;
      for (; left >= kSeveral; left -= kSeveral, i += kSeveral * kStride)
        step(Batch<kSeveral>(), from + i);
      for (; left > 0; --left, i += kStride) step(Batch<1>(), from + i);
      if (totals != nullptr) hn::StoreU(total, d, totals);
      ends = hn::Add(ends, total);
    }
    return ends;
  }

  static constexpr int64_t kStep = 2 * hn::MaxLanes(D());
  static constexpr int kSeveral = 4;
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
