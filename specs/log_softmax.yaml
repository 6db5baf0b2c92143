op: log_softmax
doc: |
  Returns the logarithm of `softmax(x, axis)`, computed so that small probabilities do not vanish.

  A line that holds NaN or +inf, or nothing but -inf, gives NaN.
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
  x: log_softmax_grad(grad(y), x, axis)
examples:
  - call: {x: [1000, 0, -.inf]}
    gives: {y: [0, -1000, -.inf]}
  - call: {x: [[1, .nan], [.inf, 1], [-.inf, -.inf]]}
    gives: {y: [[.nan, .nan], [.nan, .nan], [.nan, .nan]]}
tests:
  sizes: [16, 128, 2048]
  tolerance: 32
  draw:
    x: uniform(any_shape(size), -1, 1)
    axis: between(-max(x.ndim, 1), max(x.ndim, 1) - 1)
benchmarks:
  4096 x 256: {x: "normal([4096, 256])"}
