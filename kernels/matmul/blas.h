// One single-threaded product on the CPU's BLAS.
#pragma once

#include "kernels/matmul/operands.h"

namespace oploom::kernels::matmul {

// The part of `matrices` from a row and a column on, at a place in the product's batch.
inline Matrix corner_of(const Matrices& matrices, const Dims& batch, int64_t place, int64_t row,
                        int64_t column, int64_t item_size) {
  const int64_t offset =
      offset_of(place, batch, matrices.batch_strides) + matrices.offset(row, column);
  return {static_cast<const char*>(matrices.data) + offset * item_size, matrices.transposed,
          matrices.leading};
}

// A [rows, depth] times a [depth, columns].
struct Block {
  int rows;
  int depth;
  int columns;
  Matrix x;
  Matrix y;
};

// Writes the product to `z`, whose rows are `pitch` apart. Real is float or double.
template <class Real>
void multiply_block(const Block& block, Real* z, int pitch);

}  // namespace oploom::kernels::matmul
