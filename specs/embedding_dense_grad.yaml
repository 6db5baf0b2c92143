op: embedding_dense_grad
doc: |
  The gradient of `embedding` with respect to a table of `height` rows: each row is the sum of the
  rows of `y_grad` whose id names it.
public: false
dtypes:
  T: [floats]
  I: [indices]
inputs:
  ids: {dtype: I}
  y_grad: {dtype: T, strided: true}
attrs:
  height: {type: int}
  padding_idx: {type: int, optional: true}
requires:
  - y_grad.ndim >= 1 and y_grad.shape[:-1] == ids.shape
  - height >= 0
  - padding_idx is None or -height <= padding_idx < height
outputs:
  table: {dtype: T, shape: "[height] + y_grad.shape[-1:]"}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {I: none}
  scratch: >-
    Four words an id, and two widened rows for every 256 ids; or, for narrow rows on the CPU, a byte a
    row, up to 18 words an id, and two widened rows a thread for every 256 ids.
composite:
  table: >-
    put_along_axis(
      put_along_axis(zeros([height, y_grad.shape[-1]], T, y_grad.device),
                     reshape(ids, [ids.size, 1]), reshape(y_grad, [ids.size, y_grad.shape[-1]]), 0, "add"),
      full([0 if padding_idx is None else 1, 1], 0 if padding_idx is None else padding_idx, int64, y_grad.device),
      0, 0)
grad:
  y_grad: embedding(ids, grad(table), padding_idx)
examples:
  - call: {ids: [2, 0, 2], y_grad: [[1, 2], [3, 4], [5, 6]], height: 3}
    gives: {table: [[3, 4], [0, 0], [6, 8]]}
  - call: {ids: [0, 2, 2], y_grad: [[1], [2], [3]], height: 3, padding_idx: 0}
    gives: {table: [[0], [0], [5]]}
  - call: {ids: [2], y_grad: [[1]], height: 2}
    raises: IndexError
  - call: {ids: [0], y_grad: [[1], [2]], height: 2}
    raises: ValueError
  - call: {ids: [0], y_grad: [[1]], height: -1}
    raises: ValueError
  - call: {ids: [0], y_grad: [[1]], height: 2, padding_idx: 2}
    raises: ValueError
tests:
  sizes: [32, 256, 768, 8192]
  tolerance: 64  # What a chunk of 256 equal terms can lose.
  draw:
    height: pick(between(1, 9), between(1, 500))
    width: pick(between(0, 40), between(1, 300)) if 17 < size < 300 else between(1, 20)
    ids: ids(pick([size], any_shape(size)) if size < 100 else [size], 0, height)
    y_grad: normal(ids.shape + [width])
    padding_idx: between(-height, height - 1) if chance(0.5) else None
benchmarks:
  1000000 x 64, 65536 Zipf ids:
    {ids: "zipf([65536], 1000000)", y_grad: "normal([65536, 64])", height: 1000000}
  50257 x 768, 8192 Zipf ids:
    {ids: "zipf([8192], 50257)", y_grad: "normal([8192, 768])", height: 50257}
