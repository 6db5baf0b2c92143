op: embedding_bag_adagrad_
doc: |
  Takes a step of Adagrad on the rows of `weight` that `embedding_bag` read, given the gradient of
  its result, and without storing the table's gradient.

  A row's gradient `g` is summed over all of its ids first. Then `state += g ** 2` and
  `weight -= lr * g / (sqrt(state) + eps)`. If `rowwise`, `state` has one number a row, to which the
  mean of `g ** 2` is added. `state` starts as zeros, and for a 16-bit table is best kept in float32.
dtypes:
  T: [floats]
  S: [floats]
  I: [indices]
  O: [indices]
inputs:
  weight: {dtype: T, mutated: true}
  state: {dtype: S, mutated: true}
  ids: {dtype: I}
  offsets: {dtype: O}
  grad: {dtype: T, strided: true}
  per_id_weights: {dtype: T, optional: true, keyword_only: true}
attrs:
  lr: {type: float, keyword_only: true}
  mode: {type: enum, choices: [sum, mean, max], default: sum, keyword_only: true}
  padding_idx: {type: int, optional: true, keyword_only: true}
  eps: {type: float, default: 1.0e-10, keyword_only: true}
  rowwise: {type: bool, default: false, keyword_only: true}
requires:
  - that: S == T or (S == float32 and T != float64)
    why: state has the table's dtype, or is float32 for a 16-bit table
    error: TypeError
  - ids.ndim == 1 and weight.ndim == 2 and offsets.ndim == 1
  - state.shape == (weight.shape[:1] if rowwise else weight.shape)
  - grad.shape == [offsets.size - 1, weight.shape[1]]
  - per_id_weights is None or (per_id_weights.shape == ids.shape and mode == "sum")
  - padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]
  - lr >= 0 and eps >= 0 and (mode != "max" or ids.size < 2147483648)
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {S: none, I: none, O: none}
  scratch: >-
    Eight words an id and two widened rows for every 256 ids; for `max`, 4 bytes an element of `grad`
    too. A copy of a table that has gaps or is transposed.
examples:
  - call: {weight: [[1], [2]], state: [[0], [7]], ids: [1, 1], offsets: [0, 1, 2], grad: [[1], [2]], lr: 2, eps: 0}
    gives: {weight: [[1], [0.5]], state: [[0], [16]]}
  - call: {weight: [[0, 0]], state: [3], ids: [0], offsets: [0, 1], grad: [[1, -1]], lr: 1, eps: 0, rowwise: true}
    gives: {weight: [[-0.5, 0.5]], state: [4]}
  - call: {weight: [[1], [2]], state: [[0], [0]], ids: [0, 2], offsets: [0, 2], grad: [[1]], lr: 1}
    raises: IndexError
  - call: {weight: [[1], [2]], state: [[0], [0]], ids: [0, 1], offsets: [0, 3], grad: [[1]], lr: 1}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1]], lr: 1}
    dtypes: {T: float32, S: float64}
    raises: TypeError
  - call: {weight: [1], state: [0], ids: [0], offsets: [0, 1], grad: [[1]], lr: 1}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1]], lr: 1, rowwise: true}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1], [1]], lr: 1}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1]], lr: 1, per_id_weights: [1], mode: mean}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1]], lr: 1, padding_idx: 1}
    raises: ValueError
  - call: {weight: [[1]], state: [[0]], ids: [0], offsets: [0, 1], grad: [[1]], lr: -1}
    raises: ValueError
tests:
  sizes: [64, 256, 2048]
  tolerance: 256
  draw:
    mode: pick("sum", "mean", "max")
    rowwise: chance(0.4)
    height: pick(between(1, 9), between(1, 100))
    weight: normal([height, between(0, 150 if 17 < size < 100 else 24)])
    state: >-
      uniform([height] if rowwise else weight.shape, 1, 4,
              dtype=float32 if T != float64 and chance(0.5) else T)
    ids: ids([size], 0, height)
    offsets: partition(pick(between(1, 4), between(1, size + 1)), size)
    # A step levels off as its terms grow, while their rounding errors do not. So they stay small.
    reach: 16.0 / float(max(size, 8))
    grad: uniform([offsets.size - 1, weight.shape[1]], -reach, reach)
    per_id_weights: normal([size]) if mode == "sum" and chance(0.5) else None
    padding_idx: between(-height, height - 1) if chance(0.5) else None
    lr: real(0, 1)
benchmarks:
  1000000 x 64, 2048 bags of 20 Zipf ids:
    weight: normal([1000000, 64])
    state: uniform([1000000, 64], 0, 1)
    ids: zipf([40960], 1000000)
    offsets: partition(2048, 40960)
    grad: normal([2048, 64])
    lr: 0.01
