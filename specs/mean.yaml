op: mean
doc: |
  Returns the mean of `x` along `axis`, or of all of it. With `keepdim`, a reduced axis stays, with
  extent 1.

  It is totalled as `sum` is, and rounded once. The mean of no elements is NaN.
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true}
attrs:
  axis: {type: axis, of: x, optional: true}
  keepdim: {type: bool, default: false}
let:
  reduced: >-
    ([1, 1, 1, 1, 1, 1, 1, 1][:x.ndim] if keepdim else []) if axis is None or x.ndim == 0
    else with_dim(x.shape, axis, 1) if keepdim else without_dim(x.shape, axis)
  count: max(x.size if axis is None else x.shape[axis], 1)
  kept: grad(y) if axis is None or keepdim or x.ndim == 0 else expand_dims(grad(y), axis)
outputs:
  y: {dtype: T, shape: reduced}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none}
  scratch: 8 bytes for each 64 elements at most, and a copy of `x` or of the result if the kept axes are out of order or uneven.
grad:
  # The count may be too large for a 16-bit float.
  x: >-
    broadcast_like(div(kept, count) if T in [float32, float64]
                   else cast(div(cast(kept, float32), count), T), x)
examples:
  - call: {x: [[1, 2], [4, 8]], axis: 1}
    gives: {y: [1.5, 6]}
    grad: {x: [[0.5, 0.5], [0.5, 0.5]]}
  - call: {x: [60000, 60000]}
    dtypes: {T: float16}
    gives: {y: 60000}
  - call: {x: []}
    gives: {y: .nan}
tests:
  sizes: [16, 128, 512, 1024, 16384]
  tolerance: 8
  draw:
    x: normal(any_shape(size))
    axis: pick(None, between(-max(x.ndim, 1), max(x.ndim, 1) - 1), max(x.ndim, 1) - 1, 0)
benchmarks:
  2^22: {x: "normal([4194304])"}
