op: moe_combine
doc: |
  Returns each token's weighted sum of its experts' rows: `y[t]` is the sum over `j` of
  `weights[t, j] * rows[slots[t, j]]`.

  A slot of -1 adds nothing, whatever its weight, and has zero gradient. `weights` may have another
  float dtype than `rows`. The sum is taken in float32 or better and rounded once.
dtypes:
  T: [floats]
  I: [indices]
  W: [floats]
inputs:
  rows: {dtype: T, strided: true, doc: "[rows, width]"}
  slots: {dtype: I, doc: "[tokens, k], as from `moe_dispatch`."}
  weights: {dtype: W, doc: "[tokens, k]"}
let:
  dots: moe_combine_weights_grad(grad(y), rows, slots)
requires:
  - rows.ndim == 2 and slots.ndim == 2
  - weights.shape == slots.shape
outputs:
  y: {dtype: T, shape: "[slots.shape[0], rows.shape[1]]"}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none, I: none, W: none}
  scratch: Two words a slot, and a copy of `rows` if they are not contiguous.
grad:
  rows: moe_combine_rows_grad(grad(y), slots, weights, rows.shape[0])
  weights: dots if W == float32 and T != float64 else cast(dots, W)
examples:
  - call: {rows: [[1, 2], [10, 20], [5, 5]], slots: [[1, 0], [-1, 1]], weights: [[0.5, 2], [9, 1]]}
    gives: {y: [[7, 14], [10, 20]]}
    grad: {rows: [[2, 2], [1.5, 1.5], [0, 0]], weights: [[30, 3], [0, 30]]}
  - call: {rows: [[.nan], [3]], slots: [[-1, 1]], weights: [[.nan, 1]]}
    gives: {y: [[3]]}
  - call: {rows: [[1]], slots: [[1]], weights: [[1]]}
    raises: IndexError
  - call: {rows: [[1]], slots: [[-2]], weights: [[1]]}
    raises: IndexError
  - call: {rows: [1], slots: [[0]], weights: [[1]]}
    raises: ValueError
  - call: {rows: [[1]], slots: [[0]], weights: [[1, 1]]}
    raises: ValueError
tests:
  sizes: [16, 128, 2048]
  tolerance: 8
  draw:
    tokens: pick(size, between(0, 9))
    k: between(0, 4)
    height: between(0, tokens * k + 2)
    rows: normal([height, between(0, 40) if tokens == size and size > 9 else size])
    slots: ids([tokens, k], pick(0, -1) if height > 0 else -1, height)
    weights: normal([tokens, k])
benchmarks:
  4096 tokens, top 2, width 4096:
    rows: normal([8192, 4096])
    slots: reshape(distinct(8192, 8192), [4096, 2])
    weights: normal([4096, 2])
