// How a scan of [outer, length, inner] is dealt out to blocks and threads. It follows from `length`
// and `inner` alone, and so does the order of additions.
//
// A slot is a pack of neighbours in a row, or one element of a column. A line is one index of
// `outer`, in a strip of up to 32 columns. A team of threads takes a line, or one tile of a long
// line. Neighbouring lanes take neighbouring slots, and each thread takes several such items.
#pragma once

#include <bit>

#include "kernels/common/collectives.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::kernels::cumsum {

inline constexpr int kWarpBits = std::countr_zero<unsigned>(cu::kWarpSize);
inline constexpr int kBlockBits = std::countr_zero<unsigned>(cu::kBlockSize);
inline constexpr int kWarps = cu::kBlockSize / cu::kWarpSize;

class Tiling {
 public:
  // No extent is zero, and `width` divides the length.
  Tiling(AxisSplit shape, int width, int most_items)
      : lines_(shape.outer),
        slots_(shape.length / width),
        inner_(shape.inner),
        slot_stride_(width * shape.inner) {
    constexpr int kLeastTeamBits = 3;  // Fewer lanes would read scraps of cache lines.
    const auto bits_for = [](int64_t count) -> int { return std::bit_width<uint64_t>(count - 1); };
    column_bits = std::min(bits_for(inner_), kWarpBits);
    team_bits = column_bits + bits_for(slots_);
    chained = team_bits > kWarpBits;
    if (chained) {
      team_bits = std::clamp(column_bits + bits_for(ceil_div(slots_, most_items)), kLeastTeamBits,
                             kBlockBits);
    }
    const int lanes_along = 1 << (team_bits - column_bits);
    items_ = chained ? std::min<int64_t>(ceil_div(slots_, lanes_along), most_items) : most_items;
    tile_slots_ = lanes_along * items_;
    block_lines_ = (chained ? 1 : items_) << (kBlockBits - team_bits);
    strips_ = cu::Divider(ceil_div(inner_, 1 << column_bits));
    tiles_ = cu::Divider(ceil_div(slots_, tile_slots_));
  }

  int64_t tiles() const { return tiles_.divisor(); }
  int64_t blocks() const { return ceil_div(lines_, block_lines_) * tiles() * strips_.divisor(); }

  // One thread's items, as offsets of elements.
  struct Share {
    int64_t first;
    int64_t stride;
    int count;
    int64_t tile;
    int64_t chain;  // It numbers the lines, where they have several tiles.
  };

  __device__ __forceinline__ Share share() const {
    const auto [slab, strip] = strips_(blockIdx.x);
    const auto [group, tile] = tiles_(slab);
    const int member = threadIdx.x & ((1 << team_bits) - 1);
    const int64_t column = (strip << column_bits) + (member & ((1 << column_bits) - 1));
    const int64_t line = group * block_lines_ + (threadIdx.x >> team_bits);
    const int run_bits = warp_team_bits() - column_bits;
    const int64_t slot = tile * tile_slots_ + (member / cu::kWarpSize * items_ << run_bits) +
                         (member % cu::kWarpSize >> column_bits);
    const int64_t later_items =
        chained ? (slots_ - 1 - slot) >> run_bits : (lines_ - 1 - line) >> (kBlockBits - team_bits);
    const bool inside = column < inner_ && line < lines_ && slot < slots_;
    return {.first = (line * slots_ + slot) * slot_stride_ + column,
            .stride = chained ? slot_stride_ << run_bits
                              : slots_ * slot_stride_ << (kBlockBits - team_bits),
            .count = inside ? static_cast<int>(std::min<int64_t>(later_items + 1, items_)) : 0,
            .tile = tile,
            .chain = group * strips_.divisor() + strip};
  }

  // For the part of a team that is in one warp.
  __device__ __forceinline__ int warp_team_bits() const {
    return team_bits < kWarpBits ? team_bits : kWarpBits;
  }

  int column_bits;
  int team_bits;
  bool chained;  // Whether a thread's items follow each other in one line, or lie in a line each.

 private:
  int64_t lines_;
  int64_t slots_;
  int64_t inner_;
  int64_t slot_stride_;
  int items_;
  int tile_slots_;
  int block_lines_;
  cu::Divider strips_;
  cu::Divider tiles_;
};

}  // namespace oploom::kernels::cumsum
