op: softmax
doc: |
  Returns `exp(x)` divided by its sum along `axis`, computed so that nothing overflows.

  An element of -inf gives 0. A line that holds NaN or +inf, or nothing but -inf, gives NaN.
dtypes:
  T: [floats]
inputs:
  x: {dtype: T}
attrs:
  axis: {type: axis, of: x, default: -1}
outputs:
  y: {dtype: T, shape: x.shape}
kernel:
  backends: [reference, cpu, cuda]
  scratch: >-
    For each thread, 4 bytes for each place along the last axis, and along another the larger of
    384 bytes a place and about 128 KB. Two or three columns take a copy of each tensor instead.
grad:
  x: softmax_grad(grad(y), y, axis)
examples:
  - call: {x: [1000, 1000, -.inf]}
    gives: {y: [0.5, 0.5, 0]}
  - call: {x: [[1, .nan], [.inf, 1], [-.inf, -.inf], [-9, -9]]}
    gives: {y: [[.nan, .nan], [.nan, .nan], [.nan, .nan], [0.5, 0.5]]}
  - call: {x: [[1, .nan, -.inf], [1, 2, 3]], axis: 0}
    gives: {y: [[0.5, .nan, 0], [0.5, .nan, 1]]}
tests:
  sizes: [16, 128, 2048]
  tolerance: 32
  draw:
    x: normal(any_shape(size))
    axis: between(-max(x.ndim, 1), max(x.ndim, 1) - 1)
benchmarks:
  4096 x 256: {x: "normal([4096, 256])"}
  64 x 131072: {x: "normal([64, 131072])"}
