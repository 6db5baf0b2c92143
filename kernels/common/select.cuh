// Choosing the smallest of some unsigned keys, within a warp or a block. Ties go to the
// lower position, so with `rank_key` the order is top-k's. Key is uint32_t or uint64_t.
//
// Thread `t` holds positions [t * kItems, (t + 1) * kItems). Positions past the end hold any key
// that is no smaller than the real ones, and so lose every tie.
#pragma once

#include "kernels/common/collectives.cuh"
#include "kernels/common/key_window.cuh"

namespace oploom::cu {

// Returns to lane `r < k` the position of the key of rank `r`. `k` is at most 32.
template <class Key, int kItems>
__device__ __forceinline__ int warp_select(Key (&keys)[kItems], int k) {
  int items[kItems];
#pragma unroll
  for (int j = 0; j < kItems; ++j) items[j] = lane_index() * kItems + j;
  // Each lane sorts its own, swapping only neighbours so that ties keep their order.
#pragma unroll
  for (int round = 0; round < kItems; ++round) {
#pragma unroll
    for (int j = round % 2; j + 1 < kItems; j += 2) {
      const bool swap = keys[j + 1] < keys[j];
      const Key key = keys[j];
      const int item = items[j];
      keys[j] = swap ? keys[j + 1] : key;
      items[j] = swap ? items[j + 1] : item;
      keys[j + 1] = swap ? key : keys[j + 1];
      items[j + 1] = swap ? item : items[j + 1];
    }
  }

  int chosen = 0;
  for (int rank = 0; rank < k; ++rank) {
    const Key best = warp_min(keys[0]);
    const int winner = first_lane_where(keys[0] == best && items[0] >= 0);
    const int position = __shfl_sync(kAllLanes, items[0], winner);
    if (lane_index() == rank) chosen = position;
    if (lane_index() == winner) {
#pragma unroll
      for (int j = 0; j + 1 < kItems; ++j) {
        keys[j] = keys[j + 1];
        items[j] = items[j + 1];
      }
      keys[kItems - 1] = ~Key{0};
      items[kItems - 1] = -1;
    }
  }
  return chosen;
}

// Radix selection on keys held in registers. It lives in shared memory, serves a block of any whole
// number of warps, and needs a barrier before it is used again.
template <class Key>
class BlockSelect {
 public:
  // Calls `emit(slot, key, position)` for each of the `k` smallest, where slots count from 0 in order
  // of position. It may go on to emit up to `room` of the smallest, which for a small `k` is far
  // quicker, and returns how many it did. `k` is at least 1, and the block holds under 2^16 keys.
  template <int kItems, class Emit>
  __device__ __forceinline__ int select_at_least(const Key (&keys)[kItems], int k, int room,
                                                 const Emit& emit) {
    const Window window = first_window(keys, k);
    uint32_t count = 0;
#pragma unroll
    for (const Key key : keys) count += key <= window.high;
    auto slot = static_cast<int>(block_exclusive_sum(count, warp_counts_));
    const auto total =
        static_cast<int>(warp_sum(lane_index() < warp_count() ? warp_counts_[lane_index()] : 0));
    if (total > room) {
      select_in(window, keys, emit);
      return k;
    }
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      if (keys[j] <= window.high) emit(slot++, keys[j], static_cast<int>(threadIdx.x) * kItems + j);
    }
    return total;
  }

 private:
  using Window = KeyWindow<Key>;

  // One is being filled, one cleared and one perhaps still read, so a pass needs a single barrier.
  static constexpr int kHistograms = 3;

  template <int kItems, class Emit>
  __device__ __forceinline__ void select_in(Window window, const Key (&keys)[kItems],
                                            const Emit& emit) {
    for (int pass = 0; window.low < window.high; pass = (pass + 1) % kHistograms) {
#pragma unroll
      for (const Key key : keys) window.count(key, histograms_[pass]);
      histograms_[(pass + 1) % kHistograms].clear();
      __syncthreads();
      if (window.narrow(histograms_[pass])) break;
    }

    constexpr uint32_t kOneInside = 1 << 16;  // Two counts share a word, and so one scan.
    uint32_t counts = 0;
#pragma unroll
    for (const Key key : keys) counts += key < window.low ? 1 : key <= window.high ? kOneInside : 0;
    const uint32_t before = block_exclusive_sum(counts, warp_totals_);
    if (counts == 0) return;
    int inside = static_cast<int>(before / kOneInside);
    int slot = static_cast<int>(before % kOneInside) + std::min(inside, window.wanted);
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      if (keys[j] <= window.high && (keys[j] < window.low || inside++ < window.wanted)) {
        emit(slot++, keys[j], static_cast<int>(threadIdx.x) * kItems + j);
      }
    }
  }

  // If every warp has its share of `k` keys at or below a bound, so has the block. Bounding by the
  // lanes' minima is cheap, and leaves few keys for the histograms.
  template <int kItems>
  __device__ __forceinline__ Window first_window(const Key (&keys)[kItems], int k) {
    constexpr int kMaxRounds = 8;
    const int share = (k + warp_count() - 1) / warp_count();
    Key own = keys[0];
#pragma unroll
    for (const Key key : keys) own = key < own ? key : own;
    const Key low = warp_min(own);
    if (share > kWarpSize) {
#pragma unroll
      for (const Key key : keys) own = key > own ? key : own;
    }
    Key high = warp_max(own);
    if (share <= kMaxRounds) {
      const Key highest = high;
      high = low;
#pragma unroll 1
      for (int round = 1; round < share; ++round) high = warp_min(own <= high ? highest : own);
    }
    if (lane_index() == 0) {
      warp_lows_[warp_index()] = low;
      warp_highs_[warp_index()] = high;
    }
    histograms_[0].clear();
    __syncthreads();
    const int warp = std::min(lane_index(), warp_count() - 1);
    return {warp_min(warp_lows_[warp]), warp_max(warp_highs_[warp]), k};
  }

  Histogram histograms_[kHistograms];
  Key warp_lows_[kWarpSize];
  Key warp_highs_[kWarpSize];
  uint32_t warp_counts_[kWarpSize];
  uint32_t warp_totals_[kWarpSize];
};

}  // namespace oploom::cu
