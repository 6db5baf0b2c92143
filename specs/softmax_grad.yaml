op: softmax_grad
doc: Returns the gradient of a softmax's input, from its `result` and that result's gradient.
public: false
dtypes:
  T: [floats]
inputs:
  upstream: {dtype: T}
  result: {dtype: T}
attrs:
  axis: {type: axis, of: result}
requires:
  - upstream.shape == result.shape
outputs:
  y: {dtype: T, shape: result.shape}
kernel:
  backends: [reference, cpu, cuda]
  scratch: >-
    For each thread, 4 bytes for each place along the last axis, and along another the larger of
    384 bytes a place and about 128 KB. Two or three columns take a copy of each tensor instead.
composite:
  y: mul(result, sub(upstream, sum(mul(upstream, result), axis, keepdim=True)))
grad:
  upstream: softmax_grad(grad(y), result, axis)
  result: >-
    sub(mul(grad(y), sub(upstream, sum(mul(upstream, result), axis, keepdim=True))),
        mul(upstream, sum(mul(grad(y), result), axis, keepdim=True)))
examples:
  - call: {upstream: [4, 0], result: [0.5, 0.5], axis: 0}
    gives: {y: [1, -1]}
  - call: {upstream: [1, 2], result: [1], axis: 0}
    raises: ValueError
tests:
  sizes: [16, 128, 2048]
  tolerance: 32
  draw:
    upstream: normal(any_shape(size))
    result: uniform(upstream.shape, 0.1, 1)
    axis: between(-max(result.ndim, 1), max(result.ndim, 1) - 1)
