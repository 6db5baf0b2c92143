op: log_softmax_grad
doc: Returns the gradient of a log-softmax's input `x`, from the gradient of its result.
public: false
dtypes:
  T: [floats]
inputs:
  upstream: {dtype: T}
  x: {dtype: T}
attrs:
  axis: {type: axis, of: x}
let:
  chances: softmax(x, axis)
  received: sum(upstream, axis, keepdim=True)
requires:
  - upstream.shape == x.shape
outputs:
  y: {dtype: T, shape: x.shape}
kernel:
  backends: [reference, cpu, cuda]
  scratch: >-
    For each thread, 4 bytes for each place along the last axis, and along another the larger of
    384 bytes a place and about 128 KB. Two or three columns take a copy of each tensor instead.
composite:
  y: sub(upstream, mul(chances, received))
grad:
  upstream: sub(grad(y), sum(mul(grad(y), chances), axis, keepdim=True))
  x: softmax_grad(mul(grad(y), mul(received, -1)), chances, axis)
examples:
  - call: {upstream: [4, 0], x: [3, 3], axis: 0}
    gives: {y: [2, -2]}
  - call: {upstream: [1, 2], x: [1], axis: 0}
    raises: ValueError
tests:
  sizes: [16, 128, 2048]
  tolerance: 32
  draw:
    upstream: normal(any_shape(size))
    x: uniform(upstream.shape, -1, 1)
    axis: between(-max(x.ndim, 1), max(x.ndim, 1) - 1)
