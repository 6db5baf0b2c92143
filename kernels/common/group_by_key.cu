#include <thrust/iterator/counting_iterator.h>

#include <bit>
#include <cub/device/device_select.cuh>

#include "kernels/common/collectives.cuh"
#include "kernels/common/group_by_key.cuh"

namespace oploom::cu {
namespace {

using kernels::IndexSpan;

// The end counts as a key that is left out, so that exactly one boundary follows the last group.
struct IsBoundary {
  IndexSpan sorted_keys;
  int64_t range;

  __device__ bool operator()(int64_t i) const {
    return i == 0 || sorted_keys[i - 1] != (i < sorted_keys.size() ? sorted_keys[i] : range);
  }
};

constexpr int kTileItems = 4;
constexpr int kTile = kBlockSize * kTileItems;
constexpr int64_t kMostTiles = 16 * kBlockSize;  // Each adds up the counts of those before it.

struct Boundaries {
  IsBoundary is_boundary;
  int* tile_counts;
  int64_t* offsets;
  int64_t* offset_count;
  int64_t* piece_segments;

  __device__ __forceinline__ int64_t first() const { return thread_index() * kTileItems; }

  // A bit for each of this thread's entries.
  __device__ __forceinline__ unsigned own() const {
    unsigned bits = 0;
#pragma unroll
    for (int j = 0; j < kTileItems; ++j) {
      bits |= (first() + j <= is_boundary.sorted_keys.size() && is_boundary(first() + j)) << j;
    }
    return bits;
  }
};

__global__ void __launch_bounds__(kBlockSize) count_boundaries(const Boundaries plan) {
  __shared__ int warp_totals[kBlockSize / kWarpSize];
  release_next_kernel();
  await_earlier_kernels();
  const int own = __popc(plan.own());
  const int before = block_exclusive_sum(own, warp_totals);
  if (threadIdx.x == kBlockSize - 1) plan.tile_counts[blockIdx.x] = before + own;
}

__global__ void __launch_bounds__(kBlockSize) list_boundaries(const Boundaries plan) {
  __shared__ int warp_totals[2][kBlockSize / kWarpSize];
  __shared__ int before_tile;
  release_next_kernel();
  await_earlier_kernels();
  const unsigned own = plan.own();
  int earlier = 0;
  for (unsigned tile = threadIdx.x; tile < blockIdx.x; tile += kBlockSize)
    earlier += plan.tile_counts[tile];
  earlier += block_exclusive_sum(earlier, warp_totals[0]);
  if (threadIdx.x == kBlockSize - 1) before_tile = earlier;
  int slot = block_exclusive_sum(__popc(own), warp_totals[1]);
  slot += before_tile;
  const int64_t first = plan.first();
  if (first % Segments::kSmallPiece == 0 && first < plan.is_boundary.sorted_keys.size()) {
    plan.piece_segments[first / Segments::kSmallPiece] = slot + static_cast<int>(own & 1) - 1;
  }
#pragma unroll
  for (int j = 0; j < kTileItems; ++j) {
    if ((own >> j & 1) != 0) plan.offsets[slot++] = first + j;
  }
  if (thread_index() == thread_count() - 1) *plan.offset_count = slot;
}

struct KeyAt {
  IndexSpan keys;

  __device__ int64_t operator()(int64_t i) const { return keys[i]; }
};

template <class U>
Groups sort_and_split(const Context& context, Pairs<U> pairs, int64_t range) {
  sort_pairs(context, pairs, static_cast<int>(std::bit_width(static_cast<uint64_t>(range))));
  using Signed = std::make_signed_t<U>;
  const IndexSpan keys(reinterpret_cast<const Signed*>(pairs.keys), pairs.count);
  const IndexSpan positions(reinterpret_cast<const Signed*>(pairs.values), pairs.count);

  const int64_t max_groups = std::min(pairs.count, range);
  const int64_t tiles = ceil_div(pairs.count + 1, kTile);
  const int64_t pieces = ceil_div(pairs.count, Segments::kSmallPiece);
  int64_t* offsets = context.scratch<int64_t>(max_groups + 2 + pieces + tiles);
  int64_t* offset_count = offsets + max_groups + 1;
  Groups groups = {{offsets, max_groups, pairs.count, offset_count}, keys, positions};
  if (tiles > kMostTiles) {
    run_cub(context, [&](void* storage, size_t& bytes, cudaStream_t stream) {
      return cub::DeviceSelect::If(storage, bytes, thrust::counting_iterator<int64_t>(0), offsets,
                                   offset_count, pairs.count + 1, IsBoundary{keys, range}, stream);
    });
    return groups;
  }
  int64_t* piece_segments = offset_count + 1;
  const Boundaries plan = {{keys, range},
                           reinterpret_cast<int*>(piece_segments + pieces),
                           offsets,
                           offset_count,
                           piece_segments};
  launch_early(context, count_boundaries, {tiles - 1}, plan);
  launch_early(context, list_boundaries, {tiles}, plan);
  groups.segments.piece_segments = piece_segments;
  return groups;
}

}  // namespace

Groups group_pairs(const Context& context, Pairs<uint32_t> pairs, int64_t range) {
  return sort_and_split(context, pairs, range);
}

Groups group_pairs(const Context& context, Pairs<uint64_t> pairs, int64_t range) {
  return sort_and_split(context, pairs, range);
}

Groups group_by_key(const Context& context, IndexSpan keys, int64_t range) {
  return group_by_key(context, keys.size(), range, KeyAt{keys});
}

void write_keys(const Context& context, const Groups& groups, int64_t count, int64_t* keys) {
  generate(context, keys, count, [=] __device__(int64_t group) { return groups.key(group); });
}

}  // namespace oploom::cu
