op: put_product_grad
doc: |
  Returns the gradient of the `values` that `put_along_axis` multiplied: for each, `upstream` times
  the other values in its cell, and times `arr` if that is given. Its own value has no say, be it zero
  or infinite, and the product may leave float64's range on the way.
public: false
dtypes:
  T: [floats]
  I: [indices]
inputs:
  upstream: {dtype: T}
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
  # For the gradients. A value that is not zero is divided out of each other one's result.
  nothing: zeros_like(upstream)
  is_zero: ties(values, 0)
  factors: add(values, is_zero)
  at_zeros: relu_grad(grad(y), broadcast_like(is_zero, y))
  ratios: div(sub(grad(y), at_zeros), factors)
  ratio_sums: put_along_axis(nothing, indices, ratios, axis, "add", broadcast=broadcast)
  by_factors: mul(y, sub(take_along_axis(ratio_sums, indices, axis, broadcast=broadcast), ratios))
  # The result of a zero depends on another value if there is no further zero beside the two.
  zero_counts: put_along_axis(nothing, indices, is_zero, axis, "add", broadcast=broadcast)
  zero_sums: put_along_axis(nothing, indices, at_zeros, axis, "add", broadcast=broadcast)
  other_zeros: sub(take_along_axis(zero_counts, indices, axis, broadcast=broadcast), is_zero)
  by_a_zero: >-
    mul(put_product_grad(upstream, indices, factors, arr, axis, broadcast),
        sub(take_along_axis(zero_sums, indices, axis, broadcast=broadcast), at_zeros))
  but_upstream: put_product_grad(full_like(upstream, 1), indices, values, arr, axis, broadcast)
  but_arr: put_product_grad(upstream, indices, values, None, axis, broadcast)
requires:
  - max(indices.ndim, 1) == max(upstream.ndim, 1)
  - upstream.ndim <= 1 or (broadcasts_to(index_lines, lines) if broadcast else fits_within(index_lines, lines))
  - broadcasts_to(values.shape, stretched)
  - arr is None or arr.shape == upstream.shape
outputs:
  y: {dtype: T, shape: stretched}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {I: none}
  scratch: Up to 16 bytes a cell, and on a GPU a few words an index.
grad:
  upstream: put_along_axis(nothing, indices, mul(grad(y), but_upstream), axis, "add", broadcast=broadcast)
  values: add(by_factors, relu_grad(by_a_zero, ties(other_zeros, 1)))
  arr: put_along_axis(nothing, indices, mul(grad(y), but_arr), axis, "add", broadcast=broadcast)
examples:
  - call: {upstream: [1, 1, 10], indices: [0, 0, 1, 1, 2, 2], values: [0, 3, 0, 0, 2, 4]}
    gives: {y: [3, 0, 0, 0, 40, 20]}
    grad: {values: [1, 1, 1, 1, 10, 10]}
  - call: {upstream: [1, 1], indices: [0, 0, 0, 1, 1, 1], values: [0, 3, 5, 0, 0, 7]}
    gives: {y: [15, 0, 0, 0, 0, 0]}
    grad: {values: [8, 5, 3, 7, 7, 0]}
  - call: {upstream: [1, 1, 1], indices: [0, 0, 1, 1, 2, 2, 2], values: [.inf, -2, .nan, 3, .inf, 0, 2]}
    gives: {y: [-2, .inf, 3, .nan, 0, .inf, .nan]}
  - call: {upstream: [1, 1], indices: [0, 0, 1, 1], values: [1.0e+300, 1.0e+300, 1.0e-300, 1.0e-300]}
    dtypes: {T: float64}
    gives: {y: [1.0e+300, 1.0e+300, 1.0e-300, 1.0e-300]}
  - call: {upstream: [1], indices: [1], values: [1]}
    raises: IndexError
  - call: {upstream: [[1]], indices: [0], values: 1}
    raises: ValueError
  - call: {upstream: [[1]], indices: [[0, 0]], values: 1}
    raises: ValueError
  - call: {upstream: [1], indices: [0], values: [1, 2]}
    raises: ValueError
  - call: {upstream: [1], indices: [0], values: [1], arr: [1, 2]}
    raises: ValueError
tests:
  sizes: [8, 128, 512, 4096]
  tolerance: 16
  draw:
    upstream: normal(any_shape(size))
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
    # Long products are of powers of two, which do not round in any order.
    values: uniform(value_shape, 0.5, 1.5) if size <= 9 else ids(value_shape, pick(-2, 1), 3, dtype=T)
    arr: None if chance(0.5) else normal(upstream.shape)
benchmarks:
  1024 x 1024, axis 1:
    upstream: normal([1024, 1024])
    indices: uniform([1024, 1024], 0, 1024)
    values: normal([1024, 1024])
    axis: 1
