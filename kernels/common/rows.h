// A matrix whose rows are contiguous and evenly spaced: what the row primitives read and write.
#pragma once

#include "oploom/runtime/context.h"

namespace oploom::kernels {

// The least work worth a thread. Ops that follow each other must agree on it, or a row that one
// thread has just written would be read by another.
inline constexpr int64_t kRowGrainBytes = 128 << 10;

// Data is `const void` or `void`.
template <class Data>
struct RowsOf {
  Data* data;
  DType dtype;
  int64_t count;
  int64_t width;
  int64_t stride;  // In elements. That of a source may be zero or negative.

  int64_t row_bytes() const { return width * size_of(dtype); }

  Data* at(int64_t row, int64_t column = 0) const {
    using Byte = std::conditional_t<std::is_const_v<Data>, const char, char>;
    return static_cast<Byte*>(data) + (row * stride + column) * size_of(dtype);
  }
};

using Rows = RowsOf<const void>;
using MutableRows = RowsOf<void>;

// Widened<T>, for a float dtype.
constexpr DType widened_dtype(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// Calls `visitor` with a zero of a float dtype's type.
template <class Visitor>
auto visit_float(DType dtype, const Visitor& visitor) {
  if (dtype == DType::kFloat16) return visitor(Float16{});
  if (dtype == DType::kBFloat16) return visitor(BFloat16{});
  return dtype == DType::kFloat32 ? visitor(float{}) : visitor(double{});
}

// A contiguous view, with its first `axes` axes numbering the rows.
template <class T>
auto rows_of(const View<T>& view, int axes = 1) {
  using Data = std::conditional_t<std::is_const_v<T>, const void, void>;
  const int64_t width = view.shape.product(axes);
  return RowsOf<Data>{view.data, view.dtype, view.shape.product(0, axes), width, width};
}

// The same for any strides, on any device. It copies to scratch memory only if it must, and then
// only one row if all are the same one, as in the gradient of a sum.
Rows strided_rows(const Context& context, const View<const void>& view, int axes = 1);

}  // namespace oploom::kernels
