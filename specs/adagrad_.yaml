op: adagrad_
doc: |
  Takes a step of Adagrad in place: `state += gradient ** 2`, and then
  `parameter -= lr * gradient / (sqrt(state) + eps)`.

  `state` starts as zeros, and for a 16-bit parameter is best kept in float32. A `SelectedRows`
  gradient touches its own rows only.
dtypes:
  T: [floats]
  S: [floats]
inputs:
  parameter: {dtype: T, mutated: true}
  state: {dtype: S, mutated: true}
  gradient: {dtype: T, layout: any}
attrs:
  lr: {type: float}
  eps: {type: float, default: 1.0e-10}
requires:
  - that: S == T or (S == float32 and T != float64)
    why: state has the parameter's dtype, or is float32 for a 16-bit parameter
    error: TypeError
  - state.shape == parameter.shape
  - gradient.shape == parameter.shape
  - lr >= 0 and eps >= 0
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {S: none}
  elementwise: true
  scratch: A copy of a table that has gaps, or is transposed under a `SelectedRows` gradient.
examples:
  - call: {parameter: [1, 2], state: [0, 9], gradient: [2, -4], lr: 5, eps: 0}
    gives: {parameter: [-4, 6], state: [4, 25]}
  - call: {parameter: [[1], [2]], state: [[0], [0]], gradient: {rows: [1], value: [[4]], height: 2}, lr: 1}
    dtypes: {T: float16, S: float32}
    gives: {parameter: [[1], [1]], state: [[0], [16]]}
  - call: {parameter: [1], state: [0], gradient: [1], lr: 1}
    dtypes: {T: float32, S: float16}
    raises: TypeError
  - call: {parameter: [1, 2], state: [0], gradient: [1, 1], lr: 1}
    raises: ValueError
  - call: {parameter: [1, 2], state: [0, 0], gradient: [1], lr: 1}
    raises: ValueError
  - call: {parameter: [1], state: [0], gradient: [1], lr: 1, eps: -1}
    raises: ValueError
tests:
  sizes: [16, 8192]
  draw:
    sparse: chance(0.5)
    row: pick([], [between(0, 40)], [2, 3])
    height: size + between(0, size + 3)
    parameter: normal([height] + row if sparse else any_shape(size))
    state: uniform(parameter.shape, 0, 2, dtype=float32 if T != float64 and chance(0.5) else T)
    gradient: >-
      selected_rows(distinct(size, height, dtype=int64), normal([size] + row), height) if sparse
      else normal(parameter.shape)
    lr: real(0, 2)
    eps: pick(0.0000000001, 0.01)
benchmarks:
  16384 rows of 1000000 x 64:
    parameter: normal([1000000, 64])
    state: uniform([1000000, 64], 0, 1)
    gradient: selected_rows(distinct(16384, 1000000, dtype=int64), normal([16384, 64]), 1000000)
    lr: 0.01
