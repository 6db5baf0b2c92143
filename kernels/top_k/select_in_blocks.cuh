// A block a row. A long row is first summarised by the whole GPU, as the best key of each group of
// neighbours, and a long summary likewise. The best k lie in the best k groups, so the block chooses
// among the shortest summary and works down, reading only the groups that it has chosen.
#pragma once

#include <bit>

#include "kernels/common/group_teams.cuh"
#include "kernels/common/shortlist.cuh"
#include "kernels/top_k/selection.cuh"

namespace oploom::kernels::top_k {

template <class Half>
inline constexpr int kMostThreads = 4096 / sizeof(Half);

template <class Half>
inline constexpr int kMostK = kMostThreads<Half> * cu::Shortlist<Half>::kPerThread;

// The rows themselves, or a summary of them.
template <class U>
struct Level {
  const U* data;
  cu::RankKeys<U> keys;
  int64_t length;
  int64_t stride;
};

template <class U, class Half>
struct Descent {
  static constexpr int kMostLevels = 6;

  Selection<U> selection;
  cu::Standings<Half> standings;
  int group_bits;
  int top;
  Level<U> levels[kMostLevels];
};

template <class U>
__global__ void __launch_bounds__(cu::kBlockSize)
    summarise(const cu::GroupTeams teams, const Level<U> level, U* summary, int64_t stride) {
  using Key = typename cu::RankKeys<U>::Key;
  const cu::GroupTeams::Place place = teams.place();
  cu::await_earlier_kernels();
  U items[cu::GroupTeams::kItems];
  teams.load(level.data + place.row * level.stride, place.group, items,
             [](const U* first) { return *first; });
  const Key best = teams.reduce(level.keys.best(items), [](Key a, Key b) { return a < b ? a : b; });
  if (teams.leads()) summary[place.row * stride + place.group] = static_cast<U>(best);
}

// A source for a shortlist: all of one row's level, or the members of some of its groups.
template <class U, class Half>
struct Candidates {
  using Order = cu::Standings<Half>;
  using Key = typename cu::RankKeys<U>::Key;
  static constexpr int kWidth = 8;
  using Pack = cu::ElementPack<U, kWidth>;

  const U* data;
  cu::RankKeys<U> keys;
  Half length;
  Order standings;
  const Half* groups;  // Null for all.
  int group_bits;
  Half count;  // With the places past the end, in a last group.

  // Calls `use(position, keys)` for each pack. Items past the end repeat the row's last.
  template <class Use>
  __device__ __forceinline__ void for_each_pack(const Use& use) const {
    const Half step = blockDim.x * kWidth;
    Half i = threadIdx.x * kWidth;
    if (i >= count) return;
    Pack next = load(position_of(i));
#pragma unroll 1
    for (; i < count; i += step) {
      const Pack pack = next;
      if (i + step < count) next = load(position_of(i + step));
      Key all[kWidth];
      keys.all(pack.items, all);
      use(position_of(i), all);
    }
  }

  template <class Use>
  __device__ __forceinline__ void operator()(typename Order::Standing bound, const Use& use) const {
    for_each_pack([&](Half position, const Key(&all)[kWidth]) {
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        if (all[j] <= Order::key(bound) && position + j < length)
          use(standings.of(all[j], position + j));
      }
    });
  }

 private:
  __device__ __forceinline__ Half position_of(Half i) const {
    if (groups == nullptr) return i;
    return (groups[i >> group_bits] << group_bits) + (i & ((1U << group_bits) - 1));
  }

  __device__ __forceinline__ Pack load(Half position) const {
    if (position + kWidth <= length && cu::in_whole_packs<kWidth>(data, 0)) {
      return cu::load_pack<kWidth>(data + position);
    }
    Pack pack;
#pragma unroll
    for (int j = 0; j < kWidth; ++j) pack.items[j] = data[std::min<Half>(position + j, length - 1)];
    return pack;
  }
};

// A window with at least `k` of a whole level's items. If the threads are many, the k-th of their
// best packs bounds it, and the other items need no histogram.
template <class U, class Half>
__device__ __forceinline__ auto first_window(const Candidates<U, Half>& all,
                                             cu::Shortlist<Half>& list, int k, int most) {
  using Order = cu::Standings<Half>;
  using Standing = typename Order::Standing;
  constexpr int kWidth = Candidates<U, Half>::kWidth;
  __shared__ Half lows[cu::kWarpSize];
  __shared__ Half highs[cu::kWarpSize];
  const bool by_threads = 2 * k <= blockDim.x && 2 * k * kWidth <= all.length;

  Half low = ~Half{0};
  Half high = 0;
  Half best_pack = threadIdx.x * kWidth;
  all.for_each_pack([&](Half position, const auto& keys) {
    Half best = low;
#pragma unroll
    for (const Half key : keys) {
      best = std::min(best, key);
      high = std::max(high, key);
    }
    if (best < low) best_pack = position;
    low = best;
  });
  const bool has_items = threadIdx.x * kWidth < all.length;
  if (by_threads && has_items) high = low;
  if (all.length < k) high = ~Half{0};  // A summary so short bounds nothing.
  const Standing own = all.standings.of(low, std::min<Half>(best_pack + kWidth, all.length) - 1);
  typename cu::Shortlist<Half>::Window window = {Order::first_with(cu::block_min(low, lows)),
                                                 Order::last_with(~cu::block_min(~high, highs))};
  if (by_threads) {
    const auto best_packs = [&](Standing, const auto& use) {
      if (has_items) use(own);
    };
    window.high = list.bound(best_packs, window, k, k + k / 16);
  } else if (all.length > most) {
    window.high = list.bound(all, window, k, most);
  }
  return window;
}

