op: relu
doc: Returns `x` with its negative elements set to zero. NaN stays NaN, and the gradient at zero is zero.
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true}
outputs:
  y: {dtype: T, shape: x.shape}
kernel:
  backends: [reference, cpu, cuda]
  elementwise: true
  scratch: At most a copy of `x`, if it is transposed.
grad:
  x: relu_grad(grad(y), y)
examples:
  - call: {x: [-2, 0, 3]}
    gives: {y: [0, 0, 3]}
    grad: {x: [0, 0, 1]}
  - call: {x: [.nan, -.inf, .inf]}
    gives: {y: [.nan, 0, .inf]}
tests:
  sizes: [16, 512, 2048]
  draw:
    x: values(any_shape(size))
benchmarks:
  2^22: {x: "normal([4194304])"}
