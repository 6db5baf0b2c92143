// Takes tokens a tile at a time, so that scores are still in cache when they are ranked.
#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>

#include "kernels/common/convert.h"
#include "kernels/common/select.h"
#include "kernels/moe_gate/scores.h"
#include "kernels/moe_gate/weight.h"
#include "oploom/kernels/moe_gate.h"

namespace oploom::kernels::moe_gate {
namespace {

struct Gate {
  const std::byte* logits;
  DType dtype;
  const float* bias;
  int64_t tokens;
  int64_t count;  // Of experts.
  int64_t k;
  int64_t groups;
  int64_t top_groups;
  bool softmax;
  Weighting weighting;
  float* weights;
  int64_t* experts;
  float* scores;

  int64_t group_size() const { return count / groups; }
  bool grouped() const { return top_groups < groups; }
};

// The selections for a tile of tokens.
struct Selections {
  Selections(const Gate& gate, int64_t tokens)
      : in_groups(Selection::of_rows(DType::kFloat32, tokens * gate.groups, gate.group_size(),
                                     std::min<int64_t>(gate.group_size(), 2))),
        groups(Selection::of_rows(DType::kFloat32, tokens, gate.groups, gate.top_groups)),
        experts(Selection::of_rows(DType::kFloat32, tokens, gate.top_groups * gate.group_size(),
                                   gate.k)) {}

  Selection in_groups;
  Selection groups;
  Selection experts;  // Among those of the chosen groups.
};

// One thread's scratch memory.
struct Tile {
  Tile(const Context& context, const Gate& gate, int64_t tokens) {
    const Selections selections(gate, tokens);
    int64_t bytes = scratch_bytes(selections.experts);
    if (gate.bias != nullptr || gate.grouped())
      biased = context.scratch<float>(tokens * gate.count);
    if (gate.grouped()) {
      bytes =
          std::max({bytes, scratch_bytes(selections.in_groups), scratch_bytes(selections.groups)});
      best = context.scratch<float>(2 * tokens * gate.groups);
      places = context.scratch<int64_t>(2 * tokens * gate.groups);
      group_scores = context.scratch<float>(tokens * gate.groups);
    }
    selecting = context.scratch<std::byte>(bytes);
  }

