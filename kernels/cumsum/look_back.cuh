// How the tiles of a long row learn the sum of those before them, within one launch.
#pragma once

#include "kernels/common/collectives.cuh"

namespace oploom::kernels::cumsum {

// A sum that one block hands to others. Each half carries its own flag, so no fence is needed.
class Mailbox {
 public:
  template <class Sum>
  __device__ __forceinline__ void post(Sum sum) {
    const auto bits = bit_cast<uint64_t>(sum);
    low_ = kPosted | (bits & (kPosted - 1));
    high_ = kPosted | bits >> 32;
  }

  template <class Sum>
  __device__ __forceinline__ Sum await() const {
    while (true) {
      const uint64_t low = low_;
      const uint64_t high = high_;
      if ((low & high & kPosted) != 0) return bit_cast<Sum>(high << 32 | (low - kPosted));
    }
  }

 private:
  static constexpr uint64_t kPosted = uint64_t{1} << 32;

  alignas(16) volatile uint64_t low_;
  volatile uint64_t high_;
};

// The tiles of a row are the leaves of a tree with 32 children a node, stored level by level.
inline int64_t mailboxes_for(int64_t tiles) {
  return tiles > 1 ? tiles + mailboxes_for(ceil_div(tiles, cu::kWarpSize)) : 0;
}

// Posts a tile's total and returns the sum of the tiles before it, with one warp. At each level it
// adds up the earlier children of its own node, whatever has finished, so the bits are always the
// same. A node's total needs only its own tiles, so no chain of waits runs along the row.
template <class Sum>
__device__ __forceinline__ Sum look_back(Mailbox* level, int64_t nodes, int64_t node, Sum total) {
  Sum before = 0;
  bool ends_node = true;
  while (nodes > 1) {
    const auto rank = static_cast<int>(node % cu::kWarpSize);
    if (ends_node && cu::lane_index() == 0) level[node].post(total);
    const Mailbox* children = level + (node - rank);
    const Sum earlier =
        cu::warp_sum(cu::lane_index() < rank ? children[cu::lane_index()].await<Sum>() : Sum{0});
    before += earlier;
    total += earlier;
    ends_node = ends_node && rank == cu::kWarpSize - 1;
    level += nodes;
    node /= cu::kWarpSize;
    nodes = ceil_div(nodes, cu::kWarpSize);
  }
  return before;
}

}  // namespace oploom::kernels::cumsum
