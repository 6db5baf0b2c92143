// A row of logits, as one block reads it. Each warp owns a span of the row, so an attempt (see
// settings.h) finds its warp's span first, then a slice of that, and then the token.
#pragma once

#include <cmath>

#include "kernels/common/batched_loop.cuh"
#include "kernels/common/key_window.cuh"
#include "kernels/common/order_key.h"
#include "kernels/common/packs.cuh"

namespace oploom::kernels::sample {

using cu::kWarpSize;

inline constexpr uint64_t kNoLimit = ~uint64_t{0};

// Lower for the token that ranks first, and never equal for two tokens.
__device__ __forceinline__ uint64_t standing(float logit, uint32_t id) {
  return uint64_t{rank_key(logit, true)} << 32 | id;
}

struct Span {
  uint32_t begin;
  uint32_t end;

  __device__ __forceinline__ bool holds(uint32_t id) const { return begin <= id && id < end; }

  // One of `parts` even parts, which start at whole warps from `begin`.
  __device__ __forceinline__ Span part(int index, int parts) const {
    const auto size = static_cast<uint32_t>(ceil_div(end - begin, parts * kWarpSize)) * kWarpSize;
    return {min(begin + index * size, end), min(begin + (index + 1) * size, end)};
  }
};

struct Shared {
  double masses[kWarpSize];
  uint64_t standings[kWarpSize];
  cu::Histogram histogram;
};

// The lane in which the lanes' running sum passes `left`, which becomes what is left on reaching
// it. It is never a lane that weighs nothing, even if rounding lets `left` exceed the whole sum.
// Some lane must weigh something.
__device__ __forceinline__ int spend(double weight, double& left) {
  const double before = cu::warp_exclusive_sum(weight);
  const unsigned heavy = __ballot_sync(cu::kAllLanes, weight > 0);
  const unsigned reached = __ballot_sync(cu::kAllLanes, weight > 0 && before <= left);
  const int lane = reached != 0 ? kWarpSize - 1 - __clz(static_cast<int>(reached))
                                : __ffs(static_cast<int>(heavy)) - 1;
  left -= __shfl_sync(cu::kAllLanes, before, lane);
  return lane;
}

// Every thread of the block makes every call, and gets the same result.
template <class T>
class Row {
 public:
  __device__ __forceinline__ Row(const T* logits, uint32_t size, Shared& shared, float top = 0)
      : logits_(logits), size_(size), shared_(shared), top_(top) {}

  __device__ __forceinline__ float logit(uint32_t id) const { return convert<float>(logits_[id]); }

  // `logit - top`, but 0 where both are +inf.
  __device__ __forceinline__ float below_top(float logit) const {
    return logit == top_ ? 0 : logit - top_;
  }

  // Finds the best logit. Returns its standing, and one that at least `k` tokens are ahead of.
  __device__ __forceinline__ uint64_t find_top(int64_t k, uint64_t& bound) {
    uint64_t own = ~uint64_t{0};
    read(all(), threadIdx.x, blockDim.x,
         [&](uint32_t id, float value) { own = std::min(own, standing(value, id)); });
    const uint64_t best = least(own);
    top_ = logit(static_cast<uint32_t>(best));
    // Each warp vouches for its share of k with its lanes' best tokens.
    const int64_t share = ceil_div(k, cu::warp_count());
    bound = ~uint64_t{0};
    if (share <= kWarpSize && size_ >= blockDim.x * kWidth) {
      uint64_t last = cu::warp_min(own);
      for (int round = 1; round < share; ++round)
        last = cu::warp_min(own > last ? own : ~uint64_t{0});
      bound = ~least(~last) + 1;
    }
    return best;
  }

  __device__ __forceinline__ float top() const { return top_; }
  __device__ __forceinline__ uint32_t size() const { return size_; }
  __device__ __forceinline__ Span all() const { return {0, size_}; }

  // The standing that exactly `k` tokens are ahead of. Radix selection narrows the window [low,
  // high] in which the k-th lies, and it starts so narrow that few tokens reach the histogram.
  __device__ __forceinline__ uint64_t limit_of(int k, uint64_t low, uint64_t high) {
    cu::KeyWindow<uint64_t> window = {low, high, k};
    do {
      __syncthreads();
      shared_.histogram.clear();
      __syncthreads();
      read(all(), threadIdx.x, blockDim.x,
           [&](uint32_t id, float value) { window.count(standing(value, id), shared_.histogram); });
      __syncthreads();
    } while (!window.narrow(shared_.histogram));
    return window.high == kNoLimit ? kNoLimit : window.high + 1;
  }

