op: cumsum
doc: |
  Returns the running sums along `axis`, or of the flattened tensor if `axis` is None.

  Bool and integers give int64 unless `dtype` says otherwise, and integers wrap. 16-bit floats are
  summed in float32 or better and rounded once. A float32 sum stays within 8 x 2^-23 x (the sum of
  the magnitudes so far) of the exact one. An infinity or NaN affects only the sums that include it.
dtypes:
  T: [all]
inputs:
  x: {dtype: T, strided: true}
attrs:
  axis: {type: axis, of: x, optional: true, from_tensor: true}
  dtype: {type: dtype, optional: true, keyword_only: true, doc: What to cast `x` to first.}
  exclusive: {type: bool, default: false, keyword_only: true, doc: Leave out each sum's own element.}
  reverse: {type: bool, default: false, keyword_only: true, doc: Sum from the end.}
let:
  summed: reshape(cumsum(grad(y), axis, exclusive=exclusive, reverse=not reverse), x.shape)
requires:
  - that: dtype is None or dtype != bool
    why: a sum cannot be a bool
    error: TypeError
outputs:
  y:
    dtype: dtype if dtype is not None else (T if is_float(T) else int64)
    shape: "[x.size] if axis is None else x.shape"
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none}
  scratch: >-
    On the CPU, up to 310 KB a thread, or 600 KB for transposed lines; a total for every 32 rows or
    more of a line that threads share; and at worst a copy of an input that is both permuted and
    cast. On a GPU, a total for each column of each tile, and a copy of an input that is strided or cast.
grad:
  x: summed if dtype is None else cast(summed, T)
examples:
  - call: {x: [1, 2, 3, 4]}
    gives: {y: [1, 3, 6, 10]}
    grad: {x: [4, 3, 2, 1]}
  - call: {x: [[1, 2], [3, 4]]}
    gives: {y: [1, 3, 6, 10]}
  - call: {x: [[1, 2], [3, 4], [5, 6]], axis: 0, exclusive: true, reverse: true}
    gives: {y: [[8, 10], [5, 6], [0, 0]]}
    grad: {x: [[0, 0], [1, 1], [2, 2]]}
  - call: {x: [100, 100, 100]}
    dtypes: {T: int8}
    gives: {y: [100, 200, 300]}
  - call: {x: [100, 100, 100], dtype: int8}
    dtypes: {T: int8}
    gives: {y: [100, -56, 44]}
  - call: {x: [0.9, 1.9, .nan, -2.9], dtype: int32}
    gives: {y: [0, 1, 1, -1]}
  - call: {x: [1, .inf, 2, -.inf, 3], exclusive: true}
    gives: {y: [0, 1, .inf, .inf, .nan]}
  - call: {x: [1, .nan, 2, 3], reverse: true}
    gives: {y: [.nan, .nan, 5, 3]}
  - call: {x: 5, axis: -1}
    gives: {y: 5}
  - call: {x: [1, 2], dtype: bool}
    raises: TypeError
tests:
  sizes: [16, 128, 512, 2048, 4096, 100000]
  tolerance: 8
  draw:
    x: values(pick(any_shape(size), [size, between(1, min(size, 200000 // (size + 1)) + 1)]))
    axis: pick(None, -1, 0, between(-max(x.ndim, 1), max(x.ndim, 1) - 1))
    dtype: >-
      pick(None, None, None, pick(float32, float64) if is_float(T) else int16,
           pick(uint8, int8, int32, int64))
benchmarks:
  2 x 4, axis 1: {x: "normal([2, 4])", axis: 1}
  "16777216": {x: "normal([16777216])"}
  262144, int64: {x: "normal([262144], dtype=int64)"}
  64 x 131072, axis 1: {x: "normal([64, 131072])", axis: 1}
  256 x 1024, axis 1: {x: "normal([256, 1024])", axis: 1}
  262144 x 16, axis 1: {x: "normal([262144, 16])", axis: 1}
  4096 x 4096, axis 0: {x: "normal([4096, 4096])", axis: 0}
  1048576 x 2, axis 0: {x: "normal([1048576, 2])", axis: 0}
