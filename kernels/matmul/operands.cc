#include "kernels/matmul/operands.h"

#include <algorithm>
#include <optional>

#include "oploom/runtime/error.h"

namespace oploom::kernels::matmul {
namespace {

Dims batch_part(const Dims& dims) { return {dims.begin(), dims.end() - 2}; }

// The stride between lines, if a BLAS can take them.
std::optional<int> leading_of(int64_t lines, int64_t line_stride, int64_t length, int64_t stride) {
  if (lines == 1) line_stride = length;
  if ((length > 1 && stride != 1) || line_stride < length || line_stride > INT32_MAX) return {};
  return static_cast<int>(line_stride);
}

Matrices matrices_of(const Context& context, const View<const void>& view, const Dims& batch) {
  const int row = view.rank() - 2;
  const int column = view.rank() - 1;
  const auto by_rows =
      leading_of(view.shape[row], view.strides[row], view.shape[column], view.strides[column]);
  const auto by_columns =
      leading_of(view.shape[column], view.strides[column], view.shape[row], view.strides[row]);
  if (!by_rows && !by_columns) return matrices_of(context, context.contiguous(view), batch);
  return {{view.data, !by_rows, by_rows ? *by_rows : *by_columns},
          broadcast_strides(batch_part(view.shape), batch_part(view.strides), batch)};
}

Dims broadcast_batch(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_batch(b, a);
  Dims batch = a;
  for (int i = 1; i <= b.size(); ++i) {
    batch[a.size() - i] = std::max(a[a.size() - i], b[b.size() - i]);
  }
  return batch;
}

}  // namespace

Product plan_product(const Context& context, View<const void> x, View<const void> y) {
  for (const Dims& shape : {x.shape, y.shape}) {
    if (std::max(shape.back(), shape[std::max(shape.size() - 2, 0)]) > INT32_MAX) {
      throw ValueError(concat(
          "a BLAS takes fewer than 2^31 rows and columns, but an input has the shape ", shape));
    }
  }
  if (x.rank() == 1) x = {x.data, x.dtype, {1, x.shape[0]}, {0, x.strides[0]}};
  if (y.rank() == 1) y = {y.data, y.dtype, {y.shape[0], 1}, {y.strides[0], 0}};
  const Dims batch = broadcast_batch(batch_part(x.shape), batch_part(y.shape));
  Product product = {.batch = batch,
                     .rows = static_cast<int>(x.shape[x.rank() - 2]),
                     .depth = static_cast<int>(x.shape.back()),
                     .columns = static_cast<int>(y.shape.back()),
                     .x = matrices_of(context, x, batch),
                     .y = matrices_of(context, y, batch)};
  coalesce(product.batch, {&product.x.batch_strides, &product.y.batch_strides});

  // Matrices that lie one below another and share a `y` are one tall matrix.
  const int last = product.batch.size() - 1;
  const int64_t tall = product.batch[last] * product.rows;
  if (product.y.batch_strides[last] == 0 && !product.x.transposed && tall <= INT32_MAX &&
      product.x.batch_strides[last] == product.x.offset(product.rows, 0)) {
    product.rows = static_cast<int>(tall);
    product.batch[last] = 1;
  }
  return product;
}

View<const void> distinct_matrices(const Matrices& matrices, const Dims& batch, int rows,
                                   int columns, DType dtype) {
  View<const void> view = {matrices.data, dtype, batch, matrices.batch_strides};
  for (int axis = 0; axis < batch.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  view.shape.push_back(rows);
  view.shape.push_back(columns);
  view.strides.push_back(matrices.offset(1, 0));
  view.strides.push_back(matrices.offset(0, 1));
  return view;
}

Matrices repeated_matrices(const View<const void>& view) {
  Matrices matrices = {{view.data, false, static_cast<int>(view.shape.back())},
                       batch_part(view.strides)};
  for (int axis = 0; axis < view.rank() - 2; ++axis) {
    if (view.shape[axis] == 1) matrices.batch_strides[axis] = 0;
  }
  return matrices;
}

}  // namespace oploom::kernels::matmul