  __device__ __forceinline__ float weight(uint32_t id, float value, float sharpness,
                                          uint64_t limit) const {
    return standing(value, id) < limit ? expf(below_top(value) * sharpness) : 0;
  }

  __device__ __forceinline__ float weight(uint32_t id, float sharpness, uint64_t limit) const {
    return weight(id, logit(id), sharpness, limit);
  }

  // Gives lane i the sum of `weigh(id, logit)` over warp i's part of `span`.
  template <class Weigh>
  __device__ __forceinline__ double sums(Span span, const Weigh& weigh) {
    const Span own = span.part(cu::warp_index(), cu::warp_count());
    double mass = 0;
    read(own, cu::lane_index(), kWarpSize,
         [&](uint32_t id, float value) { mass += weigh(id, value); });
    mass = cu::warp_sum(mass);
    __syncthreads();
    if (cu::lane_index() == 0) shared_.masses[cu::warp_index()] = mass;
    __syncthreads();
    return cu::lane_index() < cu::warp_count() ? shared_.masses[cu::lane_index()] : 0;
  }

  // The same for the weights of the tokens ahead of `limit`.
  __device__ __forceinline__ double masses(Span span, float sharpness, uint64_t limit) {
    return sums(span,
                [&](uint32_t id, float value) { return weight(id, value, sharpness, limit); });
  }

  __device__ __forceinline__ double masses(float sharpness, uint64_t limit) {
    return masses(all(), sharpness, limit);
  }

  // The token in which the running sum of the weights passes `left`.
  __device__ __forceinline__ uint32_t find(double mass, double left, float sharpness,
                                           uint64_t limit) {
    Span span = all().part(spend(mass, left), cu::warp_count());
    while (span.end - span.begin > kWarpSize) {
      span = span.part(spend(masses(span, sharpness, limit), left), cu::warp_count());
    }
    const uint32_t id = span.begin + cu::lane_index();
    return span.begin + spend(id < span.end ? weight(id, sharpness, limit) : 0, left);
  }

 private:
  static constexpr uint32_t kWidth = cu::kPackBytes / sizeof(T);
  using Pack = cu::ElementPack<T, kWidth>;

  // Calls `use(id, logit)` for this member's share of a span: every `team`-th pack. The shares do
  // not hang on where the row lies in memory, and so neither do the bits of its sums.
  template <class Use>
  __device__ __forceinline__ void read(Span span, uint32_t member, uint32_t team,
                                       const Use& use) const {
    const uint32_t first = span.begin + member * kWidth;
    if (size_ % kWidth == 0 && reinterpret_cast<uintptr_t>(logits_) % sizeof(Pack) == 0) {
      return cu::for_each_loaded<cu::kLoadsInFlight>(
          first, span.end, team * kWidth,
          [&](uint32_t id) { return *reinterpret_cast<const Pack*>(logits_ + id); },
          [&](uint32_t id, const Pack& pack) {
#pragma unroll
            for (uint32_t j = 0; j < kWidth; ++j) use(id + j, convert<float>(pack.items[j]));
          });
    }
#pragma unroll 1
    for (uint32_t id = first; id < span.end; id += team * kWidth) {
      cu::for_each_loaded<kWidth>(
          id, min(id + kWidth, span.end), 1U, [&](uint32_t i) { return logits_[i]; },
          [&](uint32_t i, T value) { use(i, convert<float>(value)); });
    }
  }

  __device__ __forceinline__ uint64_t least(uint64_t own) {
    own = cu::warp_min(own);
    __syncthreads();
    if (cu::lane_index() == 0) shared_.standings[cu::warp_index()] = own;
    __syncthreads();
    return cu::warp_min(shared_.standings[min(cu::lane_index(), cu::warp_count() - 1)]);
  }

  const T* logits_;
  uint32_t size_;
  Shared& shared_;
  float top_;
};

}  // namespace oploom::kernels::sample
