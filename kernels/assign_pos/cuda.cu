#include "kernels/assign_pos/checks.h"
#include "kernels/common/key_tiles.cuh"
#include "kernels/common/rank_by_key.cuh"
#include "oploom/kernels/assign_pos.h"
#include "oploom/runtime/cuda/fault.cuh"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::assign_pos {
namespace {

// Faults are numbered in the order in which the CPU finds them: the ids, the experts, the length.
constexpr int64_t kLengthFault = INT64_MAX;

void raise(const cu::Fault& fault) {
  const int64_t ids = fault.shape.product();
  if (fault.position == kLengthFault) throw length_too_short(fault.value, fault.bound);
  if (fault.position >= ids) throw count_mismatch(fault.position - ids, fault.value, fault.bound);
  throw index_out_of_range(fault.argument, fault.shape, fault.position, fault.value, fault.bound);
}

struct Placement {
  IndexSpan ids;
  IndexSpan cum_count;
  int64_t* positions;
  int64_t length;
  int64_t* total;  // How many are not padding, if it is wanted.
  cu::FaultSite site;

  __device__ __forceinline__ int64_t start(int64_t expert) const {
    return expert > 0 ? cum_count[expert - 1] : 0;
  }

  __device__ __forceinline__ void check_id(int64_t position) const {
    if (ids[position] >= cum_count.size()) site.report(position, ids[position], cum_count.size());
  }

  // Writes the padding, and returns whether the counts are right. Every block checks them for
  // itself, which is quicker than one more launch.
  template <class StartOf, class CountOf>
  __device__ __forceinline__ bool check_and_pad(const StartOf& start_of,
                                                const CountOf& count_of) const {
    const int64_t experts = cum_count.size();
    const int64_t claimed = start_of(experts);
    bool mismatch = false;
    for (int64_t expert = threadIdx.x; expert < experts && !mismatch; expert += blockDim.x) {
      const auto end = static_cast<int64_t>(static_cast<uint64_t>(start_of(expert)) +
                                            static_cast<uint64_t>(count_of(expert)));
      mismatch = end != start_of(expert + 1);
      if (mismatch) site.report(ids.size() + expert, start_of(expert + 1), end);
    }
    const bool valid = __syncthreads_or(mismatch) == 0 && claimed <= length;
    const int64_t used = valid ? claimed : 0;
    if (cu::thread_index() == 0) {
      if (total != nullptr) *total = used;
      if (claimed > length) site.report(kLengthFault, length, claimed);
    }
#pragma unroll 1
    for (int64_t i = used + cu::thread_index(); i < length; i += cu::thread_count())
      positions[i] = -1;
    return valid;
  }
};

// Sorting a tile first makes its writes neighbours, which pays only if the tiles are many.
template <bool kSorts>
__global__ void __launch_bounds__(cu::KeyTiles::kThreads, 2)
    place_tiles(const __grid_constant__ Placement plan, const cu::KeyTiles tiles) {
  __shared__ int64_t starts[cu::KeyTiles::kMostRange + 1];
  cu::RankedTile tile(tiles, cu::KeyInRange{plan.ids, plan.cum_count.size()}, [&] {
#pragma unroll 1
    for (int expert = threadIdx.x; expert <= plan.cum_count.size(); expert += blockDim.x)
      starts[expert] = plan.start(expert);
  });
  tile.for_each([&](int position, int key, int /*rank*/) {
    if (key < 0 && position < tiles.count) plan.check_id(position);
  });
  if (!plan.check_and_pad([&](int64_t expert) { return starts[expert]; },
                          [&](int64_t expert) { return tile.total(expert); }))
    return;
  if constexpr (kSorts) {
    tile.for_each_sorted(
        [](uint32_t position) { return position; },
        [&](uint32_t slot, uint32_t position) { plan.positions[slot] = position; });
  } else {
    tile.for_each([&](int position, int key, int rank) {
      if (key >= 0) plan.positions[starts[key] + rank] = position;
    });
  }
}

__global__ void __launch_bounds__(cu::kBlockSize, 4)
    place_ranked(const __grid_constant__ Placement plan, const int64_t* ranks,
                 const int64_t* counts) {
  const bool valid = plan.check_and_pad([&](int64_t expert) { return plan.start(expert); },
                                        [&](int64_t expert) { return counts[expert]; });
#pragma unroll 1
  for (int64_t i = cu::thread_index(); i < plan.ids.size(); i += cu::thread_count()) {
    if (valid && ranks[i] >= 0) plan.positions[plan.start(plan.ids[i]) + ranks[i]] = i;
    plan.check_id(i);
  }
}

void place(const Context& context, const Args& args, int64_t* positions, int64_t length,
           int64_t* total = nullptr) {
  const int64_t count = args.ids.size();
  const int64_t experts = args.cum_count.size();
  const Placement plan = {
      args.ids, args.cum_count, positions,
      length,   total,          cu::FaultSite(context, "assign_pos", "ids", args.ids.shape, raise)};
  // The tiles' threads also write the padding, so it must be in proportion.
  constexpr int64_t kPaddingPerItem = 64;
  if (cu::KeyTiles::suit(count, experts) &&
      length / kPaddingPerItem <= count + cu::KeyTiles::kTile) {
    const cu::KeyTiles tiles =
        cu::count_tiles(context, count, experts, cu::KeyInRange{args.ids, experts});
    return cu::launch_early(context, tiles.summed ? place_tiles<true> : place_tiles<false>,
                            tiles.grid(), plan, tiles);
  }
  int64_t* ranks = context.scratch<int64_t>(count + experts);
  cu::rank_by_key(context, args.ids, experts, ranks, ranks + count);

  // With very many experts, fewer blocks keep the repeated checks in proportion to the input.
  constexpr int64_t kChecksPerItem = 64;
  const int64_t items = std::max(count, length) + 1;
  const int64_t blocks = std::min(cu::grid_for(context, items).blocks,
                                  kChecksPerItem * (items + experts) / (experts + 1));
  cu::launch(context, place_ranked, {blocks}, plan, ranks, ranks + count);
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  if (args.eff_num_len) {
    place(context, args, args.positions.allocate({*args.eff_num_len}).data, *args.eff_num_len);
    return;
  }
  constexpr std::string_view kWait = "a call without eff_num_len";
  cu::require_no_capture(context.stream(), kWait);
  int64_t* padded = context.scratch<int64_t>(args.ids.size() + 1);
  place(context, args, padded, args.ids.size(), padded + args.ids.size());
  const int64_t total = cu::read_back(context, padded + args.ids.size(), kWait);
  cu::generate(context, args.positions.allocate({total}).data, total,
               [=] __device__(int64_t i) { return padded[i]; });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::assign_pos
