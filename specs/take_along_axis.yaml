op: take_along_axis
doc: |
  Picks from each line of `arr` along `axis` the elements that the same line of `indices` names.

  `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end or,
  without `wrap`, are errors. With `broadcast`, the two are stretched against each other on the
  other axes, as in NumPy. Without it, `indices` may be smaller than `arr` there, as in PyTorch's
  `gather`.
dtypes:
  T: [all]
  I: [indices]
inputs:
  arr: {dtype: T, strided: true}
  indices: {dtype: I, strided: true}
attrs:
  axis: {type: axis, of: arr}
  broadcast: {type: bool, default: true, keyword_only: true}
  wrap: {type: bool, default: true, keyword_only: true}
let:
  lines: with_dim(arr.shape, axis, 1)
  index_lines: with_dim(indices.shape, axis, 1)
  stretched: with_dim(y.shape, axis, arr.shape[axis]) if broadcast and arr.ndim > 1 else arr.shape
  no_gradient: >-
    broadcast_like(zeros([], T, arr.device), arr) if stretched == arr.shape
    else zeros(stretched, T, arr.device)
requires:
  - that: max(indices.ndim, 1) == max(arr.ndim, 1)
    why: indices must have the rank of arr
  - that: not broadcast or broadcastable(index_lines, lines)
    why: on the other axes, indices and arr must broadcast
  - that: broadcast or arr.ndim <= 1 or fits_within(index_lines, lines)
    why: on the other axes, indices must be no larger than arr
outputs:
  y: {dtype: T, shape: "broadcast(lines, indices.shape) if broadcast and arr.ndim > 1 else indices.shape"}
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none, I: none}
  scratch: >-
    At most one copy each of `arr` and `indices`, a word an index if it is broadcast along rows, and
    1 MiB a thread along an outer axis.
grad:
  arr: >-
    put_along_axis(no_gradient, indices, grad(y), axis, "add", broadcast=broadcast)
examples:
  - call: {arr: [[10, 20, 30], [40, 50, 60]], indices: [[2, 2], [0, -1]], axis: 1}
    gives: {y: [[30, 30], [40, 60]]}
    grad: {arr: [[0, 0, 2], [1, 0, 1]]}
  - call: {arr: [[1, 2, 3], [4, 5, 6]], indices: [[1]], axis: 0}
    gives: {y: [[4, 5, 6]]}
  - call: {arr: [[1, 2, 3], [4, 5, 6]], indices: [[1]], axis: 0, broadcast: false}
    gives: {y: [[4]]}
  - call: {arr: [[1, 2, 3]], indices: [[0], [2], [0]], axis: 1}
    gives: {y: [[1], [3], [1]]}
    grad: {arr: [[2, 0, 1]]}
  - call: {arr: 7, indices: 0, axis: -1}
    gives: {y: 7}
  - call: {arr: [1, 2, 3], indices: [0, 3], axis: 0}
    raises: IndexError
  - call: {arr: [1, 2, 3], indices: [-4], axis: 0}
    raises: IndexError
  - call: {arr: [1, 2, 3], indices: [0, -1], axis: 0, wrap: false}
    raises: IndexError
  - call: {arr: [], indices: [0], axis: 0}
    raises: IndexError
  - call: {arr: [[1, 2]], indices: [0], axis: 0}
    raises: ValueError
  - call: {arr: [[1, 2]], indices: [[0, 0, 0]], axis: 0}
    raises: ValueError
  - call: {arr: [[1], [2]], indices: [[0, 0]], axis: 0, broadcast: false}
    raises: ValueError
tests:
  sizes: [8, 128, 512, 16384]
  draw:
    shape: any_shape(size)
    rank: max(len(shape), 1)
    axis: between(-rank, rank - 1)
    other: between(0, rank - 1)
    broadcast: chance(0.6)
    wrap: chance(0.7)
    length: shape[axis]
    count: pick(between(0, 4), length, between(0, 2 * length)) if length > 0 else 0
    narrowed: with_dim(shape, other, 1 if broadcast else between(0, shape[other]))
    stretch_arr: broadcast and other != (axis + rank) % rank and chance(0.2)
    arr: values(narrowed if stretch_arr else shape)
    index_shape: with_dim(pick(shape, narrowed), axis, count) if len(shape) > 0 else shape
    indices: ids(index_shape, pick(0, -length) if wrap else 0, max(length, 1))
benchmarks:
  1024 x 1024, axis 1: {arr: "normal([1024, 1024])", indices: "uniform([1024, 1024], 0, 1024)", axis: 1}
  1024 x 1024, axis 0: {arr: "normal([1024, 1024])", indices: "uniform([1024, 1024], 0, 1024)", axis: 0}
  400000 rows of 64 from 50000:
    {arr: "normal([50000, 64])", indices: "uniform([400000, 1], 0, 50000)", axis: 0}
