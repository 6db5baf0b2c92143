#include "kernels/common/group_by_key.cuh"
#include "kernels/common/key_tiles.cuh"
#include "kernels/common/rank_by_key.cuh"

namespace oploom::cu {
namespace {

using kernels::IndexSpan;

__global__ void __launch_bounds__(KeyTiles::kThreads)
    rank_kernel(const KeyTiles tiles, const KeyInRange keys, int64_t* ranks, int64_t* counts) {
  const RankedTile tile(tiles, keys);
  tile.for_each([&](int position, int /*key*/, int rank) {
    if (position < tiles.count) ranks[position] = rank;
  });
  if (blockIdx.x != 0) return;
  for (int key = threadIdx.x; key < keys.range; key += blockDim.x) counts[key] = tile.total(key);
}

void rank_by_sorting(const Context& context, IndexSpan keys, int64_t range, int64_t* ranks,
                     int64_t* counts) {
  const Groups groups = group_by_key(context, keys, range);
  fill_bytes(context, counts, range);
  for_each(context, keys.size(), [=] __device__(int64_t entry) {
    const Segments& segments = groups.segments;
    const int64_t key = groups.entry_keys[entry];
    int64_t rank = -1;
    if (key < range) {
      const int64_t group = segments.find(entry, segments.count());
      rank = entry - segments.offsets[group];
      if (rank == 0) counts[key] = segments.offsets[group + 1] - entry;
    }
    ranks[groups.positions[entry]] = rank;
  });
}

}  // namespace

void rank_by_key(const Context& context, IndexSpan keys, int64_t range, int64_t* ranks,
                 int64_t* counts) {
  if (!KeyTiles::suit(keys.size(), range))
    return rank_by_sorting(context, keys, range, ranks, counts);
  const KeyInRange key_of = {keys, range};
  const KeyTiles tiles = count_tiles(context, keys.size(), range, key_of);
  launch_early(context, rank_kernel, tiles.grid(), tiles, key_of, ranks, counts);
}

}  // namespace oploom::cu
