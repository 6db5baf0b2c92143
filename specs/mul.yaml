op: mul
doc: Returns `x * y`, broadcast as in NumPy. Either may be a number. Integers wrap.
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
  x: mul(grad(z), y)
  y: mul(grad(z), x)
examples:
  - call: {x: [[1, 2], [3, 4]], y: [10, 20]}
    gives: {z: [[10, 40], [30, 80]]}
    grad: {x: [[10, 20], [10, 20]], y: [4, 6]}
  - call: {x: [-32768, 300], y: [-1, 300]}
    dtypes: {T: int16}
    gives: {z: [-32768, 24464]}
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
