op: put_along_axis
doc: |
  Returns `arr` with `values` written into each line along `axis`, at the places that the same line
  of `indices` names.

  `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end or,
  without `wrap`, are errors. With `broadcast`, it is stretched to `arr`'s shape on the other axes
  and `values` to that, as in NumPy. Without it, `indices` may be smaller than `arr` and `values`,
  as in PyTorch's `scatter`.

  Where several values meet in a cell, `assign` keeps the last and the other reductions combine
  them, with the cell's old value if `include_self`. `amin` and `amax` pass NaN on, rank -0.0 below
  0.0, and share the gradient among ties. An integer `mean` sums in 64 bits and rounds down.
dtypes:
  T: [all]
  I: [indices]
inputs:
  arr: {dtype: T, strided: true}
  indices: {dtype: I, strided: true}
  values: {dtype: T, strided: true, or_scalar: true}
attrs:
  axis: {type: axis, of: arr}
  reduce: {type: enum, choices: [assign, add, mul, mean, amin, amax], default: assign}
  include_self: {type: bool, default: true, keyword_only: true}
  broadcast: {type: bool, default: true, keyword_only: true}
  wrap: {type: bool, default: true, keyword_only: true}
let:
  lines: with_dim(arr.shape, axis, 1)
  index_lines: with_dim(indices.shape, axis, 1)
  stretched: with_dim(arr.shape, axis, indices.shape[axis]) if arr.ndim > 1 else indices.shape
  # For the gradients. Without `broadcast`, only a corner of `values` may be used.
  cropped: not broadcast and values.ndim > 0 and values.shape != indices.shape
  corner: cumsum(full_like(indices, 1), axis, exclusive=True)
  used: take_along_axis(values, corner, axis, broadcast=False) if cropped else values
  mean_share: put_mean_grad(grad(y), indices, axis, include_self, broadcast)
  tie_shares: put_tie_grad(grad(y), y, indices, used, arr if include_self else None, axis, broadcast)
  used_grad: >-
    take_last(grad(y), indices, axis, broadcast=broadcast) if reduce == "assign"
    else take_along_axis(grad(y), indices, axis, broadcast=broadcast) if reduce == "add"
    else take_along_axis(mean_share, indices, axis, broadcast=broadcast) if reduce == "mean"
    else put_product_grad(grad(y), indices, used, arr if include_self else None, axis, broadcast)
    if reduce == "mul"
    else tie_shares.for_values
requires:
  - that: reduce == "assign" or T != bool
    why: bool can only be assigned
    error: TypeError
  - that: max(indices.ndim, 1) == max(arr.ndim, 1)
    why: indices must have the rank of arr
  - that: not broadcast or arr.ndim <= 1 or broadcasts_to(index_lines, lines)
    why: on the other axes, indices must broadcast to arr
  - that: not broadcast or broadcasts_to(values.shape, stretched)
    why: values must broadcast to the stretched indices
  - that: broadcast or arr.ndim <= 1 or fits_within(index_lines, lines)
    why: on the other axes, indices must be no larger than arr
  - that: broadcast or values.ndim == 0 or fits_within(indices.shape, values.shape)
    why: values must be a scalar, or at least as large as indices
outputs:
  y: {dtype: T, shape: arr.shape, strided: true}
in_place: arr
kernel:
  backends: [reference, cpu, cuda]
  dispatch: {T: none, I: none}
  scratch: >-
    Up to 16 bytes a cell for `mean` and 16-bit floats, up to 2 bytes an index for long lines, a few
    words an index if it is broadcast along rows, 1 MiB a thread along an outer axis, and a copy of a
    transposed `indices` or `values`. On a GPU, up to 50 bytes an index, or 4 a cell for `assign`. In
    place, a strided `arr` is copied on a GPU, and on the CPU if it has a negative stride or over two
    values a cell, or for a mean or 16-bit floats' reduction that is not by wide rows.
grad:
  arr: >-
    put_along_axis(grad(y), indices, 0, axis, broadcast=broadcast)
    if reduce == "assign" or not include_self
    else grad(y) if reduce == "add"
    else put_along_axis(grad(y), indices, values, axis, "mul", broadcast=broadcast) if reduce == "mul"
    else mean_share if reduce == "mean"
    else tie_shares.for_arr
  values: >-
    put_along_axis(zeros_like(values), corner, used_grad, axis, broadcast=False) if cropped
    else used_grad
examples:
  - call: {arr: [10, 20, 30], indices: [0, -1, 0], values: [1, 2, 3], axis: 0, reduce: add}
    gives: {y: [14, 20, 32]}
    grad: {arr: [1, 1, 1], values: [1, 1, 1]}
  - call: {arr: [0, 0], indices: [0, 0], values: [3, 4], axis: 0}
    gives: {y: [4, 0]}
    grad: {arr: [0, 1], values: [0, 1]}
  - call: {arr: [[0, 0, 0], [0, 0, 0]], indices: [[0]], values: 9, axis: 0}
    gives: {y: [[9, 9, 9], [0, 0, 0]]}
  - call: {arr: [[0, 0, 0], [0, 0, 0]], indices: [[0]], values: 9, axis: 0, broadcast: false}
    gives: {y: [[9, 0, 0], [0, 0, 0]]}
  - call: {arr: [[0, 0], [0, 0]], indices: [[1]], values: [[1, 2], [3, 4]], axis: 0, broadcast: false}
    gives: {y: [[0, 0], [1, 0]]}
    grad: {arr: [[1, 1], [0, 1]], values: [[1, 0], [0, 0]]}
  - call: {arr: [4], indices: [0], values: [5], axis: 0, reduce: mul}
    dtypes: {T: int32}
    gives: {y: [20]}
  - call: {arr: [2, 2, 2], indices: [0, 0, 1, 1], values: [0, 3, 0, 0], axis: 0, reduce: mul}
    gives: {y: [0, 0, 2]}
    grad: {arr: [0, 0, 1], values: [6, 0, 0, 0]}
  - call: {arr: [9, 9], indices: [0, 0], values: [1, 2], axis: 0, reduce: mean, include_self: false}
    gives: {y: [1.5, 9]}
    grad: {arr: [0, 1], values: [0.5, 0.5]}
  - call: {arr: [100, -1], indices: [0, 0, 1], values: [100, 101, -2], axis: 0, reduce: mean}
    dtypes: {T: int8}
    gives: {y: [100, -2]}
  - call: {arr: [5, 1], indices: [0, 0, 0, 0, 1], values: [5, 2, 5, 5, 3], axis: 0, reduce: amax}
    gives: {y: [5, 3]}
    grad: {arr: [0.25, 0], values: [0.25, 0, 0.25, 0.25, 1]}
  - call: {arr: [1, 1], indices: [0, 0, 1], values: [.nan, 0, 2], axis: 0, reduce: amin, include_self: false}
    gives: {y: [.nan, 2]}
    grad: {arr: [0, 0], values: [1, 0, 1]}
  - call: {arr: [2048], indices: [0, 0], values: 1, axis: 0, reduce: add}
    dtypes: {T: float16}
    gives: {y: [2050]}
  - call: {arr: [1, 2], indices: [0, 2], values: 0, axis: 0}
    raises: IndexError
  - call: {arr: [1, 2], indices: [-3], values: 0, axis: 0, reduce: mean}
    raises: IndexError
  - call: {arr: [1, 2, 3], indices: [0, -1], values: 0, axis: 0, wrap: false}
    raises: IndexError
  - call: {arr: [], indices: [0], values: 0, axis: 0}
    raises: IndexError
  - call: {arr: [1, 0], indices: [0], values: [1], axis: 0, reduce: add}
    dtypes: {T: bool}
    raises: TypeError
  - call: {arr: [[1, 2]], indices: [0], values: 0, axis: 0}
    raises: ValueError
  - call: {arr: [[1, 2]], indices: [[0, 0, 0]], values: 0, axis: 0}
    raises: ValueError
  - call: {arr: [1, 2], indices: [0], values: [1, 2], axis: 0}
    raises: ValueError
  - call: {arr: [[1], [2]], indices: [[0, 0]], values: 0, axis: 0, broadcast: false}
    raises: ValueError
  - call: {arr: [1, 2], indices: [0, 1], values: [1], axis: 0, broadcast: false}
    raises: ValueError
tests:
  sizes: [8, 128, 512, 16384]
  tolerance: 64
  draw:
    reduce: >-
      "assign" if T == bool else pick("assign", "add", "mul", "mean", "amin", "amax")
    shape: pick(any_shape(size), any_shape(size), [between(1, 9)], [between(1, 9), min(size, 40)])
    rank: max(len(shape), 1)
    axis: between(-rank, rank - 1)
    other: between(0, rank - 1)
    broadcast: chance(0.6)
    wrap: chance(0.7)
    length: shape[axis]
    many: 8 * size // max(product(with_dim(shape, axis, 1)), 1)
    count: pick(between(0, 4), length, between(0, 2 * length), many) if length > 0 else 0
    narrowed: with_dim(shape, other, 1 if broadcast else between(0, shape[other]))
    index_shape: with_dim(pick(shape, narrowed), axis, count) if len(shape) > 0 else shape
    full_shape: with_dim(shape, axis, count) if len(shape) > 0 else shape
    value_shape: pick(full_shape, full_shape, index_shape, [])
    # Long sums and products of extremes overflow or not by their order, which is the kernel's own.
    awkward: size <= 9 or reduce in ["assign", "amin", "amax"] or not is_float(T)
    arr: values(shape) if awkward else normal(shape)
    indices: ids(index_shape, pick(0, -length) if wrap else 0, max(length, 1))
    values: values(value_shape) if awkward else ids(value_shape, 1 if reduce == "mul" else -8, 3, dtype=T)
benchmarks:
  assign, 4096 x 64 into 4096 x 4096:
    {arr: "normal([4096, 4096])", indices: "uniform([4096, 64], 0, 4096)", values: "normal([4096, 64])", axis: 1}
  assign, 1024 x 1024, axis 1:
    {arr: "normal([1024, 1024])", indices: "uniform([1024, 1024], 0, 1024)", values: "normal([1024, 1024])", axis: 1}
  add, 1024 x 1024, axis 0:
    arr: normal([1024, 1024])
    indices: uniform([1024, 1024], 0, 1024)
    values: normal([1024, 1024])
    axis: 0
    reduce: '"add"'
  add, 2^22 into 100000:
    arr: normal([100000])
    indices: uniform([4194304], 0, 100000)
    values: normal([4194304])
    axis: 0
    reduce: '"add"'
  add, 400000 rows of 64 into 50000:
    arr: normal([50000, 64])
    indices: uniform([400000, 1], 0, 50000)
    values: normal([400000, 64])
    axis: 0
    reduce: '"add"'
