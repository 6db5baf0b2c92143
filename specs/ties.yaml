op: ties
doc: Returns 1 where `x` equals `y` or both are NaN, and 0 elsewhere, broadcast as in NumPy.
public: false
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true}
  y: {dtype: T, strided: true, or_scalar: true}
requires:
  - broadcastable(x.shape, y.shape)
outputs:
  z: {dtype: T, shape: "broadcast(x.shape, y.shape)"}
kernel:
  backends: [reference, cpu, cuda]
  elementwise: true
  scratch: A copy of each input that is transposed.
grad:
  x: None
  y: None
examples:
  - call: {x: [1, 2, .nan, .nan, 3, -0.0], y: [1, 3, .nan, 3, .nan, 0]}
    gives: {z: [1, 0, 1, 0, 0, 1]}
  - call: {x: [1, 2], y: [1, 2, 3]}
    raises: ValueError
tests:
  sizes: [16, 1024]
  draw:
    x: values(any_shape(size))
    y: pick(x, values(x.shape), values([]))
