// Reductions and scans across a warp or a block. Every thread of it must make the call, blocks are
// whole warps, and floats are added in a fixed order.
#pragma once

#include <cstdint>

#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::cu {

inline constexpr unsigned kAllLanes = 0xffffffffU;

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % kWarpSize); }
__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / kWarpSize); }
__device__ __forceinline__ int warp_count() { return static_cast<int>(blockDim.x / kWarpSize); }

// The lowest lane for which `holds` is true. There must be one.
__device__ __forceinline__ int first_lane_where(bool holds) {
  return __ffs(static_cast<int>(__ballot_sync(kAllLanes, holds))) - 1;
}

__device__ __forceinline__ float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

// Gives every lane the same result, if `combine` commutes.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 4) return __reduce_add_sync(kAllLanes, value);
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

__device__ __forceinline__ uint32_t warp_min(uint32_t value) {
  return __reduce_min_sync(kAllLanes, value);
}

__device__ __forceinline__ uint64_t warp_min(uint64_t value) {
  const auto own_high = static_cast<uint32_t>(value >> 32);
  const uint32_t high = warp_min(own_high);
  return uint64_t{high} << 32 | warp_min(own_high == high ? static_cast<uint32_t>(value) : ~0U);
}

template <class Unsigned>
__device__ __forceinline__ Unsigned warp_max(Unsigned value) {
  return ~warp_min(~value);
}

// `of_warps` is shared memory, one for each warp, and needs a barrier before it is used again.
template <class Unsigned>
__device__ __forceinline__ Unsigned block_min(Unsigned value, Unsigned* of_warps) {
  value = warp_min(value);
  if (lane_index() == 0) of_warps[warp_index()] = value;
  __syncthreads();
  return warp_min(of_warps[std::min(lane_index(), warp_count() - 1)]);
}

// Gives lane i the sum over warp i, and any spare lanes 0. `of_warps` is as for `block_min`.
template <class T>
__device__ __forceinline__ T sums_of_warps(T value, T* of_warps) {
  value = warp_sum(value);
  if (lane_index() == 0) of_warps[warp_index()] = value;
  __syncthreads();
  return lane_index() < warp_count() ? of_warps[lane_index()] : T{0};
}

// The sum over the lanes before this one, in runs of `width` lanes, which is a power of two.
template <class T>
__device__ __forceinline__ T warp_exclusive_sum(T value, int width = kWarpSize) {
  const int place = lane_index() & (width - 1);
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= width) break;
    const T earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (place >= distance) value += earlier;
  }
  const T before = __shfl_up_sync(kAllLanes, value, 1);
  return place == 0 ? 0 : before;
}

// The sum over the threads before this one. `warp_totals` is shared memory, one for each warp, and
// needs a barrier before it is used again.
template <class T>
__device__ __forceinline__ T block_exclusive_sum(T value, T* warp_totals) {
  const T before = warp_exclusive_sum(value);
  if (lane_index() == kWarpSize - 1) warp_totals[warp_index()] = before + value;
  __syncthreads();
  return warp_sum(lane_index() < warp_index() ? warp_totals[lane_index()] : T{0}) + before;
}

}  // namespace oploom::cu
