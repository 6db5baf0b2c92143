op: relu_grad
doc: Returns `upstream` with zeros where `result` is zero or less.
public: false
dtypes:
  T: [floats]
inputs:
  upstream: {dtype: T, strided: true}
  result: {dtype: T, strided: true}
requires:
  - upstream.shape == result.shape
outputs:
  y: {dtype: T, shape: result.shape}
kernel:
  backends: [reference, cpu, cuda]
  elementwise: true
  scratch: At most a copy of each input that is transposed.
grad:
  upstream: relu_grad(grad(y), result)
  result: None
examples:
  - call: {upstream: [5, .inf, 7], result: [1, 0, .nan]}
    gives: {y: [5, 0, 7]}
  - call: {upstream: [1, 2], result: [1]}
    raises: ValueError
tests:
  sizes: [16, 512, 2048]
  draw:
    upstream: values(any_shape(size))
    result: values(upstream.shape)
