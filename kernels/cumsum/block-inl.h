// What the scans of a block share. They write T, which is a float or int64_t, and sum 16-bit floats as
// float. They read In, which is T or else int32_t.
#if defined(OPLOOM_KERNELS_CUMSUM_BLOCK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_BLOCK_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_BLOCK_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_BLOCK_INL_H_
#endif

#include <hwy/highway.h>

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

// Whether a partly used vector is better stored whole, where the next one overwrites its spare lanes.
inline constexpr bool kSpills = HWY_TARGET > HWY_AVX3;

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

template <class D, class In, class Count>
HWY_INLINE hn::Vec<D> load(D d, const In* from, Count count) {
  if constexpr (std::is_same_v<In, int32_t>) {
    return hn::PromoteTo(d, simd::load_widened(hn::Rebind<In, D>(), from, count));
  } else {
    return simd::load_widened(d, from, count);
  }
}

// The `count` of a whole, aligned vector that is written past the caches.
struct Streamed : simd::Whole {};

template <class D, class T, class Count>
HWY_INLINE void store(D d, hn::Vec<D> sums, T* to, Count count) {
  if constexpr (std::is_same_v<Count, Streamed>) {
    hn::Stream(sums, d, to);
  } else if constexpr (kIsHalf<T>) {
    // Any NaN among the sums came from T or from inf - inf, and is rewritten later.
    const hn::Rebind<uint16_t, D> d16;
    if constexpr (std::is_same_v<Count, simd::Whole>) {
      hn::StoreU(simd::round_to<T>(d, sums), d16, &to->bits);
    } else {
      hn::StoreN(simd::round_to<T>(d, sums), d16, &to->bits, count);
    }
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

template <class T>
using Streaming = std::conditional_t<kIsHalf<T>, simd::Whole, Streamed>;

// Whether to stream whole vectors from `first` on, and at multiples of `pitches` from there.
template <class T>
bool streams_at(const Problem& p, const T* first, int64_t pitches) {
  return !kIsHalf<T> && p.streams &&
         (reinterpret_cast<uintptr_t>(first) | pitches * sizeof(T)) % kCacheLine == 0;
}

template <int kVectors>
struct Batch {};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
