// One pass of a stable counting sort, for keys such as the experts of a layer or a digit of an id.
//
// `count_tiles` counts each tile's keys. The caller's own kernel then makes a RankedTile in each
// block, and so learns every key's rank. `key_of.fetch(i)` loads a key, which `key_of(loaded)` gives
// in [0, range), or else as -1.
#pragma once

#include <bit>

#include "kernels/common/batched_loop.cuh"
#include "kernels/common/collectives.cuh"
#include "kernels/common/index_span.h"

namespace oploom::cu {

// What a pass does while its tiles are counted.
enum class Meanwhile : uint8_t {
  kRank,
  kRelease,  // It lets later kernels start instead, so it must not be the first of its op.
};

struct KeyTiles {
  static constexpr int kFewTiles = 32;  // Each adds up the table for itself.
  static constexpr int kThreads = 512;
  static constexpr int kWarps = kThreads / kWarpSize;
  static constexpr int kItems = 4;
  static constexpr int kTile = kThreads * kItems;
  static constexpr int kMostRange = 2 * kThreads;  // A thread looks after two keys.
  static constexpr int64_t kMostKeys = INT32_MAX - kTile;

  static bool suit(int64_t count, int64_t range) {
    return count <= kMostKeys && range <= kMostRange;
  }

  // For the kernel that ranks, which must be launched early.
  Grid grid() const {
    return {tiles, kThreads,
            kTile * sizeof(uint32_t) + pairs * (kWarps * sizeof(uint32_t) + 3 * sizeof(uint2))};
  }

  // The position of one of this thread's items. Each warp takes a run of them.
  static __device__ __forceinline__ int position_in_tile(int item) {
    return (warp_index() * kItems + item) * kWarpSize + lane_index();
  }

  template <class KeyOf>
  __device__ __forceinline__ void load(const KeyOf& key_of, int (&keys)[kItems]) const {
    const auto position = [](int j) -> int { return blockIdx.x * kTile + position_in_tile(j); };
    decltype(key_of.fetch(0)) fetched[kItems] = {};
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      if (position(j) < count) fetched[j] = key_of.fetch(position(j));
    }
#pragma unroll
    for (int j = 0; j < kItems; ++j) keys[j] = position(j) < count ? key_of(fetched[j]) : -1;
  }

  Meanwhile meanwhile;
  int count;
  int tiles;
  int pairs;  // Of keys.
  int bits;
  bool summed;  // Whether a tile's row has the counts before it, and a last row the totals.
  uint2* table;
};

// Turns the table into its running sums, if the tiles are too many for each to add them up.
void sum_many_tiles(const Context& context, KeyTiles& tiles);

template <class KeyOf>
__global__ void __launch_bounds__(KeyTiles::kThreads)
    count_tiles_kernel(const KeyTiles tiles, const __grid_constant__ KeyOf key_of) {
  __shared__ uint2 counts[KeyTiles::kThreads];
  counts[threadIdx.x] = {};
  if (tiles.meanwhile == Meanwhile::kRelease) release_next_kernel();
  await_earlier_kernels();
  int keys[KeyTiles::kItems];
  tiles.load(key_of, keys);
  __syncthreads();
#pragma unroll
  for (const int key : keys) {
    if (key >= 0) atomicAdd(reinterpret_cast<unsigned*>(counts) + key, 1U);
  }
  __syncthreads();
  if (threadIdx.x < tiles.pairs) {
    tiles.table[int64_t{blockIdx.x} * tiles.pairs + threadIdx.x] = counts[threadIdx.x];
  }
}

template <class KeyOf>
KeyTiles count_tiles(const Context& context, int64_t count, int64_t range, const KeyOf& key_of,
                     Meanwhile meanwhile = Meanwhile::kRank) {
  KeyTiles tiles = {
      .meanwhile = meanwhile,
      .count = static_cast<int>(count),
      .tiles = std::max<int>(ceil_div(count, KeyTiles::kTile), 1),
      .pairs = static_cast<int>(ceil_div(range, 2)),
      .bits = static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(range - 1, 0)))};
  if (tiles.tiles == 1) return tiles;
  tiles.table = context.scratch<uint2>((tiles.tiles + int64_t{1}) * tiles.pairs);
  launch_early(context, count_tiles_kernel<KeyOf>, {tiles.tiles, KeyTiles::kThreads}, tiles,
               key_of);
  sum_many_tiles(context, tiles);
  return tiles;
}

