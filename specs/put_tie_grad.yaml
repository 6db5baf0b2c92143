op: put_tie_grad
doc: |
  Returns the gradients of an `amin` or `amax` of `put_along_axis` that gave `result`. Each cell of
  `upstream` is shared evenly among the `values` that tie with its result, and its old value in `arr`
  if that took part. NaNs tie with each other.
public: false
dtypes:
  T: [floats]
  I: [indices]
inputs:
  upstream: {dtype: T}
  result: {dtype: T}
  indices: {dtype: I, strided: true}
  values: {dtype: T, strided: true, or_scalar: true}
  arr: {dtype: T, optional: true}
attrs:
  axis: {type: axis, of: upstream, default: 0}
  broadcast: {type: bool, default: true}
let:
  lines: with_dim(upstream.shape, axis, 1)
  index_lines: with_dim(indices.shape, axis, 1)
  stretched: >-
    with_dim(upstream.shape, axis, indices.shape[axis]) if broadcast and upstream.ndim > 1
    else indices.shape
  weights: put_tie_grad(full_like(upstream, 1), result, indices, values, arr, axis, broadcast)
requires:
  - max(indices.ndim, 1) == max(upstream.ndim, 1)
  - upstream.ndim <= 1 or (broadcasts_to(index_lines, lines) if broadcast else fits_within(index_lines, lines))
  - broadcasts_to(values.shape, stretched)
  - result.shape == upstream.shape and (arr is None or arr.shape == upstream.shape)
outputs:
  for_arr: {dtype: T, shape: upstream.shape}
  for_values: {dtype: T, shape: stretched}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {I: none}
  scratch: Up to 8 bytes a cell.
grad:
  upstream: >-
    put_along_axis(mul(grad(for_arr), weights.for_arr), indices, mul(grad(for_values), weights.for_values),
                   axis, "add", broadcast=broadcast)
  result: None
  values: None
  arr: None
examples:
  - call: {upstream: [6, 6], result: [5, 1], indices: [0, 0, 1], values: [5, 5, 0], arr: [5, 1]}
    gives: {for_arr: [2, 6], for_values: [2, 2, 0]}
    grad: {upstream: [1, 1]}
  - call: {upstream: [6, .inf], result: [.nan, 1], indices: [0, 0, 0], values: [.nan, 1, .nan]}
    gives: {for_arr: [0, 0], for_values: [3, 0, 3]}
  - call: {upstream: [1], result: [1], indices: [1], values: [1]}
    raises: IndexError
  - call: {upstream: [[1]], result: [[1]], indices: [0], values: 1}
    raises: ValueError
  - call: {upstream: [[1]], result: [[1]], indices: [[0, 0]], values: 1}
    raises: ValueError
  - call: {upstream: [1], result: [1], indices: [0], values: [1, 2]}
    raises: ValueError
  - call: {upstream: [1], result: [1, 2], indices: [0], values: [1]}
    raises: ValueError
tests:
  sizes: [8, 128, 512, 4096]
  draw:
    upstream: normal(any_shape(size))
    result: ids(upstream.shape, 0, 3, dtype=T)
    rank: max(upstream.ndim, 1)
    axis: between(-rank, rank - 1)
    other: between(0, rank - 1)
    broadcast: chance(0.6)
    length: upstream.shape[axis]
    count: pick(between(0, 4), length, between(0, 2 * length)) if length > 0 else 0
    narrowed: with_dim(upstream.shape, other, 1 if broadcast else between(0, upstream.shape[other]))
    index_shape: with_dim(pick(upstream.shape, narrowed), axis, count) if upstream.ndim > 0 else upstream.shape
    indices: ids(index_shape, pick(0, -length), max(length, 1))
    value_shape: pick(with_dim(upstream.shape, axis, count), []) if broadcast and upstream.ndim > 0 else index_shape
    values: ids(value_shape, 0, 3, dtype=T)
    arr: None if chance(0.3) else ids(upstream.shape, 0, 3, dtype=T)
benchmarks:
  1024 x 1024, axis 1:
    upstream: normal([1024, 1024])
    result: ids([1024, 1024], 0, 3, dtype=float32)
    indices: uniform([1024, 1024], 0, 1024)
    values: ids([1024, 1024], 0, 3, dtype=float32)
    axis: 1
