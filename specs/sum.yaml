op: sum
doc: |
  Returns the sum of `x` along `axis`, or of all of it. With `keepdim`, a summed axis stays, with
  extent 1.

  Floats are totalled in float64, 16-bit ones by way of float32, and rounded once. Bool and integers
  give int64, which wraps.
dtypes:
  T: [all]
inputs:
  x: {dtype: T, strided: true}
attrs:
  axis: {type: axis, of: x, optional: true}
  keepdim: {type: bool, default: false}
let:
  reduced: >-
    ([1, 1, 1, 1, 1, 1, 1, 1][:x.ndim] if keepdim else []) if axis is None or x.ndim == 0
    else with_dim(x.shape, axis, 1) if keepdim else without_dim(x.shape, axis)
outputs:
  y: {dtype: T if is_float(T) else int64, shape: reduced}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none}
  scratch: 8 bytes for each 64 elements at most, and a copy of `x` or of the result if the kept axes are out of order or uneven.
grad:
  x: >-
    broadcast_like(grad(y) if axis is None or keepdim or x.ndim == 0
                   else expand_dims(grad(y), axis), x)
examples:
  - call: {x: [[1, 2, 3], [4, 5, 6]], axis: 1}
    gives: {y: [6, 15]}
    grad: {x: [[1, 1, 1], [1, 1, 1]]}
  - call: {x: [[1, 2, 3], [4, 5, 6]], keepdim: true}
    gives: {y: [[21]]}
  - call: {x: [100, 100, 100]}
    dtypes: {T: int8}
    gives: {y: 300}
  - call: {x: [2048, 1, 1]}
    dtypes: {T: float16}
    gives: {y: 2050}
  - call: {x: [[1, .inf, .inf, 1], [2, 3, -.inf, .nan]], axis: 0}
    gives: {y: [3, .inf, .nan, .nan]}
  - call: {x: []}
    gives: {y: 0}
tests:
  sizes: [16, 48, 128, 512, 1024, 16384]
  tolerance: 8
  draw:
    x: normal(any_shape(size)) if is_float(T) else values(any_shape(size))
    axis: pick(None, between(-max(x.ndim, 1), max(x.ndim, 1) - 1), max(x.ndim, 1) - 1, 0)
benchmarks:
  2^22: {x: "normal([4194304])"}
  4096 x 1024, axis 0: {x: "normal([4096, 1024])", axis: 0}
