op: sort
doc: |
  Sorts along `axis`, and returns the values and the positions that they came from.

  The sort is stable, and orders NaNs and zeros as `top_k` does.
dtypes:
  T: [floats, integers]
inputs:
  x: {dtype: T}
attrs:
  axis: {type: axis, of: x, default: -1}
  descending: {type: bool, default: false}
outputs:
  values: {dtype: T, shape: x.shape}
  indices: {dtype: int64, shape: x.shape}
composite: top_k(x, x.shape[axis], axis, largest=descending)
grad:
  x: put_along_axis(broadcast_like(zeros([], T, x.device), x), indices, grad(values), axis)
examples:
  - call: {x: [7, 1, 7, 3]}
    gives: {values: [1, 3, 7, 7], indices: [1, 3, 0, 2]}
  - call: {x: [7, .nan, 7, -.inf], descending: true}
    gives: {values: [.nan, 7, 7, -.inf], indices: [1, 0, 2, 3]}
tests:
  sizes: [16, 4096]
  draw:
    x: values(any_shape(size))
    axis: between(-max(x.ndim, 1), max(x.ndim, 1) - 1)
benchmarks:
  "1000000": {x: "normal([1000000])"}
  32768 x 32: {x: "normal([32768, 32])"}
  1024 x 4096: {x: "normal([1024, 4096])"}