// Every thread of the block makes every call.
class RankedTile {
 public:
  struct Nothing {
    __device__ void operator()() const {}
  };

  // It awaits the earlier kernels. `prepare` runs before that, and may read the op's inputs.
  template <class KeyOf, class Prepare = Nothing>
  __device__ __forceinline__ RankedTile(const KeyTiles& tiles, const KeyOf& key_of,
                                        const Prepare& prepare = {})
      : staged_(dynamic_shared<uint32_t>()),
        totals_(staged_ + KeyTiles::kTile),
        starts_(totals_ + 2 * tiles.pairs),
        before_(starts_ + 2 * tiles.pairs),
        cursors_(before_ + 2 * tiles.pairs),
        pairs_(tiles.pairs) {
    if (tiles.meanwhile == Meanwhile::kRelease) release_next_kernel();
    const bool ahead = tiles.meanwhile == Meanwhile::kRank && tiles.tiles > 1;
    ahead ? see_earlier_ops() : await_earlier_kernels();
    tiles.load(key_of, keys_);
    rank_in_warp(tiles.bits);
    __syncthreads();
    if (threadIdx.x < pairs_) {
#pragma unroll
      for (int warp = 0; warp < KeyTiles::kWarps; ++warp) {
        uint32_t& cursor = cursors_[warp * pairs_ + threadIdx.x];
        const uint32_t count = cursor;
        cursor = in_tile_;
        in_tile_ += count;
      }
    }
    prepare();
    await_earlier_kernels();
    if (threadIdx.x < pairs_) read_table(tiles);
    __syncthreads();
  }

  // How often a key occurs in all the tiles.
  __device__ __forceinline__ uint32_t total(int key) const { return totals_[key]; }

  // Calls `use(position, key, rank)` for each place of the tile, even past the end. The rank counts
  // the earlier positions with the same key, and is -1 if the key is.
  template <class Use>
  __device__ __forceinline__ void for_each(const Use& use) const {
#pragma unroll
    for (int j = 0; j < KeyTiles::kItems; ++j) {
      const int key = keys_[j];
      use(blockIdx.x * KeyTiles::kTile + KeyTiles::position_in_tile(j), key,
          key < 0 ? -1 : static_cast<int>(before_[key] + rank_in_tile(j)));
    }
  }

  // Calls `use(slot, load(position))` for each valid key, with its slot in the sorted whole.
  // Neighbouring threads get neighbouring slots. It may be called once.
  template <class Load, class Use>
  __device__ __forceinline__ void for_each_sorted(const Load& load, const Use& use) {
    constexpr int kKeyShift = 16;
    __shared__ uint64_t warp_totals[KeyTiles::kWarps];
    __shared__ int valid;
    const int even = 2 * threadIdx.x;
    const bool has_pair = threadIdx.x < pairs_;
    // Counts in all the tiles and in this one share a word, and so one scan.
    const uint64_t first = has_pair ? uint64_t{totals_[even]} << 32 | (in_tile_ & 0xffff) : 0;
    const uint64_t second = has_pair ? uint64_t{totals_[even + 1]} << 32 | in_tile_ >> 16 : 0;
    const uint64_t earlier = block_exclusive_sum(first + second, warp_totals);
    if (has_pair) {
      set_start(even, earlier);
      set_start(even + 1, earlier + first);
    }
    if (threadIdx.x == KeyTiles::kThreads - 1) valid = static_cast<int>(earlier + first + second);
    __syncthreads();
#pragma unroll
    for (int j = 0; j < KeyTiles::kItems; ++j) {
      if (keys_[j] < 0) continue;
      staged_[starts_[keys_[j]] + rank_in_tile(j)] =
          keys_[j] << kKeyShift | KeyTiles::position_in_tile(j);
    }
    __syncthreads();
    for_each_loaded<KeyTiles::kItems>(
        static_cast<int>(threadIdx.x), valid, KeyTiles::kThreads,
        [&](int i) {
          return load(blockIdx.x * KeyTiles::kTile + (staged_[i] & ((1 << kKeyShift) - 1)));
        },
        [&](int i, const auto& loaded) { use(before_[staged_[i] >> kKeyShift] + i, loaded); });
  }

