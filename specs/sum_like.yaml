op: sum_like
doc: Sums `x` over the axes along which `like` would be stretched to the shape of `x`.
public: false
hook: sum_like
dtypes:
  T: [floats]
inputs:
  x: {dtype: T, strided: true}
  like: {dtype: T, shape_only: true}
requires:
  - broadcasts_to(like.shape, x.shape)
outputs:
  y: {dtype: T, shape: like.shape}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none}
  scratch: 8 bytes for each sum along the last run of summed axes, and a copy of `x` or of the result if the kept axes are out of order or uneven.
grad:
  x: broadcast_like(grad(y), x)
examples:
  - call: {x: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], like: [[0], [0]]}
    gives: {y: [[14], [22]]}
  - call: {x: [1, 2], like: [0, 0, 0]}
    raises: ValueError
tests:
  sizes: [16, 128]
  tolerance: 8
  draw:
    order: pick([0, 1, 2, 3], [1, 0, 2, 3], [1, 2, 0, 3], [3, 1, 2, 0])
    x: normal(permuted([size, between(1, 5), between(1, 20), between(1, 3)], order))
    kept: "[pick(1, x.shape[0]), pick(1, x.shape[1]), pick(1, x.shape[2]), pick(1, x.shape[3])]"
    like: normal(kept[pick(0, 0, 1, 2, 4):])
