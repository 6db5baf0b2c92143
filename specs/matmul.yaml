op: matmul
doc: |
  Returns the matrix product of `x` and `y`, as NumPy's does.

  Axes before the last two are batches, and are broadcast. A 1-d `x` is a row and a 1-d `y` a column,
  whose axis the result lacks. 16-bit floats are multiplied and added in float32. The work is done
  by OpenBLAS or cuBLAS, which take matrices of fewer than 2^31 rows and columns.
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true}
  y: {dtype: T, strided: true}
let:
  columns: "y.shape[-1:] if y.ndim > 1 else []"
requires:
  - x.ndim >= 1 and y.ndim >= 1
  - x.shape[-1] == y.shape[max(y.ndim - 2, 0)]
  - broadcastable(x.shape[:-2], y.shape[:-2])
outputs:
  z: {dtype: T, shape: "broadcast(x.shape[:-2], y.shape[:-2]) + x.shape[-2:-1] + columns"}
kernel:
  backends: [reference, cpu, cuda]
  scratch: >-
    A copy of an input whose rows and columns both have gaps. On the CPU, also of a thin or small
    one; and for 16-bit floats the result as float32, and the inputs too unless one has few rows or
    columns.
grad:
  x: >-
    mul(expand_dims(grad(z), -1), y) if y.ndim == 1
    else matmul(expand_dims(grad(z), -2) if x.ndim == 1 else grad(z),
                transpose(y, [0, 1, 2, 3, 4, 5][:y.ndim - 2] + [-1, -2]))
  # Batches that share one `y` are stacked, so that no gradient is made for each of them.
  y: >-
    (mul(grad(z), x) if y.ndim == 1 else mul(expand_dims(x, -1), expand_dims(grad(z), -2))) if x.ndim == 1
    else matmul(expand_dims(grad(z), -2), x) if y.ndim == 1
    else matmul(transpose(reshape(x, [-1, y.shape[0]])), reshape(grad(z), [-1, y.shape[1]]))
    if x.ndim > 2 and y.ndim == 2 and y.size > 0
    else matmul(transpose(x, [0, 1, 2, 3, 4, 5][:x.ndim - 2] + [-1, -2]), grad(z))
examples:
  - call: {x: [[1, 2], [3, 4]], y: [[10], [1]]}
    gives: {z: [[12], [34]]}
    grad: {x: [[10, 1], [10, 1]], y: [[4], [6]]}
  - call: {x: [1, 2], y: [3, 4]}
    gives: {z: 11}
  - call: {x: [[], []], y: []}
    gives: {z: [0, 0]}
  - call: {x: [[1, 2]], y: [[1, 2]]}
    raises: ValueError
  - call: {x: 1, y: [1]}
    raises: ValueError
  - call: {x: [[[1]], [[1]]], y: [[[1]], [[1]], [[1]]]}
    raises: ValueError
tests:
  sizes: [16, 300]
  tolerance: 16
  draw:
    m: pick(size, between(1, 40))
    k: pick(size, between(1, 40))
    n: pick(size, between(1, 40)) if m < 100 or k < 100 else between(1, 9)
    x: normal(pick([k], [m, k], [m, k], [2, m, k], [2, 1, m, k]))
    y: normal(pick([k], [k, n], [k, n], [2, k, n], [1, 1, k, n]))
benchmarks:
  512 x 512 x 512: {x: "normal([512, 512])", y: "normal([512, 512])"}
