op: sgd_
doc: |
  Takes a step of gradient descent in place: `parameter -= lr * gradient`.

  A `SelectedRows` gradient touches its own rows only.
dtypes:
  T: [floats]
inputs:
  parameter: {dtype: T, mutated: true}
  gradient: {dtype: T, layout: any}
attrs:
  lr: {type: float}
requires:
  - gradient.shape == parameter.shape
  - lr >= 0
kernel:
  backends: [reference, cpu, cuda]
  elementwise: true
  scratch: A copy of a table that has gaps, or is transposed under a `SelectedRows` gradient.
examples:
  - call: {parameter: [1, 2], gradient: [2, -4], lr: 0.5}
    gives: {parameter: [0, 4]}
  - call: {parameter: [[1], [2], [3]], gradient: {rows: [2], value: [[4]], height: 3}, lr: 0.25}
    gives: {parameter: [[1], [2], [2]]}
  - call: {parameter: [1, 2], gradient: [1], lr: 1}
    raises: ValueError
  - call: {parameter: [1], gradient: [1], lr: -1}
    raises: ValueError
tests:
  sizes: [16, 8192]
  draw:
    sparse: chance(0.5)
    row: pick([], [between(0, 40)], [2, 3])
    height: size + between(0, size + 3)
    parameter: values([height] + row if sparse else any_shape(size))
    gradient: >-
      selected_rows(distinct(size, height, dtype=int64), values([size] + row), height) if sparse
      else values(parameter.shape)
    lr: real(0, 2)
benchmarks:
  16384 rows of 1000000 x 64:
    parameter: normal([1000000, 64])
    gradient: selected_rows(distinct(16384, 1000000, dtype=int64), normal([16384, 64]), 1000000)
    lr: 0.01
