op: put_mean_grad
doc: |
  Returns `upstream` with each cell divided by the number of values whose mean `put_along_axis` took
  there.
public: false
dtypes:
  T: [floats]
  I: [indices]
inputs:
  upstream: {dtype: T, strided: true}
  indices: {dtype: I, strided: true}
attrs:
  axis: {type: axis, of: upstream}
  include_self: {type: bool}
  broadcast: {type: bool}
let:
  # Lines that share their indices are counted once.
  counted: >-
    with_dim(indices.shape, axis, upstream.shape[axis]) if broadcast and upstream.ndim > 1
    else upstream.shape
  count_type: int32 if indices.size < 2147483647 else int64
  hits: >-
    put_along_axis(full(counted, 1, count_type, upstream.device), indices, 1, axis, "add",
                   include_self=include_self, broadcast=broadcast)
outputs:
  y: {dtype: T, shape: upstream.shape}
composite:
  y: >-
    cast(div(cast(upstream, float32), cast(hits, float32)), T) if T in [float16, bfloat16]
    else div(upstream, cast(hits, T))
examples:
  - call: {upstream: [6, 6, 6], indices: [0, 0, 1], axis: 0, include_self: true, broadcast: true}
    gives: {y: [2, 3, 6]}
tests:
  draw:
    upstream: normal([size + 1, 2])
    indices: ids([size, pick(1, 2)], 0, size + 1)
    axis: 0
