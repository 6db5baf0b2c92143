// Generated from specs/put_along_axis.yaml. Do not edit.
#pragma once

#include "oploom/runtime/value.h"

namespace oploom {

// Returns `arr` with `values` written into each line along `axis`, at the places that the same line
// of `indices` names.
//
// `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end or,
// without `wrap`, are errors. With `broadcast`, it is stretched to `arr`'s shape on the other axes
// and `values` to that, as in NumPy. Without it, `indices` may be smaller than `arr` and `values`,
// as in PyTorch's `scatter`.
//
// Where several values meet in a cell, `assign` keeps the last and the other reductions combine
// them, with the cell's old value if `include_self`. `amin` and `amax` pass NaN on, rank -0.0 below
// 0.0, and share the gradient among ties. An integer `mean` sums in 64 bits and rounds down.
//
// - Dtypes of `arr`, `values`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
//   float64.
// - Dtypes of `indices`: int32, int64.
// - Requires: bool can only be assigned.
// - Requires: indices must have the rank of arr.
// - Requires: on the other axes, indices must broadcast to arr.
// - Requires: values must broadcast to the stretched indices.
// - Requires: on the other axes, indices must be no larger than arr.
// - Requires: values must be a scalar, or at least as large as indices.
//
//   // arr = [10, 20, 30]
//   // indices = [0, -1, 0]
//   // values = [1, 2, 3]
//   Tensor y = oploom::put_along_axis(arr, indices, values, 0, "add");
//   // y = [14, 20, 32]
Tensor put_along_axis(const Tensor& arr, const Tensor& indices, const TensorOrScalar& values,
                      int64_t axis, std::string_view reduce = "assign", bool include_self = true,
                      bool broadcast = true, bool wrap = true);

// The same, into tensors of the right shape and dtype. They may be strided, or overlap an input.
Tensor put_along_axis_out(const Tensor& y, const Tensor& arr, const Tensor& indices,
                          const TensorOrScalar& values, int64_t axis,
                          std::string_view reduce = "assign", bool include_self = true,
                          bool broadcast = true, bool wrap = true);

// The same, overwriting and returning `arr`, which an error leaves unchanged.
Tensor put_along_axis_(const Tensor& arr, const Tensor& indices, const TensorOrScalar& values,
                       int64_t axis, std::string_view reduce = "assign", bool include_self = true,
                       bool broadcast = true, bool wrap = true);

}  // namespace oploom
