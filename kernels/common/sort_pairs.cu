#include <cub/device/device_radix_sort.cuh>

#include "kernels/common/key_tiles.cuh"
#include "kernels/common/sort_pairs.cuh"

namespace oploom::cu {
namespace {

template <class U>
void sort_with_cub(const Context& context, Pairs<U>& pairs, int bits) {
  if (pairs.count < 2 || bits == 0) return;
  cub::DoubleBuffer<U> keys(pairs.keys, pairs.spare_keys);
  cub::DoubleBuffer<U> values(pairs.values, pairs.spare_values);
  run_cub(context, [&](void* storage, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, values,
                                           static_cast<U>(pairs.count), 0, bits, stream);
  });
  pairs.keys = keys.Current();
  pairs.values = values.Current();
  pairs.spare_keys = keys.Alternate();
  pairs.spare_values = values.Alternate();
}

struct Digit {
  const uint32_t* keys;
  int shift;
  uint32_t mask;

  __device__ __forceinline__ uint32_t fetch(int position) const { return keys[position]; }
  __device__ __forceinline__ int operator()(uint32_t key) const { return key >> shift & mask; }
};

__global__ void __launch_bounds__(KeyTiles::kThreads)
    sort_by_digit(const KeyTiles tiles, const Digit digit, const Pairs<uint32_t> pairs) {
  RankedTile tile(tiles, digit);
  tile.for_each_sorted(
      [&](uint32_t position) { return uint2{pairs.keys[position], pairs.values[position]}; },
      [&](uint32_t slot, uint2 pair) {
        pairs.spare_keys[slot] = pair.x;
        pairs.spare_values[slot] = pair.y;
      });
}

void sort_in_tiles(const Context& context, Pairs<uint32_t>& pairs, int bits) {
  constexpr int kMostDigitBits = std::countr_zero<unsigned>(KeyTiles::kMostRange);
  // A small sort leaves most of the GPU idle, for `clear_meanwhile` to use.
  const Meanwhile meanwhile =
      pairs.count <= KeyTiles::kFewTiles * KeyTiles::kTile ? Meanwhile::kRelease : Meanwhile::kRank;
  for (int shift = 0, passes = ceil_div(bits, kMostDigitBits); passes > 0; --passes) {
    const auto width = static_cast<int>(ceil_div(bits - shift, passes));
    const Digit digit = {pairs.keys, shift, (1U << width) - 1};
    const KeyTiles tiles = count_tiles(context, pairs.count, 1 << width, digit, meanwhile);
    launch_early(context, sort_by_digit, tiles.grid(), tiles, digit, pairs);
    std::swap(pairs.keys, pairs.spare_keys);
    std::swap(pairs.values, pairs.spare_values);
    shift += width;
  }
}

}  // namespace

void sort_pairs(const Context& context, Pairs<uint32_t>& pairs, int bits) {
  // CUB reads the keys once a pass instead of twice, but has more to set up.
  constexpr int64_t kMostInTiles = 1 << 21;
  pairs.count <= kMostInTiles ? sort_in_tiles(context, pairs, bits)
                              : sort_with_cub(context, pairs, bits);
}

void sort_pairs(const Context& context, Pairs<uint64_t>& pairs, int bits) {
  sort_with_cub(context, pairs, bits);
}

}  // namespace oploom::cu
