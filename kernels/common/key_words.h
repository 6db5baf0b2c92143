// The vector loops behind group_by_key, which sorts words that hold a key's rank above its position.
#pragma once

#include "kernels/common/index_span.h"
#include "oploom/runtime/context.h"

namespace oploom::kernels {

// Ranks are in the order of the keys, from 0, and the keys that are left out come after them all.
struct KeyWords {
  int64_t lowest;
  int64_t skip;
  uint64_t left_out;
  int position_bits;

  uint64_t rank(int64_t key) const {
    return key < 0 || key == skip ? left_out : static_cast<uint64_t>(key - lowest);
  }
  int64_t position(uint64_t word) const {
    return static_cast<int64_t>(word & ((uint64_t{1} << position_bits) - 1));
  }

  // Writes the part's words, with as much of each rank as fits.
  void pack(IndexSpan keys, Range part, uint64_t* words) const;

  // Writes the positions of the part's sorted words, and returns how many groups begin in it.
  int64_t unpack(const uint64_t* words, Range part, int64_t* positions) const;

  // Writes the key and the offset of each of those groups.
  void list_groups(const uint64_t* words, Range part, int64_t groups, int64_t* keys,
                   int64_t* offsets) const;
};

}  // namespace oploom::kernels
