// Generated from specs/take_along_axis.yaml. Do not edit.
#pragma once

#include "oploom/runtime/value.h"

namespace oploom {

// Picks from each line of `arr` along `axis` the elements that the same line of `indices` names.
//
// `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end or,
// without `wrap`, are errors. With `broadcast`, the two are stretched against each other on the
// other axes, as in NumPy. Without it, `indices` may be smaller than `arr` there, as in PyTorch's
// `gather`.
//
// - Dtypes of `arr`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.
// - Dtypes of `indices`: int32, int64.
// - Requires: indices must have the rank of arr.
// - Requires: on the other axes, indices and arr must broadcast.
// - Requires: on the other axes, indices must be no larger than arr.
//
//   // arr = [[10, 20, 30], [40, 50, 60]]
//   // indices = [[2, 2], [0, -1]]
//   Tensor y = oploom::take_along_axis(arr, indices, 1);
//   // y = [[30, 30], [40, 60]]
Tensor take_along_axis(const Tensor& arr, const Tensor& indices, int64_t axis,
                       bool broadcast = true, bool wrap = true);

// The same, into tensors of the right shape and dtype. They may be strided, or overlap an input.
Tensor take_along_axis_out(const Tensor& y, const Tensor& arr, const Tensor& indices, int64_t axis,
                           bool broadcast = true, bool wrap = true);

}  // namespace oploom
