#pragma once

#include "kernels/common/packs.cuh"

namespace oploom::kernels::cumsum {

// A warp's few hundred elements are summed as NearSum, and longer spans as FarSum. Integers wrap.
template <class T>
using NearSum = std::conditional_t<kIsFloat<T>, Widened<T>,
                                   std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;
template <class T>
using FarSum = std::conditional_t<kIsFloat<T>, double, uint64_t>;

// The elements of a scan. A reverse scan sees both arrays mirrored, from their last element.
template <class In, class Out>
struct Scan {
  const In* in;  // It may be the same as `out`.
  Out* out;
  int64_t step;  // 1 or -1.
  bool exclusive;

  // The lowest offset in memory of `width` neighbours that start at `i`.
  OPLOOM_HOST_DEVICE int64_t start_of(int64_t i, int width) const {
    return step > 0 ? i : 1 - width - i;
  }

  bool aligned_for(int width) const {
    const auto aligned = [&](auto* array) {
      return reinterpret_cast<uintptr_t>(array + start_of(0, width)) % (width * sizeof(*array)) ==
             0;
    };
    return aligned(in) && aligned(out);
  }

  // From the order of memory to that of the scan, or back.
  template <class T, int kWidth>
  __device__ __forceinline__ auto turned(const cu::ElementPack<T, kWidth>& pack) const {
    cu::ElementPack<T, kWidth> result;
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      result.items[i] = step > 0 ? pack.items[i] : pack.items[kWidth - 1 - i];
    return result;
  }

  // Adds `value` to `sum`, and returns the result for its place.
  template <class Sum>
  __device__ __forceinline__ Sum advance(Sum& sum, Sum value) const {
    const Sum before = sum;
    sum += value;
    return exclusive ? before : sum;
  }
};

}  // namespace oploom::kernels::cumsum
