#include "kernels/common/key_tiles.cuh"

namespace oploom::cu {
namespace {

constexpr int kPairsInBlock = 4;  // One sector of each row.
constexpr int kRuns = 128;        // Of tiles, a thread each.
constexpr int kRunsInWarp = kWarpSize / kPairsInBlock;

// A pair's counts stay below 2^32, so they are added as one word.
__global__ void __launch_bounds__(kPairsInBlock* kRuns) sum_tiles_kernel(const KeyTiles tiles) {
  __shared__ uint64_t of_warps[kRuns / kRunsInWarp][kPairsInBlock];
  const int own_pair = threadIdx.x % kPairsInBlock;
  const int pair = blockIdx.x * kPairsInBlock + own_pair;
  const int run = threadIdx.x / kPairsInBlock;
  const int length = pair < tiles.pairs ? (tiles.tiles + kRuns - 1) / kRuns : 0;
  const int first = run * length;
  const int last = std::min(first + length, tiles.tiles);
  const auto cell = [&](int tile) -> uint64_t& {
    return reinterpret_cast<uint64_t*>(tiles.table)[int64_t{tile} * tiles.pairs + pair];
  };
  const auto load = [&](int tile) { return cell(tile); };
  release_next_kernel();
  await_earlier_kernels();

  uint64_t own = 0;
  for_each_loaded<kLoadsInFlight>(first, last, 1, load, [&](int, uint64_t count) { own += count; });
  uint64_t sum = own;
#pragma unroll
  for (int distance = kPairsInBlock; distance < kWarpSize; distance *= 2) {
    const uint64_t earlier = __shfl_up_sync(kAllLanes, sum, distance);
    if (lane_index() >= distance) sum += earlier;
  }
  if (run % kRunsInWarp == kRunsInWarp - 1) of_warps[warp_index()][own_pair] = sum;
  __syncthreads();
  for (int warp = 0; warp < warp_index(); ++warp) sum += of_warps[warp][own_pair];
  if (run == kRuns - 1 && length > 0) cell(tiles.tiles) = sum;
  sum -= own;
  for_each_loaded<kLoadsInFlight>(first, last, 1, load, [&](int tile, uint64_t count) {
    cell(tile) = sum;
    sum += count;
  });
}

}  // namespace

void sum_many_tiles(const Context& context, KeyTiles& tiles) {
  tiles.summed = tiles.tiles > KeyTiles::kFewTiles;
  if (!tiles.summed) return;
  launch_early(context, sum_tiles_kernel,
               {std::max<int64_t>(ceil_div(tiles.pairs, kPairsInBlock), 1), kPairsInBlock * kRuns},
               tiles);
}

}  // namespace oploom::cu
