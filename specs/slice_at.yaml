op: slice_at
doc: Returns a view of `x` at one `index` along `axis`, which the result lacks.
public: false
dtypes:
  T: [all]
inputs:
  x: {dtype: T, strided: true}
attrs:
  axis: {type: axis, of: x}
  index: {type: int}
requires:
  - x.ndim >= 1
  - that: -x.shape[axis] <= index < x.shape[axis]
    error: IndexError
outputs:
  y: {dtype: T, shape: "without_dim(x.shape, axis)"}
view: x
grad:
  x: slice_grad(expand_dims(grad(y), axis), x, axis, index, None if index == -1 else index + 1)
examples:
  - call: {x: [[0, 1, 2], [3, 4, 5]], axis: 1, index: -1}
    gives: {y: [2, 5]}
    grad: {x: [[0, 0, 1], [0, 0, 1]]}
  - call: {x: [0, 1], axis: 0, index: 2}
    raises: IndexError
tests:
  draw:
    x: values([between(1, 3), size, between(1, 3)])
    axis: between(-3, 2) if size > 0 else 0
    index: between(-x.shape[axis], x.shape[axis] - 1)
