op: top_k
doc: |
  Returns the `k` largest values along `axis` and their positions, largest first, or the smallest
  if not `largest`.

  Equal values keep their order. All NaNs are equal and rank above every number, and -0.0 equals
  0.0. Without `sorted`, the same entries come in an order that is unspecified but repeatable.
dtypes:
  T: [floats, integers]
inputs:
  x: {dtype: T, strided: true}
attrs:
  k: {type: int, from_tensor: true}
  axis: {type: axis, of: x, default: -1}
  largest: {type: bool, default: true}
  sorted: {type: bool, default: true}
requires:
  - 0 <= k <= x.shape[axis]
outputs:
  values: {dtype: T, shape: "with_dim(x.shape, axis, k)"}
  indices: {dtype: int64, shape: values.shape}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none}
  scratch: >-
    On the CPU, for each thread: about 100 bytes for each of the k and under 2 for each element of a
    line, or 12 to 24 for each element if k is half the line or more; and a copy of up to 16 strided
    lines. Lines of up to 8 KB may take two copies of up to 32 instead. On a GPU, a copy of a strided
    input, up to a fifteenth of the input, and keys and positions where k is over 4,096, or 2,048 for
    8-byte dtypes.
grad:
  # One zero, stretched, so that the result is written once and no zeros are read.
  x: put_along_axis(broadcast_like(zeros([], T, x.device), x), indices, grad(values), axis)
examples:
  - call: {x: [1, 7, 7, 3], k: 2}
    gives: {values: [7, 7], indices: [1, 2]}
    grad: {x: [0, 1, 1, 0]}
  - call: {x: [[1, 4], [5, 2], [1, 3]], k: 2, axis: 0, largest: false}
    gives: {values: [[1, 2], [1, 3]], indices: [[0, 1], [2, 2]]}
  - call: {x: [-.inf, 5, -.inf, -.inf], k: 3}
    gives: {values: [5, -.inf, -.inf], indices: [1, 0, 2]}
  - call: {x: [1, 7, 7, 3, 7], k: 1}
    gives: {indices: [1]}
  - call: {x: [1, 7, 7, 3, 7], k: 2}
    gives: {indices: [1, 2]}
  - call: {x: [1, 7, 7, 3, 7], k: 4}
    gives: {indices: [1, 2, 4, 3]}
  - call: {x: [-0.0, .inf, 0.0, .nan, -0.0], k: 5}
    gives: {indices: [3, 1, 0, 2, 4]}
  - call: {x: [0, 255, 128, 127], k: 3}
    dtypes: {T: uint8}
    gives: {values: [255, 128, 127], indices: [1, 2, 3]}
  - call: {x: 5, k: 1}
    gives: {values: 5, indices: 0}
  - call: {x: [1, 2], k: 3}
    raises: ValueError
tests:
  sizes: [16, 32, 64, 256, 1024, 2048, 8192, 100000]
  draw:
    x: values(pick(any_shape(size), [size, min(size, 200000 // (size + 1)) // 3 + 1]))
    axis: between(-max(x.ndim, 1), max(x.ndim, 1) - 1)
    length: x.shape[axis]
    k: >-
      pick(between(min(length, 1), min(length, 8)), between(0, length // 16), between(0, length),
           length)
benchmarks:
  2 x 4, k 2: {x: "normal([2, 4])", k: 2}
  1 x 131072, k 50: {x: "normal([1, 131072])", k: 50}
  64 x 131072, k 50: {x: "normal([64, 131072])", k: 50}
  16384 x 256, k 8: {x: "normal([16384, 256])", k: 8}
  65536 x 8, k 2: {x: "normal([65536, 8])", k: 2}
  1 x 10000000, k 1000: {x: "normal([1, 10000000])", k: 1000}
  1024 x 4096, k 512: {x: "normal([1024, 4096])", k: 512}
  4096 x 1024, axis 0, k 16: {x: "normal([4096, 1024])", k: 16, axis: 0}
