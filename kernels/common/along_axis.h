// The geometry that put_along_axis, take_along_axis and their gradients share on every device.
#pragma once

#include <cstdint>

#include "oploom/runtime/view.h"

namespace oploom::kernels {

// The places of a call: a box with one place for each element that moves. The place at coordinates
// `c` pairs an element of `values` with the cell of `arr` at `c`, but for its index along `axis`.
// All strides are in elements, and zero where an array is stretched.
struct AlongAxis {
  Dims shape;  // Of rank 1 or more.
  int axis = 0;
  Dims arr_strides;  // Zero along `axis`.
  Dims index_strides;
  Dims value_strides;
  int64_t length = 0;  // The extent and the stride of `arr` along `axis`.
  int64_t step = 0;
  int64_t wrap = 0;  // What a negative index has added to it: `length`, or 0 if it is an error.

  OPLOOM_HOST_DEVICE int64_t size() const { return shape.product(); }
  OPLOOM_HOST_DEVICE int64_t count() const { return shape[axis]; }
};

// Lays out a checked call, without axes of extent 1 and with neighbours merged where every array
// allows; places keep their row-major order. `values` is the result of a take.
AlongAxis along_axis(const View<const void>& arr, const View<const void>& indices,
                     const View<const void>& values, int axis, bool broadcast, bool wrap = true);

// `index` counted from the front, or -1 if it is outside [-wrap, length).
OPLOOM_HOST_DEVICE int64_t wrap_index(int64_t index, int64_t length, int64_t wrap) {
  const int64_t wrapped = index < 0 ? index + wrap : index;
  return static_cast<uint64_t>(wrapped) < static_cast<uint64_t>(length) ? wrapped : -1;
}

// The element at `offset` of an int32 or int64 array.
OPLOOM_HOST_DEVICE int64_t index_at(const View<const void>& indices, int64_t offset) {
  return indices.dtype == DType::kInt32 ? static_cast<const int32_t*>(indices.data)[offset]
                                        : static_cast<const int64_t*>(indices.data)[offset];
}

// Throws IndexError for the first of `indices`, on the CPU, that is out of range. One must be.
[[noreturn]] void throw_bad_index(const View<const void>& indices, int64_t length, int64_t wrap);

}  // namespace oploom::kernels
