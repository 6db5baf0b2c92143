// A matmul's arguments in the form that a BLAS takes.
#pragma once

#include "oploom/runtime/context.h"

namespace oploom::kernels::matmul {

// Stored by rows or, if `transposed`, by columns.
struct Matrix {
  const void* data;
  bool transposed;
  int leading;  // The stride between the stored rows or columns.

  int64_t offset(int64_t row, int64_t column) const {
    return transposed ? column * leading + row : row * leading + column;
  }
};

// A batch of them.
struct Matrices : Matrix {
  Dims batch_strides;
};

// For each place in `batch`, which has at least one axis, a contiguous [rows, columns] is the
// product of a [rows, depth] and a [depth, columns].
struct Product {
  Dims batch;
  int rows;
  int depth;
  int columns;
  Matrices x;
  Matrices y;
};

// Copies an input to scratch memory if a BLAS cannot read it. No extent may be zero.
Product plan_product(const Context& context, View<const void> x, View<const void> y);

// A batch of [rows, columns] as a view, with an extent of 1 on each axis that repeats them.
View<const void> distinct_matrices(const Matrices& matrices, const Dims& batch, int rows,
                                   int columns, DType dtype);

// The reverse, for a contiguous view.
Matrices repeated_matrices(const View<const void>& view);

}  // namespace oploom::kernels::matmul
