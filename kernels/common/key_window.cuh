// The passes of a radix selection of the smallest unsigned keys, within a block.
#pragma once

#include "kernels/common/collectives.cuh"

namespace oploom::cu {

// It lives in shared memory.
struct Histogram {
  static constexpr int kDigitBits = 8;
  static constexpr int kBins = 1 << kDigitBits;

  // Every thread of the block makes the call.
  __device__ __forceinline__ void clear() {
#pragma unroll 1
    for (unsigned bin = threadIdx.x; bin < kBins; bin += blockDim.x) counts[bin] = 0;
  }

  alignas(16) int counts[kBins];
};

// Every key below `low` is chosen, and so are the `wanted` smallest in [low, high]. A pass clears a
// histogram, counts all the keys in it and narrows, with a barrier after each of the first two.
template <class Key>
struct KeyWindow {
  Key low;
  Key high;
  int wanted;

  // The bins are spread evenly over the window.
  __device__ __forceinline__ void count(Key key, Histogram& histogram) const {
    const Key offset = key - low;
    if (offset <= high - low) atomicAdd(&histogram.counts[offset >> bin_bits()], 1);
  }

  // Keeps the bin in which the wanted keys run out, and returns whether all of its keys are wanted.
  // Whole warps make the call, and each works out the same answer.
  __device__ __forceinline__ bool narrow(const Histogram& histogram) {
    constexpr int kBinsPerLane = Histogram::kBins / kWarpSize;
    int held = 0;
#pragma unroll 2
    for (int j = 0; j < kBinsPerLane; ++j)
      held += histogram.counts[lane_index() * kBinsPerLane + j];
    const int first = pass_over(held) * kBinsPerLane;
    const int bin = first + pass_over(histogram.counts[first + lane_index() % kBinsPerLane]);

    const int bits = bin_bits();
    low += static_cast<Key>(bin) << bits;
    high = low + std::min<Key>(high - low, (Key{1} << bits) - 1);
    return wanted == histogram.counts[bin];
  }

  // The lane in whose `held` keys the wanted ones run out. Takes those before it off `wanted`.
  __device__ __forceinline__ int pass_over(int held) {
    const int left = wanted - warp_exclusive_sum(held);
    const int lane = first_lane_where(left <= held);
    wanted = __shfl_sync(kAllLanes, left, lane);
    return lane;
  }

  __device__ __forceinline__ int bin_bits() const {
    return std::max(64 - __clzll(static_cast<long long>(high - low)) - Histogram::kDigitBits, 0);
  }
};

}  // namespace oploom::cu
