// The whole GPU sums up the rows' groups, and then a block draws from each row.
#include <bit>
#include <cmath>

#include "kernels/sample/draw.cuh"
#include "oploom/kernels/sample.h"
#include "oploom/runtime/cuda/fault.cuh"

namespace oploom::kernels::sample {
namespace {

using List = cu::Shortlist<uint32_t>;

constexpr int kMostThreads = 1024;

// The best group, by the standing of its first token.
template <class T>
__device__ __forceinline__ uint64_t best_group(const Row<T>& row) {
  __shared__ uint64_t of_warps[kWarpSize];
  uint64_t best = ~uint64_t{0};
  for (uint32_t i = threadIdx.x; i < row.group_count; i += blockDim.x) {
    best = std::min(best, Order{0}.of(key_of(row.groups[i].top), i));
  }
  return cu::block_min(best, of_warps);
}

// The logarithm of the unfiltered tokens' weights, for the first warp.
template <class T>
__device__ __forceinline__ float log_total(const Row<T>& row, uint32_t best, float top) {
  __shared__ double of_warps[kWarpSize];
  double rest = 0;
  for (uint32_t i = threadIdx.x; i < row.group_count; i += blockDim.x) {
    const Group group = row.groups[i];
    rest += (double{group.rest} + (i != best)) * expf(below(group.top, top));
  }
  rest = cu::sums_of_warps(rest, of_warps);
  return cu::warp_index() == 0 ? log1pf(static_cast<float>(cu::warp_sum(rest))) : 0;
}

template <class T>
__device__ __forceinline__ Token best_token(const Row<T>& row, uint32_t group, float top) {
  const typename Row<T>::Share share = row.share_of(group);
  uint32_t id = UINT32_MAX;
#pragma unroll
  for (int j = kLaneTokens - 1; j >= 0; --j) id = share[j].logit == top ? share[j].id : id;
  return {top, cu::warp_min(id)};
}

// A source for a shortlist. A group stands as its last token would with the group's best logit.
template <class T>
struct Tokens {
  const Row<T>& row;
  Order order;

  __device__ __forceinline__ uint64_t of_group(uint32_t index) const {
    return Order{order.spare_bits + kGroupBits}.of(key_of(row.groups[index].top), index);
  }

