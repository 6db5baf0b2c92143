op: sub
doc: Returns `x - y`, broadcast as in NumPy. Either may be a number. Integers wrap.
dtypes:
  T: [floats, integers]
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
  x: grad(z)
  y: mul(sum_like(grad(z), y) if y.ndim < z.ndim else grad(z), -1)
examples:
  - call: {x: [[1, 2], [3, 4]], y: [1, 2]}
    gives: {z: [[0, 0], [2, 2]]}
    grad: {x: [[1, 1], [1, 1]], y: [-2, -2]}
  - call: {x: 0, y: [1]}
    dtypes: {T: uint8}
    gives: {z: [255]}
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
