// Copies a tile between any two layouts on the calling thread, so that a kernel can stage strided
// data in cache just before it needs it.
#pragma once

#include <cstdint>

namespace oploom {

// In elements. Either may be zero or negative.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

// `item_size` is 1, 2, 4 or 8 bytes. The matrices must not overlap.
void copy_matrix(const void* from, MatrixStrides from_strides, void* to, MatrixStrides to_strides,
                 int64_t rows, int64_t columns, int64_t item_size);

}  // namespace oploom