  float* biased = nullptr;
  float* best = nullptr;
  int64_t* places = nullptr;
  float* group_scores = nullptr;
  std::byte* selecting;
};

// Packs the biased scores of each token's best groups into `tile.biased`, in the order of the
// groups so that ties still go to the lower expert, and lists those groups in `tile.places`.
void keep_best_groups(const Gate& gate, const Selections& selections, const float* biased,
                      const Tile& tile) {
  const int64_t size = gate.group_size();
  select(selections.in_groups, biased, tile.best, tile.places, tile.selecting);
  for (int64_t i = 0; i < selections.in_groups.lines; ++i) {
    tile.group_scores[i] = size > 1 ? tile.best[2 * i] + tile.best[2 * i + 1] : tile.best[i];
  }
  select(selections.groups, tile.group_scores, tile.best, tile.places, tile.selecting);

  float* chosen = tile.group_scores;  // No longer needed, so it can hold flags.
  for (int64_t token = 0; token < selections.groups.lines; ++token) {
    int64_t* groups = tile.places + token * gate.top_groups;
    std::fill_n(chosen, gate.groups, 0.0F);
    for (int64_t i = 0; i < gate.top_groups; ++i) chosen[groups[i]] = 1;
    // The entry that this may write past the token's own is the next token's, and is put back.
    const int64_t next = groups[gate.top_groups];
    for (int64_t group = 0, i = 0; group < gate.groups; i += chosen[group++] > 0) groups[i] = group;
    groups[gate.top_groups] = next;
    for (int64_t i = 0; i < gate.top_groups; ++i) {
      std::memmove(tile.biased + (token * gate.top_groups + i) * size,
                   biased + token * gate.count + groups[i] * size, size * sizeof(float));
    }
  }
}

// Turns places among the packed groups into experts.
void find_in_groups(const Gate& gate, int64_t tokens, const int64_t* groups, int64_t* experts) {
  const int64_t size = gate.group_size();
  for (int64_t token = 0; token < tokens; ++token, groups += gate.top_groups) {
    for (const int64_t* end = experts + gate.k; experts < end; ++experts)
      *experts = groups[*experts / size] * size + *experts % size;
  }
}

void route_tile(const Gate& gate, int64_t first, int64_t tokens, const Tile& tile) {
  float* scores = gate.scores + first * gate.count;
  float* weights = gate.weights + first * gate.k;
  int64_t* experts = gate.experts + first * gate.k;
  const void* logits = gate.logits + first * gate.count * size_of(gate.dtype);
  if (gate.dtype != DType::kFloat32) {
    convert_run(logits, gate.dtype, scores, DType::kFloat32, tokens * gate.count);
    logits = scores;
  }
  score_tokens(static_cast<const float*>(logits), tokens, gate.count, gate.softmax, scores,
               gate.bias, tile.biased);

  const Selections selections(gate, tokens);
  const float* ranked = gate.bias != nullptr ? tile.biased : scores;
  if (gate.grouped()) keep_best_groups(gate, selections, ranked, tile);
  select(selections.experts, gate.grouped() ? tile.biased : ranked, weights, experts,
         tile.selecting);

  if (gate.grouped()) find_in_groups(gate, tokens, tile.places, experts);
  const int64_t k = gate.k;
  for (int64_t token = 0; ranked != scores && token < tokens; ++token) {
    for (int64_t i = token * k; i < (token + 1) * k; ++i)
      weights[i] = scores[token * gate.count + experts[i]];
  }
  const Weighting weighting = gate.weighting;
  for (int64_t token = 0; token < tokens; ++token, weights += k) {
    const auto total = static_cast<float>(std::accumulate(weights, weights + k, 0.0));
    for (int64_t j = 0; j < k; ++j) weights[j] = weighting(weights[j], total);
  }
}

void route(const Context& context, const Gate& gate) {
  const int64_t tile_tokens =
      std::min(gate.tokens, std::max<int64_t>(4096 / gate.count / kLinesAtOnce, 1) * kLinesAtOnce);
  const int64_t grain = 4096 / (gate.count + 32) + 1;
  const int parts = context.parts(gate.tokens, grain);
  Tile* tiles = context.scratch<Tile>(parts);
  for (int part = 0; part < parts; ++part)
    std::construct_at(tiles + part, context, gate, tile_tokens);
  context.parallel_for(gate.tokens, grain, [&](Range range) {
    for (int64_t first = range.begin; first < range.end; first += tile_tokens) {
      route_tile(gate, first, std::min(tile_tokens, range.end - first), tiles[range.part]);
    }
  });
}

const float* bias_as_floats(const Context& context, const View<const void>& bias) {
  if (!bias.present) return nullptr;
  if (bias.dtype == DType::kFloat32) return static_cast<const float*>(bias.data);
  float* floats = context.scratch<float>(bias.size());
  convert_run(bias.data, bias.dtype, floats, DType::kFloat32, bias.size());
  return floats;
}

}  // namespace

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  if (args.logits.size() == 0) return;
  route(context, {.logits = reinterpret_cast<const std::byte*>(args.logits.data),
                  .dtype = args.logits.dtype,
                  .bias = bias_as_floats(context, args.bias),
                  .tokens = args.logits.size() / args.logits.shape.back(),
                  .count = args.logits.shape.back(),
                  .k = args.k,
                  .groups = args.groups,
                  .top_groups = args.top_groups,
                  .softmax = args.score == Score::kSoftmax,
                  .weighting = {args.renormalize, static_cast<float>(args.scale)},
                  .weights = args.weights.data,
                  .experts = args.experts.data,
                  .scores = args.scores.data});
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::moe_gate
