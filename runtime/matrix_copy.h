// Copies a tile between any two layouts on the calling thread, so that a kernel can stage strided
// data in cache just before it needs it.
#pragma once

#include <cstdint>
#include <span>

namespace oploom {

// In elements. Either may be zero or negative.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

// `item_size` is 1, 2, 4 or 8 bytes. The matrices must not overlap.
void copy_matrix(const void* from, MatrixStrides from_strides, void* to, MatrixStrides to_strides,
                 int64_t rows, int64_t columns, int64_t item_size);

// The same from contiguous columns to contiguous rows, each at an offset of its own. There are at
// least kLeastTransposed of either.
inline constexpr int64_t kLeastTransposed = 4;
void transpose_lines(const void* from, std::span<const int64_t> columns_at, void* to,
                     std::span<const int64_t> rows_at, int64_t item_size);

// Whether lines that are `pitch` elements apart crowd into a few of the cache's sets.
constexpr bool lines_collide(int64_t pitch, int64_t item_size) {
  return pitch * item_size % 1024 == 0;
}

}  // namespace oploom