  template <class Use>
  __device__ __forceinline__ void operator()(uint64_t bound, const Use& use) const {
    const float least = logit_of(Order::key(bound));
    for (uint32_t first = cu::warp_index() * kWarpSize; first < row.group_count;
         first += blockDim.x) {
      const uint32_t index = first + cu::lane_index();
      const bool chosen = index < row.group_count &&
                          order.of(key_of(row.groups[index].top), index * kGroupSize) <= bound;
      row.for_each_share(first, __ballot_sync(cu::kAllLanes, chosen), [&](const auto& share) {
#pragma unroll
        for (int j = 0; j < kLaneTokens; ++j) {
          const Token token = share[j];
          if (token.logit >= least && token.id < row.size)
            use(order.of(key_of(token.logit), token.id));
        }
      });
    }
  }
};

// A window that holds the top k. The k-th best group bounds it, if there are that many.
template <class T>
__device__ __forceinline__ List::Window window_of(const Tokens<T>& tokens, List& list, float top,
                                                  int k) {
  List::Window window = {Order::first_with(key_of(top)), Order::last_with(key_of(-INFINITY))};
  if (tokens.row.group_count <= k) return window;
  const auto groups = [&](uint64_t, const auto& use) {
    for (uint32_t i = threadIdx.x; i < tokens.row.group_count; i += blockDim.x)
      use(tokens.of_group(i));
  };
  window.high = list.bound(groups, window, k, List::with_slack(k));
  return window;
}

// The first warp draws. The list holds exactly the top k.
__device__ __forceinline__ Token draw_from_list(List& list, Order order,
                                                const RowSettings& settings, const Scale& scale) {
  for (int i = threadIdx.x; i < list.size(); i += blockDim.x) {
    list[i] = list[i] << 32 | list[i] >> 32;
  }
  __syncthreads();
  list.sort({0, ~uint64_t{0}});
  if (cu::warp_index() != 0) return {};
  const auto token_at = [&](int i) {
    return Token{logit_of(static_cast<uint32_t>(list[i])), order.position(list[i] >> 32)};
  };
  return draw(FewTokens(list.size(), token_at), settings, scale);
}

// For the first warp.
template <class T>
__device__ __forceinline__ Token choose(const Row<T>& row, Order order, const RowSettings& settings,
                                        uint32_t best, float top) {
  __shared__ List::Shared shared;
  __shared__ double masses[kWarpSize];
  if (settings.top_k == 1) return best_token(row, best, top);
  Scale scale = {top, settings.sharpness, kNoLimit};
  if (settings.top_k < row.size) {
    const auto k = static_cast<int>(settings.top_k);
    const Tokens<T> tokens = {row, order};
    List list(shared);
    List::Window window = window_of(tokens, list, top, k);
    if (k <= List::capacity()) {
      list.collect(tokens, window, k, k);
      return draw_from_list(list, order, settings, scale);
    }
    const uint64_t bound = list.bound(tokens, window, k, k);
    const uint64_t ids = (uint64_t{static_cast<uint32_t>(bound)} + 1) >> order.spare_bits;
    scale.limit = {logit_of(Order::key(bound)), static_cast<uint32_t>(ids)};
  }
  return draw(WholeRow<T>(row, masses), settings, scale);
}

template <class T>
struct Draws {
  Row<T> first_row;
  Order order;
  Settings settings;
  cu::FaultSite bad_setting;
  int64_t* ids;
  float* logprobs;
};

template <class T>
__global__ void __launch_bounds__(kMostThreads, 1)
    draw_kernel(const __grid_constant__ Draws<T> plan) {
  const int64_t index = blockIdx.x;
  const auto finish = [&](int64_t id, float logprob) {
    if (threadIdx.x != 0) return;
    plan.ids[index] = id;
    plan.logprobs[index] = logprob;
  };
  Row<T> row = plan.first_row;
  row.logits += index * row.size;
  row.groups += index * row.group_count;
  __shared__ RowSettings settings;
  __shared__ Mistake mistake;
  cu::await_earlier_kernels();
  if (threadIdx.x == 0) {
    mistake = plan.settings.mistake_in(index);
    settings = plan.settings[index];
  }
  const uint64_t best = best_group(row);  // Its barrier also shares the settings.
  if (mistake.parameter != Parameter::kNone) {
    if (threadIdx.x == 0) {
      plan.bad_setting.report(index, bit_cast<int64_t>(mistake.value),
                              static_cast<int64_t>(mistake.parameter));
    }
    return finish(-1, NAN);
  }
  if (Order::key(best) < key_of(INFINITY) || Order::key(best) >= key_of(-INFINITY)) {
    return finish(-1, NAN);
  }
  const float top = logit_of(Order::key(best));
  const float normaliser = log_total(row, static_cast<uint32_t>(best), top);
  const Token token = choose(row, plan.order, settings, static_cast<uint32_t>(best), top);
  finish(token.id, below(token.logit, top) - normaliser);
}

[[noreturn]] void raise_mistake(const cu::Fault& fault) {
  throw error_of({static_cast<Parameter>(fault.bound), bit_cast<double>(fault.value)},
                 fault.position);
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  const int64_t size = args.logits.shape[1];
  if (size > INT32_MAX) {
    throw ValueError(
        concat("a GPU takes fewer than 2^31 tokens a row, but logits.shape[1] = ", size));
  }
  const int64_t rows = args.ids.size();
  const Settings settings(args);
  const cu::GroupTeams teams(rows, size, kGroupBits);
  const auto group_count = static_cast<uint32_t>(ceil_div(size, kGroupSize));
  Group* groups = context.scratch<Group>(rows * group_count);
  cu::launch_early(context, summarise<T>, teams.grid(), teams, args.logits.data,
                   static_cast<uint32_t>(size), settings, groups);
  // At least two warps, so that cutting a span into their parts makes it smaller.
  const int threads = std::clamp<int>(std::bit_ceil(2 * group_count), 2 * kWarpSize, kMostThreads);
  cu::launch_early(context, draw_kernel<T>, {rows, threads, threads * List::kBytesPerThread},
                   {{args.logits.data, static_cast<uint32_t>(size), groups, group_count},
                    Order::for_length(std::max<int64_t>(size, kGroupSize)),
                    settings,
                    cu::FaultSite(context, "sample", "logits", args.ids.shape, raise_mistake),
                    args.ids.data,
                    args.logprobs.data});
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::sample
