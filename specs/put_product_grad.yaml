op: put_product_grad
doc: |
  Returns the gradient of the `values` that `put_along_axis` multiplied: for each, `upstream` times
  the other values in its cell, and times `arr` if that is given. It is right at zeros, and so is
  its own gradient.
public: false
dtypes:
  T: [floats]
  I: [indices]
inputs:
  upstream: {dtype: T, strided: true}
  indices: {dtype: I, strided: true}
  values: {dtype: T, strided: true, or_scalar: true}
  arr: {dtype: T, strided: true, optional: true}
attrs:
  axis: {type: axis, of: upstream, default: 0}
  broadcast: {type: bool, default: true}
let:
  # A product may be out of a narrow float's range while that of all its factors but one is not.
  narrow: T != float64
  scale: cast(upstream, float64) if narrow else upstream
  given: cast(values, float64) if narrow else values
  start: scale if arr is None else mul(scale, cast(arr, float64) if narrow else arr)
  # Zeros count as ones in the product, so that each factor can be divided out again.
  is_zero: ties(given, 0)
  factors: add(given, is_zero)
  products: put_along_axis(start, indices, factors, axis, "mul", broadcast=broadcast)
  # A zero `v` adds `v - 1` to 1. So `rest` is 1 if no other value is zero, is that other value if
  # just one is, which keeps the second derivative, and is negative otherwise.
  marks: relu_grad(sub(given, 1), is_zero)
  marked: put_along_axis(full_like(scale, 1), indices, marks, axis, "add", broadcast=broadcast)
  rest: sub(take_along_axis(marked, indices, axis, broadcast=broadcast), marks)
  others: >-
    mul(div(take_along_axis(products, indices, axis, broadcast=broadcast), factors),
        relu_grad(rest, add(rest, 1)))
outputs:
  y:
    dtype: T
    shape: >-
      with_dim(upstream.shape, axis, indices.shape[axis]) if broadcast and upstream.ndim > 1
      else indices.shape
composite:
  y: cast(others, T) if narrow else others
examples:
  - call: {upstream: [1, 1, 10], indices: [0, 0, 1, 1, 2, 2], values: [0, 3, 0, 0, 2, 4]}
    gives: {y: [3, 0, 0, 0, 40, 20]}
    grad: {values: [1, 1, 1, 1, 10, 10]}
tests:
  draw:
    upstream: normal([size + 1])
    indices: ids([size], 0, size + 1)
    values: uniform([size], 0.5, 1.5)
    arr: None if chance(0.5) else normal([size + 1])
