// How the tiles of a long line learn the sum of those before them, within one launch.
//
// The tiles are the leaves of a tree. At each level a tile adds up the earlier children of its own
// node, whatever else has finished, so the bits are always the same. A node's total needs only its
// own tiles, so no chain of waits runs along the line. Blocks start in order, as CUB's scan also
// assumes, so the ones that a block waits for are already running.
#pragma once

#include "kernels/cumsum/tiling.cuh"

namespace oploom::kernels::cumsum {

// A sum that one block hands to others. Each half carries its own flag, so no fence is needed.
class alignas(16) Mailbox {
 public:
  template <class Sum>
  __device__ __forceinline__ void post(Sum sum) {
    const auto bits = bit_cast<uint64_t>(sum);
    const Mailbox posted = {kPosted | (bits & (kPosted - 1)), kPosted | bits >> 32};
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(this), "l"(posted.low_),
                 "l"(posted.high_));
#else
    *this = posted;
#endif
  }

  template <class Sum>
  __device__ __forceinline__ Sum await() const {
    while (true) {
      uint64_t low = 0;
      uint64_t high = 0;
#ifdef __CUDA_ARCH__
      asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(this));
#else
      low = low_;
      high = high_;
#endif
      if ((low & high & kPosted) != 0) return bit_cast<Sum>(high << 32 | (low - kPosted));
    }
  }

 private:
  static constexpr uint64_t kPosted = uint64_t{1} << 32;

  __device__ Mailbox(uint64_t low, uint64_t high) : low_(low), high_(high) {}

  uint64_t low_;
  uint64_t high_;
};

class LookBack {
 public:
  LookBack(const Context& context, const Tiling& tiling)
      : tiles_(tiling.tiles()),
        column_bits_(tiling.column_bits),
        fan_bits_(std::min(kWarpBits, kBlockBits - column_bits_)),
        levels_(ceil_div(std::bit_width<uint64_t>(tiles_ - 1), fan_bits_)),
        nodes_(tiles_ + 2 * (tiles_ >> fan_bits_)) {
    if (!needed()) return;
    mailboxes_ =
        cu::zeroed_scratch<Mailbox>(context, tiling.blocks() / tiles_ * nodes_ << column_bits_);
  }

  OPLOOM_HOST_DEVICE bool needed() const { return levels_ > 0; }

  // Posts the tile's `total` for this lane's column, and returns the sum of the tiles before it.
  // The whole block makes the call. `of_warps` is shared memory.
  template <class Sum>
  __device__ __forceinline__ Sum operator()(const Tiling::Share& share, Sum total,
                                            Sum (&of_warps)[kWarps][cu::kWarpSize]) const {
    Sum before = 0;
#pragma unroll 1
    for (int level = 0;; ++level) {
      const int64_t node = share.tile >> level * fan_bits_;
      if (threadIdx.x < 1 << column_bits_) mailbox(share, level, node)[threadIdx.x].post(total);
      // A node's last tile posts its total before it waits for anything outside the node.
      const bool ends_parent = rank_of(node + 1) == 0 && level + 1 < levels_;
      of_warps[cu::warp_index()][cu::lane_index()] =
          part_of_levels<Sum>(share, level, ends_parent ? level + 1 : levels_);
      __syncthreads();
      Sum earlier = 0;
#pragma unroll
      for (const auto& of_warp : of_warps) earlier += of_warp[cu::lane_index()];
      before += earlier;
      if (!ends_parent) return before;
      total += earlier;
      __syncthreads();
    }
  }

 private:
  __device__ __forceinline__ int rank_of(int64_t node) const {
    return static_cast<int>(node) & ((1 << fan_bits_) - 1);
  }

  // A node has one for each column. An upper level of n whole nodes lies n places after the leaves.
  __device__ __forceinline__ Mailbox* mailbox(const Tiling::Share& share, int level,
                                              int64_t node) const {
    const int64_t start = level == 0 ? 0 : tiles_ + (tiles_ >> level * fan_bits_);
    return mailboxes_ + ((share.chain * nodes_ + start + node) << column_bits_);
  }

  // This warp's part of the earlier children at some levels, for this lane's column.
  template <class Sum>
  __device__ __forceinline__ Sum part_of_levels(const Tiling::Share& share, int first,
                                                int last) const {
    const int level_bits = fan_bits_ + column_bits_;
    Sum sum = 0;
#pragma unroll 1
    for (int i = (first << level_bits) + threadIdx.x; i < last << level_bits; i += cu::kBlockSize) {
      const int level = i >> level_bits;
      const int cell = i - (level << level_bits);
      const int64_t node = share.tile >> level * fan_bits_;
      if (cell >> column_bits_ < rank_of(node))
        sum += mailbox(share, level, node - rank_of(node))[cell].template await<Sum>();
    }
#pragma unroll 1
    for (int distance = 1 << column_bits_; distance < cu::kWarpSize; distance *= 2)
      sum += __shfl_xor_sync(cu::kAllLanes, sum, distance);
    return sum;
  }

  int64_t tiles_;
  int column_bits_;
  int fan_bits_;  // A node has 2^fan_bits children, which one block reads at once.
  int levels_;
  int64_t nodes_;  // For each line.
  Mailbox* mailboxes_ = nullptr;
};

}  // namespace oploom::kernels::cumsum
