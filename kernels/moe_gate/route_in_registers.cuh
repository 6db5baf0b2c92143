// A warp a token, for the usual sizes, with the scores in registers.
#pragma once

#include "kernels/common/packs.cuh"
#include "kernels/common/warp_select.cuh"
#include "kernels/moe_gate/gate.cuh"

namespace oploom::kernels::moe_gate {

// A warp's floats in shared memory. The gaps put neighbouring groups in different banks.
template <int kItems, int kWidth>
class SharedScores {
 public:
  __device__ __forceinline__ float operator[](unsigned expert) const {
    return cells_[cell(expert)];
  }

  __device__ __forceinline__ void set(const float (&items)[kItems]) {
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kItems; j += kWidth) {
      cu::store_pack<kWidth>(items + j, cells_ + cell(cu::position_in_lanes<kWidth>(j)));
    }
    __syncwarp();
  }

 private:
  static constexpr unsigned kGap = 4;

  static __device__ __forceinline__ unsigned cell(unsigned expert) {
    return expert + expert / kWarpSize * kGap;
  }

  alignas(cu::kPackBytes) float cells_[kItems * (kWarpSize + kGap)];
};

// Bit g says whether group g is chosen. Each group has a team of lanes.
template <class Scores>
__device__ __forceinline__ unsigned choose_groups(const Gate& gate, const Scores& biased) {
  const int team_bits = __clz(gate.groups - 1) - 27;
  const int team = 1 << team_bits;
  const int group = cu::lane_index() >> team_bits;
  BestTwo best;
  if (group < gate.groups) {
#pragma unroll 4
    for (int i = cu::lane_index() & (team - 1); i < gate.group_size; i += team) {
      best.add({biased[group * gate.group_size + i]});
    }
  }
  for (int distance = 1; distance < team; distance *= 2) {
    best.add({__shfl_xor_sync(cu::kAllLanes, best.first, distance),
              __shfl_xor_sync(cu::kAllLanes, best.second, distance)});
  }
  uint32_t key =
      __shfl_sync(cu::kAllLanes, best.key(gate.group_size), cu::lane_index() << team_bits);
  unsigned chosen = 0;
  for (int rank = 0; rank < gate.top_groups; ++rank) {
    if (cu::lane_index() >= gate.groups || (chosen >> cu::lane_index() & 1) != 0) key = kExcluded;
    const unsigned leaders = __ballot_sync(cu::kAllLanes, key == cu::warp_min(key));
    chosen |= leaders & -leaders;
  }
  return chosen;
}

template <int kItems>
__device__ __forceinline__ void score(const Gate& gate, float (&values)[kItems]) {
  if (!gate.softmax) {
#pragma unroll
    for (float& value : values) value = sigmoid(value);
    return;
  }
  float top = values[0];
#pragma unroll
  for (const float value : values) top = fmaxf(top, value);
  top = cu::warp_reduce(top, [](float a, float b) { return fmaxf(a, b); });
  float total = 0;
#pragma unroll
  for (float& value : values) total += value = expf(value - top);
  const float scale = 1 / cu::warp_sum(total);
#pragma unroll
  for (float& value : values) value *= scale;
}

// There are at most 32 x kItems experts, 32 groups and 32 choices.
template <class T, int kItems, int kWidth>
__global__ void __launch_bounds__(kWarps* kWarpSize)
    route_in_registers(const __grid_constant__ Gate gate, const T* logits) {
  __shared__ SharedScores<kItems, kWidth> all_shared[kWarps];
  __shared__ cu::WarpSelect<uint32_t> selectors[kWarps];
  auto& shared = all_shared[cu::warp_index()];
  const int64_t token = cu::thread_index() / kWarpSize;
  const auto position_of = [](int j) { return cu::position_in_lanes<kWidth>(j); };
  cu::await_earlier_kernels();
  if (token >= gate.tokens) return;

  T items[kItems];
  cu::load_in_lanes<kWidth>(logits + token * gate.count, gate.count, T(-INFINITY), items);
  float biased[kItems] = {};
  if (gate.bias != nullptr) cu::load_in_lanes<kWidth>(gate.bias, gate.count, 0.0F, biased);
  float scores[kItems];
#pragma unroll
  for (int j = 0; j < kItems; ++j) scores[j] = convert<float>(items[j]);
  score(gate, scores);
  cu::store_from_lanes<kWidth>(scores, gate.scores + token * gate.count, gate.count);

  uint32_t keys[kItems];
#pragma unroll
  for (int j = 0; j < kItems; ++j) {
    biased[j] += scores[j];
    keys[j] = position_of(j) < gate.count ? rank_key(biased[j], true) : kExcluded;
  }
  if (gate.top_groups < gate.groups) {
    shared.set(biased);
    const uint64_t chosen = choose_groups(gate, shared);
    // Exact, since the experts are few.
    const unsigned reciprocal = static_cast<unsigned>(__fdividef(0x1p20F, gate.group_size)) + 2;
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      const unsigned group = min(position_of(j) * reciprocal >> 20, unsigned{kWarpSize});
      if ((chosen >> group & 1) == 0) keys[j] = kExcluded;
    }
  }

  shared.set(scores);
  const int expert = selectors[cu::warp_index()](keys, gate.k, position_of);
  const bool has_choice = cu::lane_index() < gate.k;
  const float chosen_score = has_choice ? shared[expert] : 0;
  const float total = cu::warp_sum(chosen_score);
  if (!has_choice) return;
  gate.experts[token * gate.k + cu::lane_index()] = expert;
  gate.weights[token * gate.k + cu::lane_index()] = gate.weighting(chosen_score, total);
}

}  // namespace oploom::kernels::moe_gate