template <class U, class Half>
__global__ void __launch_bounds__(kMostThreads<Half>)
    descend(const __grid_constant__ Descent<U, Half> plan) {
  using List = cu::Shortlist<Half>;
  __shared__ typename List::Shared shared;
  List list(shared);
  auto* groups = cu::dynamic_shared<Half>() + blockDim.x * List::kBytesPerThread / sizeof(Half);
  const int64_t row = blockIdx.x;
  const auto k = static_cast<int>(plan.selection.k);
  const int most = std::min(List::with_slack(k), List::capacity());
  const auto candidates_in = [&](int depth) -> Candidates<U, Half> {
    const Level<U>& level = plan.levels[depth];
    const auto length = static_cast<Half>(level.length);
    return {level.data + row * level.stride,
            level.keys,
            length,
            {plan.standings.spare_bits + depth * plan.group_bits},
            depth == plan.top ? nullptr : groups,
            plan.group_bits,
            depth == plan.top ? length : static_cast<Half>(list.size()) << plan.group_bits};
  };

  cu::await_earlier_kernels();
  typename List::Window window = first_window(candidates_in(plan.top), list, k, most);
#pragma unroll 1
  for (int depth = plan.top;; --depth) {
    const Candidates<U, Half> candidates = candidates_in(depth);
    list.collect(candidates, window, k, most);
    if (depth == 0) break;
    for (int i = threadIdx.x; i < list.size(); i += blockDim.x) {
      groups[i] = candidates.standings.position(list[i]);
    }
  }
  list.sort(window);
  for (int slot = threadIdx.x; slot < k; slot += blockDim.x) {
    plan.selection.keep(row, plan.standings.position(list[slot]), slot);
  }
}

// Reading a summary and reading k groups should cost about the same, and neither too much.
inline int group_bits_for(int64_t length, int64_t k) {
  constexpr int64_t kMostMembers = 32768;
  const int balanced = std::bit_width(static_cast<uint64_t>(length / k)) / 2;
  const int affordable = std::bit_width(static_cast<uint64_t>(kMostMembers / k)) - 1;
  return std::clamp(std::min(balanced, affordable), cu::GroupTeams::kItemBits,
                    cu::GroupTeams::kMostGroupBits);
}

// `k` is at most kMostK<Half>, and Half holds twice the length.
template <class Half, class U>
void select_in_blocks(const Context& context, const Selection<U>& selection) {
  using Plan = Descent<U, Half>;
  constexpr int64_t kShortLevel = 8192;
  const int64_t rows = selection.rows;
  const int64_t k = selection.k;
  const int64_t longest_top = std::max(kShortLevel, 2 * k * cu::GroupTeams::kItems);
  Plan plan = {selection, cu::Standings<Half>::for_length(selection.length),
               group_bits_for(selection.length, k)};
  plan.levels[0] = {selection.x, selection.keys, selection.length, selection.length};
  while (plan.levels[plan.top].length > longest_top && plan.top + 1 < Plan::kMostLevels) {
    const Level<U>& below = plan.levels[plan.top];
    const cu::GroupTeams teams(rows, below.length, plan.group_bits);
    const int64_t stride = round_up(teams.groups_in_row(), cu::kPackBytes);
    U* summary = context.scratch<U>(rows * stride);
    cu::launch_early(context, summarise<U>, teams.grid(), teams, below, summary, stride);
    plan.levels[++plan.top] = {summary, cu::RankKeys<U>::unchanged(), teams.groups_in_row(),
                               stride};
  }

  // Few rows want the shortest wait, and many want small blocks.
  const int64_t reads_per_thread = rows <= 2 * cu::multiprocessors(context) ? 8 : 32;
  const int64_t reads =
      std::max(plan.levels[plan.top].length, plan.top > 0 ? k << plan.group_bits : 0);
  const auto threads = static_cast<int>(std::clamp<uint64_t>(
      std::bit_ceil<uint64_t>(std::max(reads / reads_per_thread, ceil_div(k, 2))), cu::kWarpSize,
      kMostThreads<Half>));
  const size_t bytes_per_thread =
      cu::Shortlist<Half>::kBytesPerThread +
      (plan.top > 0 ? cu::Shortlist<Half>::kPerThread * sizeof(Half) : 0);
  cu::launch_early(context, descend<U, Half>, {rows, threads, threads * bytes_per_thread}, plan);
}

}  // namespace oploom::kernels::top_k
