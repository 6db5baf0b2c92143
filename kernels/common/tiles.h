// Walking strided and broadcast inputs as runs of contiguous elements, for elementwise kernels.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "oploom/runtime/context.h"

namespace oploom::kernels {

inline constexpr int kMaxTileInputs = 4;

// Some rows of `count` positions from `first` on, in the order of the output's memory, where their
// results go, and each input's elements there, side by side within a row.
struct Tile {
  int64_t first;
  int64_t count;
  void* out;
  const void* inputs[kMaxTileInputs];
  int64_t masks[kMaxTileInputs] = {-1, -1, -1, -1};  // Element `i` of a row is at `i & mask`.
  int64_t rows = 1;
  int64_t pitches[kMaxTileInputs] = {};  // From row to row, in elements.
  int64_t out_gap = 0;                   // Elements of the output between two rows.
};

// How an input with one value for a whole row is given: in full, or once with a mask of 0.
enum class Repeats : uint8_t { kInFull, kMasked };

// Covers `out` with tiles on all threads. Every input must broadcast to it, and may
// be it. Elements that lie side by side are read where they are, and others through a buffer that
// stays in cache. Only a transposed input or a strided `out` may need scratch memory, of about its
// own size at most.
void for_each_tile(const Context& context, const View<void>& out,
                   std::initializer_list<View<const void>> inputs, Repeats repeats,
                   FunctionRef<void(const Tile&)> body);

}  // namespace oploom::kernels
