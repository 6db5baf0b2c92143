// One pass over all the logits, which sums up each group of neighbouring tokens. A draw then reads
// only the groups that can matter.
#pragma once

#include <cmath>

#include "kernels/common/group_teams.cuh"
#include "kernels/sample/settings.h"

namespace oploom::kernels::sample {

inline constexpr int kGroupBits = 7;
inline constexpr uint32_t kGroupSize = 1 << kGroupBits;

// `logit - top`, but 0 where both are the same infinity.
__device__ __forceinline__ float below(float logit, float top) {
  return logit == top ? 0 : logit - top;
}

// The weight in a draw, where a token at `top` has 1.
__device__ __forceinline__ float weight_of(float logit, float top, float sharpness) {
  return __expf(below(logit, top) * sharpness);
}

// Weights are relative to the group's best token.
struct Group {
  float top;  // NaN if any logit is.
  float
      rest;  // Unsharpened. Leaving out the best token's 1 keeps a log-probability near 0 accurate.
  float mass;  // Of all its tokens, sharpened. Only for rows with no top-k.
};

template <class T>
__global__ void __launch_bounds__(cu::kBlockSize)
    summarise(const cu::GroupTeams teams, const T* logits, uint32_t size,
              const __grid_constant__ Settings settings, Group* groups) {
  constexpr int kItems = cu::GroupTeams::kItems;
  const auto add = [](auto a, auto b) { return a + b; };
  const cu::GroupTeams::Place place = teams.place();
  cu::await_earlier_kernels();
  T items[kItems];
  teams.load(logits + place.row * size, place.group, items, [](const T*) { return T(-INFINITY); });
  const float sharpness = settings.sharpness(place.row);

  float values[kItems];
  float top = -INFINITY;
#pragma unroll
  for (int j = 0; j < kItems; ++j) top = cu::max_or_nan(top, values[j] = convert<float>(items[j]));
  top = teams.reduce(top, [](float a, float b) { return cu::max_or_nan(a, b); });

  float rest = 0;
  int ties = 0;
#pragma unroll
  for (const float value : values) {
    const float weight = expf(value - top);
    if (value == top) {
      ++ties;
    } else {
      rest += weight;
    }
  }
  rest = teams.reduce(rest, add) + static_cast<float>(teams.reduce(ties, add) - 1);

  float mass = rest + 1;
  if (const bool sharpened = sharpness != 1 && settings.top_k(place.row) == size;
      __any_sync(cu::kAllLanes, sharpened)) {
    float own = 0;
#pragma unroll
    for (const float value : values) own += weight_of(value, top, sharpness);
    own = teams.reduce(own, add);
    if (sharpened) mass = own;
  }
  if (teams.leads()) groups[place.row * teams.groups_in_row() + place.group] = {top, rest, mass};
}

}  // namespace oploom::kernels::sample
