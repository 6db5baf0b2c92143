// A warp a token. Beyond the sizes that fit in registers, its biased scores stay in shared memory,
// or in scratch if there are very many.
#include "kernels/common/convert.h"
#include "kernels/moe_gate/route_in_registers.cuh"
#include "oploom/kernels/moe_gate.h"

namespace oploom::kernels::moe_gate {
namespace {

constexpr int kSharedWords = 1088;  // A warp's: one for each expert and each group.

// Lower for what ranks first, and never equal for two positions.
__device__ __forceinline__ uint64_t standing(const uint32_t* keys, int position) {
  return uint64_t{keys[position]} << 32 | static_cast<uint32_t>(position);
}

// Calls `emit(rank, standing)` in every lane for the `k` best keys. A lane reads only the keys at
// its own index and every 32nd after it.
template <class Emit>
__device__ __forceinline__ void for_best(const uint32_t* keys, int count, int k, const Emit& emit) {
  const auto own_best_from = [&](uint64_t floor) {
    uint64_t best = ~uint64_t{0};
    for (int i = cu::lane_index(); i < count; i += kWarpSize) {
      const uint64_t other = standing(keys, i);
      if (other >= floor && other < best) best = other;
    }
    return best;
  };
  uint64_t own = own_best_from(0);
  for (int rank = 0; rank < k; ++rank) {
    const uint64_t best = cu::warp_min(own);
    emit(rank, best);
    if (own == best) own = own_best_from(best + 1);
  }
}

// Writes the scores, and the bits of the biased scores to `words`.
template <class T>
__device__ __forceinline__ void score_token(const Gate& gate, const T* logits, float* scores,
                                            uint32_t* words) {
  float top = -INFINITY;
#pragma unroll 8
  for (int e = cu::lane_index(); e < gate.count; e += kWarpSize) {
    const float logit = convert<float>(logits[e]);
    words[e] = bit_cast<uint32_t>(logit);
    top = fmaxf(top, logit);
  }
  float total = 0;
  if (gate.softmax) {
    top = cu::warp_reduce(top, [](float a, float b) { return fmaxf(a, b); });
    for (int e = cu::lane_index(); e < gate.count; e += kWarpSize) {
      const float weight = expf(bit_cast<float>(words[e]) - top);
      words[e] = bit_cast<uint32_t>(weight);
      total += weight;
    }
    total = cu::warp_sum(total);
  }
  for (int e = cu::lane_index(); e < gate.count; e += kWarpSize) {
    const float value = bit_cast<float>(words[e]);
    const float score = gate.softmax ? value / total : sigmoid(value);
    scores[e] = score;
    words[e] = bit_cast<uint32_t>(gate.bias != nullptr ? score + gate.bias[e] : score);
  }
}

// Ranks the groups into `keys`, and returns the standing of the last one chosen.
__device__ __forceinline__ uint64_t rank_groups(const Gate& gate, const uint32_t* biased,
                                                uint32_t* keys) {
  const int size = gate.group_size;
  for (int group = cu::lane_index(); group < gate.groups; group += kWarpSize) {
    BestTwo best;
    // Lanes start at different experts, and so in different banks.
    for (int i = 0, e = group % size; i < size; ++i, e = e + 1 < size ? e + 1 : 0) {
      best.add({bit_cast<float>(biased[group * size + e])});
    }
    keys[group] = best.key(size);
  }
  uint64_t last = 0;
  for_best(keys, gate.groups, gate.top_groups, [&](int, uint64_t best) { last = best; });
  return last;
}

template <class T>
__device__ __forceinline__ void route_token(const Gate& gate, const T* logits, int64_t token,
                                            uint32_t* words) {
  float* scores = gate.scores + token * gate.count;
  int64_t* experts = gate.experts + token * gate.k;
  score_token(gate, logits + token * gate.count, scores, words);
  __syncwarp();

  const bool grouped = gate.top_groups < gate.groups;
  uint32_t* group_keys = words + gate.count;
  const uint64_t last_group = grouped ? rank_groups(gate, words, group_keys) : 0;
  __syncwarp();
  for (int e = cu::lane_index(); e < gate.count; e += kWarpSize) {
    const bool eligible = !grouped || standing(group_keys, e / gate.group_size) <= last_group;
    words[e] = eligible ? rank_key(bit_cast<float>(words[e]), true) : kExcluded;
  }
  for_best(words, gate.count, gate.k, [&](int rank, uint64_t best) {
    if (rank % kWarpSize == cu::lane_index()) experts[rank] = static_cast<uint32_t>(best);
  });

  float total = 0;
  for (int j = cu::lane_index(); j < gate.k; j += kWarpSize) total += scores[experts[j]];
  total = cu::warp_sum(total);
  for (int j = cu::lane_index(); j < gate.k; j += kWarpSize) {
    gate.weights[token * gate.k + j] = gate.weighting(scores[experts[j]], total);
  }
  __syncwarp();
}

template <class T, bool kShared>
__global__ void __launch_bounds__(kWarps* kWarpSize, 8)
    gate_kernel(const __grid_constant__ Gate gate, const T* logits, uint32_t* scratch) {
  __shared__ uint32_t shared[kWarps][kShared ? kSharedWords : 1];
  const int64_t warp = cu::thread_index() / kWarpSize;
  uint32_t* words =
      kShared ? shared[cu::warp_index()] : scratch + warp * (gate.count + gate.groups);
  for (int64_t token = warp; token < gate.tokens; token += cu::thread_count() / kWarpSize) {
    route_token(gate, logits, token, words);
  }
}

const float* float32_bias(const Context& context, const View<const void>& bias) {
  if (!bias.present) return nullptr;
  if (bias.dtype == DType::kFloat32) return static_cast<const float*>(bias.data);
  float* converted = context.scratch<float>(bias.size());
  convert_on_gpu(context, bias, {converted, DType::kFloat32, bias.shape, bias.strides});
  return converted;
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  if (args.logits.size() == 0) return;
  const int64_t count = args.logits.shape.back();
  if (count >= int64_t{1} << 30) {
    throw ValueError(concat("a GPU takes fewer than 2^30 experts, but logits.shape[-1] = ", count));
  }
  const Gate gate{.bias = float32_bias(context, args.bias),
                  .tokens = args.logits.size() / count,
                  .count = static_cast<int>(count),
                  .k = static_cast<int>(args.k),
                  .groups = static_cast<int>(args.groups),
                  .top_groups = static_cast<int>(args.top_groups),
                  .group_size = static_cast<int>(count / args.groups),
                  .softmax = args.score == Score::kSoftmax,
                  .weighting = {args.renormalize, static_cast<float>(args.scale)},
                  .weights = args.weights.data,
                  .experts = args.experts.data,
                  .scores = args.scores.data};
  if (count <= 512 && args.k <= kWarpSize && args.groups <= kWarpSize) {
    return cu::launch_early(context,
                            count <= 64    ? route_in_registers<T, 2, 1>
                            : count <= 256 ? route_in_registers<T, 8, 4>
                                           : route_in_registers<T, 16, 4>,
                            {ceil_div(gate.tokens, kWarps), kWarps * kWarpSize}, gate,
                            args.logits.data);
  }
  const int64_t words = count + args.groups;
  const int64_t blocks =
      std::min<int64_t>(ceil_div(gate.tokens, kWarps), 16 * cu::multiprocessors(context));
  const cu::Grid grid{blocks, kWarps * kWarpSize};
  if (words <= kSharedWords) {
    cu::launch(context, gate_kernel<T, true>, grid, gate, args.logits.data, nullptr);
  } else {
    uint32_t* scratch = context.scratch<uint32_t>(std::min(gate.tokens, blocks * kWarps) * words);
    cu::launch(context, gate_kernel<T, false>, grid, gate, args.logits.data, scratch);
  }
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::moe_gate
