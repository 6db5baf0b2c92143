op: div
doc: Returns `x / y` for floats, broadcast as in NumPy. Either may be a number.
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true, or_scalar: true}
  y: {dtype: T, strided: true, or_scalar: true}
requires:
  - broadcastable(x.shape, y.shape)
outputs:
  z: {dtype: T, shape: "broadcast(x.shape, y.shape)", strided: true}
kernel:
  backends: [reference, cpu, cuda]
  elementwise: true
  scratch: At most a copy of each input that is transposed, and of a strided `out`.
grad:
  x: div(grad(z), y)
  y: mul(sum_like(mul(div(grad(z), y), div(x, y)), y), -1)
examples:
  - call: {x: [2, 4], y: 2}
    gives: {z: [1, 2]}
  - call: {x: [2, 4], y: [2]}
    gives: {z: [1, 2]}
    grad: {x: [0.5, 0.5], y: [-1.5]}
  - call: {x: [1, -1, 0], y: 0}
    gives: {z: [.inf, -.inf, .nan]}
  - call: {x: [1, 2], y: [1, 2, 3]}
    raises: ValueError
tests:
  sizes: [16, 512, 2048]
  draw:
    whole: any_shape(size)
    x: values(pick(whole, whole, [], whole[1:], whole[:-1] + [1]))
    y: values(pick(whole, whole, [], whole[1:], whole[:-1] + [1]))
benchmarks:
  2^22: {x: "normal([4194304])", y: "normal([4194304])"}
  4096 x 256 with a row: {x: "normal([4096, 256])", y: "normal([256])"}