 private:
  __device__ __forceinline__ uint16_t* own_cursors() const {
    return reinterpret_cast<uint16_t*>(cursors_ + warp_index() * pairs_);
  }

  __device__ __forceinline__ int rank_in_tile(int item) const {
    return own_cursors()[keys_[item]] + ranks_[item];
  }

  // A ballot for each bit is quicker than __match_any_sync, whose time grows with distinct keys.
  __device__ __forceinline__ void rank_in_warp(int bits) {
    for (int pair = lane_index(); pair < pairs_; pair += kWarpSize) {
      cursors_[warp_index() * pairs_ + pair] = 0;
    }
    unsigned peers[KeyTiles::kItems];
#pragma unroll
    for (int j = 0; j < KeyTiles::kItems; ++j) peers[j] = __ballot_sync(kAllLanes, keys_[j] >= 0);
    for (int bit = 1; bit < 1 << bits; bit *= 2) {
#pragma unroll
      for (int j = 0; j < KeyTiles::kItems; ++j) {
        const bool set = (keys_[j] & bit) != 0;
        const unsigned with_bit = __ballot_sync(kAllLanes, set);
        peers[j] &= set ? with_bit : ~with_bit;
      }
    }
#pragma unroll
    for (int j = 0; j < KeyTiles::kItems; ++j) {
      __syncwarp();
      const int earlier = keys_[j] >= 0 ? own_cursors()[keys_[j]] : 0;
      ranks_[j] = earlier + __popc(peers[j] & ((1U << lane_index()) - 1));
      __syncwarp();
      if (keys_[j] >= 0 && ranks_[j] == earlier)
        own_cursors()[keys_[j]] = earlier + __popc(peers[j]);
    }
  }

  __device__ __forceinline__ void read_table(const KeyTiles& tiles) {
    const uint2* column = tiles.table + threadIdx.x;
    uint2 before = {};
    uint2 total = {};
    if (tiles.tiles == 1) {
      total = {in_tile_ & 0xffff, in_tile_ >> 16};
    } else if (tiles.summed) {
      before = column[int64_t{blockIdx.x} * pairs_];
      total = column[int64_t{tiles.tiles} * pairs_];
    } else {
      for_each_loaded<16>(
          0, tiles.tiles, 1, [&](int tile) { return column[tile * pairs_]; },
          [&](int tile, uint2 count) {
            if (tile == blockIdx.x) before = total;
            total = {total.x + count.x, total.y + count.y};
          });
    }
    reinterpret_cast<uint2*>(before_)[threadIdx.x] = before;
    reinterpret_cast<uint2*>(totals_)[threadIdx.x] = total;
  }

  // From here on, `before_` leads from a place in the sorted tile to its slot.
  __device__ __forceinline__ void set_start(int key, uint64_t earlier) {
    starts_[key] = static_cast<uint32_t>(earlier);
    before_[key] += static_cast<uint32_t>(earlier >> 32) - starts_[key];
  }

  uint32_t* staged_;
  uint32_t* totals_;
  uint32_t* starts_;
  uint32_t* before_;
  uint32_t* cursors_;  // For each warp, a pair of 16-bit counts a word.
  int pairs_;
  uint32_t in_tile_ = 0;  // The counts of this thread's pair.
  int keys_[KeyTiles::kItems];
  int ranks_[KeyTiles::kItems];
};

// The keys of an array, where any outside [0, range) counts as -1.
struct KeyInRange {
  kernels::IndexSpan keys;
  int64_t range;

  // A key's halves, or a narrow one twice, since a choice of loads would wait for each in turn.
  __device__ __forceinline__ uint2 fetch(int position) const {
    const uint32_t* low =
        static_cast<const uint32_t*>(keys.data()) + (int64_t{position} << keys.wide());
    return {low[0], low[keys.wide()]};
  }

  __device__ __forceinline__ int operator()(uint2 halves) const {
    const bool inside = halves.x < static_cast<uint32_t>(range) && (halves.y == 0 || !keys.wide());
    return inside ? static_cast<int>(halves.x) : -1;
  }
};

}  // namespace oploom::cu
