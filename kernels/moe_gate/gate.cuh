// What the two GPU kernels share.
#pragma once

#include <cmath>

#include "kernels/common/collectives.cuh"
#include "kernels/common/order_key.h"
#include "kernels/moe_gate/weight.h"

namespace oploom::kernels::moe_gate {

using cu::kWarpSize;

inline constexpr int kWarps = 4;

// It ranks behind the key of every float.
inline constexpr uint32_t kExcluded = ~0U;

struct Gate {
  const float* bias;  // Or null.
  int64_t tokens;
  int count;  // Of experts.
  int k;
  int groups;
  int top_groups;
  int group_size;
  bool softmax;
  Weighting weighting;
  float* weights;
  int64_t* experts;
  float* scores;
};

__device__ __forceinline__ float sigmoid(float logit) { return 1 / (1 + expf(-logit)); }

// A group's two best biased scores.
struct BestTwo {
  float first = -INFINITY;  // NaN if any is.
  float second = -INFINITY;

  __device__ __forceinline__ void add(BestTwo other) {
    second = fmaxf(fminf(first, other.first), fmaxf(second, other.second));
    first = cu::max_or_nan(first, other.first);
  }

  __device__ __forceinline__ uint32_t key(int group_size) const {
    return rank_key(group_size > 1 ? first + second : first, true);
  }
};

}  // namespace oploom::kernels::moe_gate
