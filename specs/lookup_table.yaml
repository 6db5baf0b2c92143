op: lookup_table
doc: |
  Returns the rows of `weight` that `ids` name. The last extent of `ids` is 1, and the table's width
  replaces it. In all else this is `embedding`.
dtypes:
  T: [all]
  I: [indices]
inputs:
  weight: {dtype: T, layout: any, strided: true}
  ids: {dtype: I}
attrs:
  padding_idx: {type: int, optional: true}
  sparse: {type: bool, default: false}
requires:
  - weight.ndim == 2
  - ids.ndim >= 1 and ids.shape[-1] == 1
  - padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]
outputs:
  y: {dtype: T, shape: "ids.shape[:-1] + weight.shape[1:]"}
let:
  rows: reshape(ids, ids.shape[:-1])
composite:
  y: embedding(rows, weight, padding_idx, sparse)
grad:
  weight: >-
    embedding_sparse_grad(rows, grad(y), weight.shape[0], padding_idx) if sparse or weight.sparse
    else embedding_dense_grad(rows, grad(y), weight.shape[0], padding_idx)
examples:
  - call: {weight: [[1, 2], [3, 4], [5, 6]], ids: [[2], [0]]}
    gives: {y: [[5, 6], [1, 2]]}
    grad: {weight: [[1, 1], [0, 0], [1, 1]]}
  - call: {weight: {rows: [5, 1], value: [[1], [2]], height: 8}, ids: [[1], [5], [1]], padding_idx: 5}
    dtypes: {T: int16}
    gives: {y: [[2], [0], [2]]}
  - call: {weight: [[1], [2]], ids: [[2]]}
    raises: IndexError
  - call: {weight: [1, 2], ids: [[0]]}
    raises: ValueError
  - call: {weight: [[1], [2]], ids: [0, 1]}
    raises: ValueError
  - call: {weight: [[1], [2]], ids: [[0]], padding_idx: -3}
    raises: ValueError
tests:
  draw:
    height: between(1, 20)
    value: values([height, between(0, 20)], dtype=T)
    weight: value if chance(0.5) else selected_rows(distinct(height, height, dtype=int64), value, height)
    ids: ids(any_shape(size) + [1], 0, height)
    padding_idx: between(-height, height - 1) if chance(0.5) else None
