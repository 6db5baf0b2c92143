# Generated from specs/. Do not edit.
#
# A function's results are of its arguments' kind: ol.Tensor, torch or NumPy. Hence Any.

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from oploom._types import DeviceLike, DTypeLike, Scalar, Tensor, TensorLike

def adagrad_(
    parameter: TensorLike,
    state: TensorLike,
    gradient: TensorLike,
    lr: float,
    eps: float = 1e-10,
    *,
    name: str | None = None,
) -> None:
    """Takes a step of Adagrad in place: `state += gradient ** 2`, and then `parameter -= lr *
    gradient / (sqrt(state) + eps)`.

    `state` starts as zeros, and for a 16-bit parameter is best kept in float32. A
    `SelectedRows` gradient touches its own rows only.

    - Dtypes of `parameter`, `gradient`: float16, bfloat16, float32, float64.
    - Dtypes of `state`: float16, bfloat16, float32, float64.
    - Requires: state has the parameter's dtype, or is float32 for a 16-bit parameter.
    - Requires `state.shape == parameter.shape`.
    - Requires `gradient.shape == parameter.shape`.
    - Requires `lr >= 0 and eps >= 0`.

        parameter = ol.tensor([1, 2], "float32")
        state = ol.tensor([0, 9], "float32")
        gradient = ol.tensor([2, -4], "float32")
        ol.adagrad_(parameter, state, gradient, lr=5.0, eps=0.0)
        # parameter = [-4, 6], state = [4, 25]
    """

def add(
    x: TensorLike | Scalar,
    y: TensorLike | Scalar,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `x + y`, broadcast as in NumPy. Either may be a number. Integers wrap.

    - Dtypes of `x`, `y`: uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.
    - Requires `broadcastable(x.shape, y.shape)`.

        x = ol.tensor([[1, 2], [3, 4]], "float32")
        y = ol.tensor([10, 20], "float32")
        z = ol.add(x, y)
        # z = [[11, 22], [13, 24]]
    """

def assign_pos(
    ids: TensorLike,
    cum_count: TensorLike,
    eff_num_len: int | TensorLike | None = None,
    *,
    name: str | None = None,
) -> Any:
    """Returns the flat positions of `ids`, grouped by expert and ascending within each.

    `cum_count` is the inclusive sum of the experts' counts, and must match `ids`. Negative ids
    are skipped. The result has `cum_count[-1]` entries, which on a GPU means waiting for the
    device. Given `eff_num_len`, which must be no less, it has that many and is padded with -1.

    - Dtypes of `ids`: int32, int64.
    - Dtypes of `cum_count`: int32, int64.
    - Requires `cum_count.ndim == 1`.
    - Requires `eff_num_len is None or eff_num_len >= 0`.

        ids = ol.tensor([2, 0, -1, 2, 0], "int64")
        cum_count = ol.tensor([2, 2, 4], "int64")
        positions = ol.assign_pos(ids, cum_count)
        # positions = [1, 4, 0, 3]
    """

def cast(
    x: TensorLike,
    dtype: DTypeLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns a copy of `x` with another dtype.

    Floats round once, to nearest even. From float to integer it truncates and saturates, and
    NaN gives 0. Between integers it wraps. Whatever is not zero is True.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.

        x = ol.tensor([1.9, -1.9, 1000, float("nan")], "float32")
        y = ol.cast(x, dtype="int8")
        # y = [1, -1, 127, 0]
    """

def cumsum(
    x: TensorLike,
    axis: int | TensorLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the running sums along `axis`, or of the flattened tensor if `axis` is None.

    Bool and integers give int64 unless `dtype` says otherwise, and integers wrap. 16-bit floats
    are summed in float32 or better and rounded once. A float32 sum stays within 8 x 2^-23 x
    (the sum of the magnitudes so far) of the exact one. An infinity or NaN affects only the
    sums that include it.

    - `dtype`: What to cast `x` to first.
    - `exclusive`: Leave out each sum's own element.
    - `reverse`: Sum from the end.
    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires: a sum cannot be a bool.

        x = ol.tensor([1, 2, 3, 4], "float32")
        y = ol.cumsum(x)
        # y = [1, 3, 6, 10]
    """

def div(
    x: TensorLike | Scalar,
    y: TensorLike | Scalar,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `x / y` for floats, broadcast as in NumPy. Either may be a number.

    - Dtypes of `x`, `y`: float16, bfloat16, float32, float64.
    - Requires `broadcastable(x.shape, y.shape)`.

        x = ol.tensor([2, 4], "float32")
        z = ol.div(x, 2)
        # z = [1, 2]
    """

def embedding(
    ids: TensorLike,
    weight: TensorLike,
    padding_idx: int | None = None,
    sparse: bool = False,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the rows of `weight` that `ids` name, with the shape `ids.shape + [width]`.

    The id `padding_idx`, which counts from the end if negative, gives zeros and gets no
    gradient. Any other id outside the table is an IndexError, as is one that a `SelectedRows`
    table lacks.

    If `sparse`, or if the table is `SelectedRows`, so is its gradient, with ascending, distinct
    rows.

    - Dtypes of `weight`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Dtypes of `ids`: int32, int64.
    - Requires `weight.ndim == 2`.
    - Requires: the result has one axis more.
    - Requires `padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]`.

        ids = ol.tensor([2, 0, 2], "int64")
        weight = ol.tensor([[1, 2], [3, 4], [5, 6]], "float32")
        y = ol.embedding(ids, weight)
        # y = [[5, 6], [1, 2], [5, 6]]
    """

def embedding_bag(
    ids: TensorLike,
    weight: TensorLike,
    offsets: TensorLike,
    mode: Literal["sum", "mean", "max"] = "sum",
    *,
    per_id_weights: TensorLike | None = None,
    padding_idx: int | None = None,
    sparse: bool = False,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns a row for each bag of ids: the sum, mean or maximum of the rows of `weight` that
    they name.

    Bag `b` is `ids[offsets[b]:offsets[b + 1]]`, so `offsets` runs from 0 to `len(ids)` and
    never falls. An empty bag gives zeros. The id `padding_idx` is left out, of a mean's count
    too. `max` passes NaN on, and among ties the first id gets the gradient.

    Neither this nor its gradient builds a row for each id, so it also serves as message passing
    on a CSR graph. If `sparse`, the table's gradient is `SelectedRows` with ascending, distinct
    rows.

    - `per_id_weights`: A factor for each id's row in a sum.
    - Dtypes of `weight`, `per_id_weights`: float16, bfloat16, float32, float64.
    - Dtypes of `ids`: int32, int64.
    - Dtypes of `offsets`: int32, int64.
    - Requires `ids.ndim == 1 and weight.ndim == 2`.
    - Requires: offsets has one entry more than there are bags.
    - Requires `per_id_weights is None or per_id_weights.shape == ids.shape`.
    - Requires `per_id_weights is None or mode == "sum"`.
    - Requires `padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]`.

        ids = ol.tensor([0, 2, 2], "int64")
        weight = ol.tensor([[1, 2], [3, 4], [5, 6]], "float32")
        offsets = ol.tensor([0, 2, 3], "int64")
        y = ol.embedding_bag(ids, weight, offsets)
        # y = [[6, 8], [5, 6]]
    """

def embedding_bag_adagrad_(
    weight: TensorLike,
    state: TensorLike,
    ids: TensorLike,
    offsets: TensorLike,
    grad: TensorLike,
    *,
    lr: float,
    per_id_weights: TensorLike | None = None,
    mode: Literal["sum", "mean", "max"] = "sum",
    padding_idx: int | None = None,
    eps: float = 1e-10,
    rowwise: bool = False,
    name: str | None = None,
) -> None:
    """Takes a step of Adagrad on the rows of `weight` that `embedding_bag` read, given the
    gradient of its result, and without storing the table's gradient.

    A row's gradient `g` is summed over all of its ids first. Then `state += g ** 2` and `weight
    -= lr * g / (sqrt(state) + eps)`. If `rowwise`, `state` has one number a row, to which the
    mean of `g ** 2` is added. `state` starts as zeros, and for a 16-bit table is best kept in
    float32.

    - Dtypes of `weight`, `grad`, `per_id_weights`: float16, bfloat16, float32, float64.
    - Dtypes of `state`: float16, bfloat16, float32, float64.
    - Dtypes of `ids`: int32, int64.
    - Dtypes of `offsets`: int32, int64.
    - Requires: state has the table's dtype, or is float32 for a 16-bit table.
    - Requires `ids.ndim == 1 and weight.ndim == 2 and offsets.ndim == 1`.
    - Requires `state.shape == (weight.shape[:1] if rowwise else weight.shape)`.
    - Requires `grad.shape == [offsets.size - 1, weight.shape[1]]`.
    - Requires `per_id_weights is None or (per_id_weights.shape == ids.shape and mode ==
      "sum")`.
    - Requires `padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]`.
    - Requires `lr >= 0 and eps >= 0 and (mode != "max" or ids.size < 2147483648)`.

        weight = ol.tensor([[1], [2]], "float32")
        state = ol.tensor([[0], [7]], "float32")
        ids = ol.tensor([1, 1], "int64")
        offsets = ol.tensor([0, 1, 2], "int64")
        grad = ol.tensor([[1], [2]], "float32")
        ol.embedding_bag_adagrad_(weight, state, ids, offsets, grad, lr=2.0, eps=0.0)
        # weight = [[1], [0.5]], state = [[0], [16]]
    """

def expand_dims(
    x: TensorLike,
    axis: int,
    *,
    name: str | None = None,
) -> Any:
    """Returns a view of `x` with a new axis of extent 1, which is `axis` of the result.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires `-x.ndim - 1 <= axis <= x.ndim`.

        x = ol.tensor([1, 2], "float32")
        y = ol.expand_dims(x, axis=-1)
        # y = [[1], [2]]
    """

def full(
    shape: Sequence[int],
    value: TensorLike | Scalar,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns a tensor with every element equal to `value`.

    - `dtype`: Float32 by default, or that of a tensor `value`.
    - `device`: The CPU by default, or that of a tensor `value`.
    - Dtypes of `value`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires `value.ndim == 0`.

        y = ol.full(shape=[2], value=7)
        # y = [7, 7]
    """

def full_like(
    x: TensorLike,
    value: TensorLike | Scalar,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns a tensor with the shape, dtype and device of `x` and every element equal to `value`.

    - Dtypes of `x`, `value`: bool, uint8, int8, int16, int32, int64, float16, bfloat16,
      float32, float64.
    - Requires `value.ndim == 0`.

        x = ol.tensor([1, 2], "float32")
        y = ol.full_like(x, 7)
        # y = [7, 7]
    """

def limit_by_capacity(
    expert_count: TensorLike,
    capacity: TensorLike,
    n_worker: int,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns how many tokens each worker may send to each expert, serving lower workers first.

    `expert_count` holds what the workers want to send, as a flat `[n_worker, experts]`, and
    `capacity` what each expert can take in all. Neither may be negative.

    - Dtypes of `expert_count`: int32, int64.
    - Dtypes of `capacity`: int32, int64.
    - Requires `n_worker >= 0`.
    - Requires `capacity.ndim == 1`.
    - Requires `expert_count.size == n_worker * capacity.size`.

        expert_count = ol.tensor([1, 2, 2, 8, 3, 6], "int64")
        capacity = ol.tensor([5, 5, 5], "int64")
        granted = ol.limit_by_capacity(expert_count, capacity, n_worker=2)
        # granted = [1, 2, 2, 4, 3, 3]
    """

def log_softmax(
    x: TensorLike,
    axis: int = -1,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the logarithm of `softmax(x, axis)`, computed so that small probabilities do not
    vanish.

    A line that holds NaN or +inf, or nothing but -inf, gives NaN.

    - Dtypes of `x`: float16, bfloat16, float32, float64.

        x = ol.tensor([1000, 0, float("-inf")], "float32")
        y = ol.log_softmax(x)
        # y = [0, -1000, float("-inf")]
    """

def lookup_table(
    weight: TensorLike,
    ids: TensorLike,
    padding_idx: int | None = None,
    sparse: bool = False,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the rows of `weight` that `ids` name. The last extent of `ids` is 1, and the table's
    width replaces it. In all else this is `embedding`.

    - Dtypes of `weight`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Dtypes of `ids`: int32, int64.
    - Requires `weight.ndim == 2`.
    - Requires `ids.ndim >= 1 and ids.shape[-1] == 1`.
    - Requires `padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0]`.

        weight = ol.tensor([[1, 2], [3, 4], [5, 6]], "float32")
        ids = ol.tensor([[2], [0]], "int64")
        y = ol.lookup_table(weight, ids)
        # y = [[5, 6], [1, 2]]
    """

def matmul(
    x: TensorLike,
    y: TensorLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the matrix product of `x` and `y`, as NumPy's does.

    Axes before the last two are batches, and are broadcast. A 1-d `x` is a row and a 1-d `y` a
    column, whose axis the result lacks. 16-bit floats are multiplied and added in float32. The
    work is done by OpenBLAS or cuBLAS, which take matrices of fewer than 2^31 rows and columns.

    - Dtypes of `x`, `y`: float16, bfloat16, float32, float64.
    - Requires `x.ndim >= 1 and y.ndim >= 1`.
    - Requires `x.shape[-1] == y.shape[max(y.ndim - 2, 0)]`.
    - Requires `broadcastable(x.shape[:-2], y.shape[:-2])`.

        x = ol.tensor([[1, 2], [3, 4]], "float32")
        y = ol.tensor([[10], [1]], "float32")
        z = ol.matmul(x, y)
        # z = [[12], [34]]
    """

def mean(
    x: TensorLike,
    axis: int | None = None,
    keepdim: bool = False,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the mean of `x` along `axis`, or of all of it. With `keepdim`, a reduced axis stays,
    with extent 1.

    It is totalled as `sum` is, and rounded once. The mean of no elements is NaN.

    - Dtypes of `x`: float16, bfloat16, float32, float64.

        x = ol.tensor([[1, 2], [4, 8]], "float32")
        y = ol.mean(x, axis=1)
        # y = [1.5, 6]
    """

def moe_combine(
    rows: TensorLike,
    slots: TensorLike,
    weights: TensorLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns each token's weighted sum of its experts' rows: `y[t]` is the sum over `j` of
    `weights[t, j] * rows[slots[t, j]]`.

    A slot of -1 adds nothing, whatever its weight, and has zero gradient. `weights` may have
    another float dtype than `rows`. The sum is taken in float32 or better and rounded once.

    - `rows`: [rows, width]
    - `slots`: [tokens, k], as from `moe_dispatch`.
    - `weights`: [tokens, k]
    - Dtypes of `rows`: float16, bfloat16, float32, float64.
    - Dtypes of `slots`: int32, int64.
    - Dtypes of `weights`: float16, bfloat16, float32, float64.
    - Requires `rows.ndim == 2 and slots.ndim == 2`.
    - Requires `weights.shape == slots.shape`.

        rows = ol.tensor([[1, 2], [10, 20], [5, 5]], "float32")
        slots = ol.tensor([[1, 0], [-1, 1]], "int64")
        weights = ol.tensor([[0.5, 2], [9, 1]], "float32")
        y = ol.moe_combine(rows, slots, weights)
        # y = [[7, 14], [10, 20]]
    """

class MoeDispatchResult(NamedTuple):
    rows: Any
    offsets: Any
    slots: Any
    counts: Any

def moe_dispatch(
    x: TensorLike,
    experts: TensorLike,
    num_experts: int,
    *,
    capacity: int | None = None,
    align: int = 1,
    out: tuple[TensorLike, TensorLike, TensorLike, TensorLike] | None = None,
    name: str | None = None,
) -> MoeDispatchResult:
    """Copies each token of `x` to the experts that it chose, and returns `(rows, offsets, slots,
    counts)`.

    Expert `e` has the `counts[e]` rows from `offsets[e]` on, in the order of their tokens.
    Offsets are multiples of `align`, and unused rows are zero. `slots[t, j]` is the row of
    token `t`'s choice `j`, or -1 if that choice is -1 or came after `capacity` others for its
    expert, in flat order.

    No shape depends on the data. `moe_combine` is the way back.

    - `x`: [tokens, width]
    - `experts`: [tokens, k], each from -1 to `num_experts - 1`.
    - `capacity`: The most tokens that an expert takes.
    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Dtypes of `experts`: int32, int64.
    - Requires `x.ndim == 2 and experts.ndim == 2`.
    - Requires `experts.shape[0] == x.shape[0]`.
    - Requires `num_experts >= 0`.
    - Requires `capacity is None or capacity >= 0`.
    - Requires `align >= 1`.

        x = ol.tensor([[1], [2], [3]], "float32")
        experts = ol.tensor([[1, 0], [1, -1], [0, 1]], "int64")
        rows, offsets, slots, counts = ol.moe_dispatch(x, experts, num_experts=2, capacity=2)
        # rows = [[1], [3], [1], [2]], offsets = [0, 2, 4], slots = [[2, 0], [3, -1], [1, -1]], counts = [2, 2]
    """

class MoeGateResult(NamedTuple):
    weights: Any
    experts: Any
    scores: Any

def moe_gate(
    logits: TensorLike,
    k: int,
    *,
    bias: TensorLike | None = None,
    score: Literal["softmax", "sigmoid"] = "softmax",
    groups: int = 1,
    top_groups: int = 1,
    renormalize: bool = True,
    scale: float = 1.0,
    out: tuple[TensorLike, TensorLike, TensorLike] | None = None,
    name: str | None = None,
) -> MoeGateResult:
    """Chooses `k` experts for each token. Returns their weights, the experts, best first, and
    every expert's score. Scores are computed in float32, whatever the dtype of `logits`.

    Experts rank by score plus `bias`, as in `top_k`: ties go to the lower index, and a token
    gets `k` distinct experts even from NaNs. With `groups`, only the experts of the
    `top_groups` best groups are eligible, and a group ranks by the sum of its two best biased
    scores.

    - `logits`: [tokens, experts], or more leading axes.
    - `bias`: One value an expert, which shifts the choice and not the weights.
    - `groups`: Equal runs of neighbouring experts.
    - `renormalize`: Divide a token's chosen scores by their sum, unless that is zero.
    - `scale`: Multiplies the weights last.
    - Dtypes of `logits`: float16, bfloat16, float32, float64.
    - Dtypes of `bias`: float16, bfloat16, float32, float64.
    - Requires `logits.ndim >= 1`.
    - Requires `1 <= k <= logits.shape[-1]`.
    - Requires `bias is None or bias.shape == [logits.shape[-1]]`.
    - Requires `1 <= top_groups <= groups`.
    - Requires `logits.shape[-1] % groups == 0`.
    - Requires: the chosen groups must hold k experts.

        logits = ol.tensor([[0, 1.098612, 0, 1.609438]], "float32")
        weights, experts, scores = ol.moe_gate(logits, k=2)
        # weights = [[0.625, 0.375]], experts = [[3, 1]], scores = [[0.1, 0.3, 0.1, 0.5]]
    """

def mul(
    x: TensorLike | Scalar,
    y: TensorLike | Scalar,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `x * y`, broadcast as in NumPy. Either may be a number. Integers wrap.

    - Dtypes of `x`, `y`: uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.
    - Requires `broadcastable(x.shape, y.shape)`.

        x = ol.tensor([[1, 2], [3, 4]], "float32")
        y = ol.tensor([10, 20], "float32")
        z = ol.mul(x, y)
        # z = [[10, 40], [30, 80]]
    """

def number_count(
    ids: TensorLike,
    upper_range: int,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Counts how often each of 0 to `upper_range - 1` occurs in `ids`. Other ids are not counted.

    - Dtypes of `ids`: int32, int64.
    - Requires `upper_range >= 0`.

        ids = ol.tensor([2, 0, 2, -1, 7], "int64")
        counts = ol.number_count(ids, upper_range=4)
        # counts = [1, 0, 2, 0]
    """

def prune_gate_by_capacity(
    gate_idx: TensorLike,
    expert_count: TensorLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `gate_idx` with -1 for the entries that their expert has no room for.

    Expert `e` keeps its first `expert_count[e]` entries, in flat order, and -1 stays -1. No
    count may be negative.

    - Dtypes of `gate_idx`: int32, int64.
    - Dtypes of `expert_count`: int32, int64.
    - Requires `expert_count.ndim == 1`.

        gate_idx = ol.tensor([1, 0, 1, -1, 1, 2], "int64")
        expert_count = ol.tensor([1, 2, 0], "int64")
        pruned = ol.prune_gate_by_capacity(gate_idx, expert_count)
        # pruned = [1, 0, 1, -1, -1, -1]
    """

def put_along_axis(
    arr: TensorLike,
    indices: TensorLike,
    values: TensorLike | Scalar,
    axis: int,
    reduce: Literal["assign", "add", "mul", "mean", "amin", "amax"] = "assign",
    *,
    include_self: bool = True,
    broadcast: bool = True,
    wrap: bool = True,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `arr` with `values` written into each line along `axis`, at the places that the same
    line of `indices` names.

    `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end
    or, without `wrap`, are errors. With `broadcast`, it is stretched to `arr`'s shape on the
    other axes and `values` to that, as in NumPy. Without it, `indices` may be smaller than
    `arr` and `values`, as in PyTorch's `scatter`.

    Where several values meet in a cell, `assign` keeps the last and the other reductions
    combine them, with the cell's old value if `include_self`. `amin` and `amax` pass NaN on,
    rank -0.0 below 0.0, and share the gradient among ties. An integer `mean` sums in 64 bits
    and rounds down.

    - Dtypes of `arr`, `values`: bool, uint8, int8, int16, int32, int64, float16, bfloat16,
      float32, float64.
    - Dtypes of `indices`: int32, int64.
    - Requires: bool can only be assigned.
    - Requires: indices must have the rank of arr.
    - Requires: on the other axes, indices must broadcast to arr.
    - Requires: values must broadcast to the stretched indices.
    - Requires: on the other axes, indices must be no larger than arr.
    - Requires: values must be a scalar, or at least as large as indices.

        arr = ol.tensor([10, 20, 30], "float32")
        indices = ol.tensor([0, -1, 0], "int64")
        values = ol.tensor([1, 2, 3], "float32")
        y = ol.put_along_axis(arr, indices, values, axis=0, reduce="add")
        # y = [14, 20, 32]
    """

def put_along_axis_(
    arr: TensorLike,
    indices: TensorLike,
    values: TensorLike | Scalar,
    axis: int,
    reduce: Literal["assign", "add", "mul", "mean", "amin", "amax"] = "assign",
    *,
    include_self: bool = True,
    broadcast: bool = True,
    wrap: bool = True,
    name: str | None = None,
) -> Any:
    """`put_along_axis`, overwriting and returning `arr`.
    """

def relu(
    x: TensorLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `x` with its negative elements set to zero. NaN stays NaN, and the gradient at zero
    is zero.

    - Dtypes of `x`: float16, bfloat16, float32, float64.

        x = ol.tensor([-2, 0, 3], "float32")
        y = ol.relu(x)
        # y = [0, 0, 3]
    """

def reshape(
    x: TensorLike,
    shape: Sequence[int],
    *,
    name: str | None = None,
) -> Any:
    """Returns the elements of `x`, in row-major order, with another shape. One extent may be -1,
    and is worked out from the others.

    The result is a view of `x`, unless no strides can describe it: then it is a copy.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires `reshapable(shape, x.size)`.

        x = ol.tensor([1, 2, 3, 4, 5, 6], "float32")
        y = ol.reshape(x, shape=[2, -1])
        # y = [[1, 2, 3], [4, 5, 6]]
    """

class SampleResult(NamedTuple):
    ids: Any
    logprobs: Any

def sample(
    logits: TensorLike,
    *,
    temperature: TensorLike | Scalar = 1.0,
    top_k: TensorLike | Scalar = 0,
    top_p: TensorLike | Scalar = 1.0,
    min_p: TensorLike | Scalar = 0.0,
    seed: TensorLike | Scalar | None = None,
    offset: TensorLike | Scalar = 0,
    out: tuple[TensorLike, TensorLike] | None = None,
    name: str | None = None,
) -> SampleResult:
    """Draws a token from each row of `logits`, and returns it with its log-probability under the
    unfiltered logits. Each parameter is a scalar or has one value a row.

    The logits are taken as float32 and divided by `temperature`; `top_k` keeps the best; of
    their total, `top_p` keeps the best up to and including the one that reaches that share; and
    `min_p` keeps those at least that likely relative to the best. The result is exact for any
    nucleus size. Ties rank by index, and logits of +inf share all the probability. A row with a
    NaN, or with nothing but -inf, gives -1 and NaN.

    With one seed a row, a row draws the same alone or in any batch. Under a scalar seed, rows
    draw independently. A captured CUDA graph replays its seed, so give it `offset` as a tensor
    to advance.

    - `logits`: [batch, vocabulary].
    - `temperature`: 0 takes the best token.
    - `top_k`: 0 keeps every token.
    - `seed`: None takes a fresh one, from the sequence that `oploom.seed` fixes.
    - `offset`: Which of the seed's independent draws to make, such as the step of decoding.
    - Dtypes of `logits`: float16, bfloat16, float32, float64.
    - Dtypes of `temperature`, `top_p`, `min_p`: float32, float64.
    - Dtypes of `top_k`: int32, int64.
    - Dtypes of `seed`, `offset`: int32, int64.
    - Requires `logits.ndim == 2`.
    - Requires `temperature.ndim == 0 or temperature.shape == [logits.shape[0]]`.
    - Requires `top_k.ndim == 0 or top_k.shape == [logits.shape[0]]`.
    - Requires `top_p.ndim == 0 or top_p.shape == [logits.shape[0]]`.
    - Requires `min_p.ndim == 0 or min_p.shape == [logits.shape[0]]`.
    - Requires `seed is None or seed.ndim == 0 or seed.shape == [logits.shape[0]]`.
    - Requires `offset.ndim == 0 or offset.shape == [logits.shape[0]]`.

        logits = ol.tensor([[0, 9, 9, 0], [0, 0, 0, 0]], "float32")
        ids, logprobs = ol.sample(logits, top_p=0.25, seed=7)
        # ids = [1, 0], logprobs = [-0.693271, -1.386294]
    """

def sgd_(
    parameter: TensorLike,
    gradient: TensorLike,
    lr: float,
    *,
    name: str | None = None,
) -> None:
    """Takes a step of gradient descent in place: `parameter -= lr * gradient`.

    A `SelectedRows` gradient touches its own rows only.

    - Dtypes of `parameter`, `gradient`: float16, bfloat16, float32, float64.
    - Requires `gradient.shape == parameter.shape`.
    - Requires `lr >= 0`.

        parameter = ol.tensor([1, 2], "float32")
        gradient = ol.tensor([2, -4], "float32")
        ol.sgd_(parameter, gradient, lr=0.5)
        # parameter = [0, 4]
    """

def slice(
    x: TensorLike,
    axis: int,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
    *,
    name: str | None = None,
) -> Any:
    """Returns a view of `x[start:stop:step]` along `axis`.

    The rules are Python's: negative bounds count from the end, bounds beyond the axis are
    clamped, and a negative `step` goes backwards.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires `x.ndim >= 1`.
    - Requires `step != 0`.

        x = ol.tensor([0, 1, 2, 3, 4], "float32")
        y = ol.slice(x, axis=0, start=1, stop=9, step=2)
        # y = [1, 3]
    """

def softmax(
    x: TensorLike,
    axis: int = -1,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `exp(x)` divided by its sum along `axis`, computed so that nothing overflows.

    An element of -inf gives 0. A line that holds NaN or +inf, or nothing but -inf, gives NaN.

    - Dtypes of `x`: float16, bfloat16, float32, float64.

        x = ol.tensor([1000, 1000, float("-inf")], "float32")
        y = ol.softmax(x)
        # y = [0.5, 0.5, 0]
    """

class SortResult(NamedTuple):
    values: Any
    indices: Any

def sort(
    x: TensorLike,
    axis: int = -1,
    descending: bool = False,
    *,
    out: tuple[TensorLike, TensorLike] | None = None,
    name: str | None = None,
) -> SortResult:
    """Sorts along `axis`, and returns the values and the positions that they came from.

    The sort is stable, and orders NaNs and zeros as `top_k` does.

    - Dtypes of `x`: uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.

        x = ol.tensor([7, 1, 7, 3], "float32")
        values, indices = ol.sort(x)
        # values = [1, 3, 7, 7], indices = [1, 3, 0, 2]
    """

def sub(
    x: TensorLike | Scalar,
    y: TensorLike | Scalar,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns `x - y`, broadcast as in NumPy. Either may be a number. Integers wrap.

    - Dtypes of `x`, `y`: uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.
    - Requires `broadcastable(x.shape, y.shape)`.

        x = ol.tensor([[1, 2], [3, 4]], "float32")
        y = ol.tensor([1, 2], "float32")
        z = ol.sub(x, y)
        # z = [[0, 0], [2, 2]]
    """

def sum(
    x: TensorLike,
    axis: int | None = None,
    keepdim: bool = False,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns the sum of `x` along `axis`, or of all of it. With `keepdim`, a summed axis stays,
    with extent 1.

    Floats are totalled in float64, 16-bit ones by way of float32, and rounded once. Bool and
    integers give int64, which wraps.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.

        x = ol.tensor([[1, 2, 3], [4, 5, 6]], "float32")
        y = ol.sum(x, axis=1)
        # y = [6, 15]
    """

def take_along_axis(
    arr: TensorLike,
    indices: TensorLike,
    axis: int,
    *,
    broadcast: bool = True,
    wrap: bool = True,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Picks from each line of `arr` along `axis` the elements that the same line of `indices`
    names.

    `indices` has `arr`'s rank and any length along `axis`, and negative ones count from the end
    or, without `wrap`, are errors. With `broadcast`, the two are stretched against each other
    on the other axes, as in NumPy. Without it, `indices` may be smaller than `arr` there, as in
    PyTorch's `gather`.

    - Dtypes of `arr`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Dtypes of `indices`: int32, int64.
    - Requires: indices must have the rank of arr.
    - Requires: on the other axes, indices and arr must broadcast.
    - Requires: on the other axes, indices must be no larger than arr.

        arr = ol.tensor([[10, 20, 30], [40, 50, 60]], "float32")
        indices = ol.tensor([[2, 2], [0, -1]], "int64")
        y = ol.take_along_axis(arr, indices, axis=1)
        # y = [[30, 30], [40, 60]]
    """

class TopKResult(NamedTuple):
    values: Any
    indices: Any

def top_k(
    x: TensorLike,
    k: int | TensorLike,
    axis: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[TensorLike, TensorLike] | None = None,
    name: str | None = None,
) -> TopKResult:
    """Returns the `k` largest values along `axis` and their positions, largest first, or the
    smallest if not `largest`.

    Equal values keep their order. All NaNs are equal and rank above every number, and -0.0
    equals 0.0. Without `sorted`, the same entries come in an order that is unspecified but
    repeatable.

    - Dtypes of `x`: uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64.
    - Requires `0 <= k <= x.shape[axis]`.

        x = ol.tensor([1, 7, 7, 3], "float32")
        values, indices = ol.top_k(x, k=2)
        # values = [7, 7], indices = [1, 2]
    """

def transpose(
    x: TensorLike,
    axes: Sequence[int] | None = None,
    *,
    name: str | None = None,
) -> Any:
    """Returns a view of `x` whose axis `i` is axis `axes[i]` of `x`. By default the axes are
    reversed.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.
    - Requires `axes is None or is_permutation(axes, x.ndim)`.

        x = ol.tensor([[1, 2, 3], [4, 5, 6]], "float32")
        y = ol.transpose(x)
        # y = [[1, 4], [2, 5], [3, 6]]
    """

def zeros(
    shape: Sequence[int],
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns a tensor of zeros.

    - `dtype`: Float32 by default.
    - `device`: The CPU by default.

        y = ol.zeros(shape=[1, 2])
        # y = [[0, 0]]
    """

def zeros_like(
    x: TensorLike,
    *,
    out: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Returns zeros with the shape, dtype and device of `x`.

    - Dtypes of `x`: bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32,
      float64.

        x = ol.tensor([[1, 2]], "float32")
        y = ol.zeros_like(x)
        # y = [[0, 0]]
    """

class TensorMethods:
    def adagrad_(
        self,
        state: TensorLike,
        gradient: TensorLike,
        lr: float,
        eps: float = 1e-10,
        *,
        name: str | None = None,
    ) -> None: ...
    def add(
        self,
        y: TensorLike | Scalar,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def assign_pos(
        self,
        cum_count: TensorLike,
        eff_num_len: int | TensorLike | None = None,
        *,
        name: str | None = None,
    ) -> Tensor: ...
    def cast(
        self,
        dtype: DTypeLike,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def cumsum(
        self,
        axis: int | TensorLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        exclusive: bool = False,
        reverse: bool = False,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def div(
        self,
        y: TensorLike | Scalar,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def embedding(
        self,
        weight: TensorLike,
        padding_idx: int | None = None,
        sparse: bool = False,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def embedding_bag(
        self,
        weight: TensorLike,
        offsets: TensorLike,
        mode: Literal["sum", "mean", "max"] = "sum",
        *,
        per_id_weights: TensorLike | None = None,
        padding_idx: int | None = None,
        sparse: bool = False,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def embedding_bag_adagrad_(
        self,
        state: TensorLike,
        ids: TensorLike,
        offsets: TensorLike,
        grad: TensorLike,
        *,
        lr: float,
        per_id_weights: TensorLike | None = None,
        mode: Literal["sum", "mean", "max"] = "sum",
        padding_idx: int | None = None,
        eps: float = 1e-10,
        rowwise: bool = False,
        name: str | None = None,
    ) -> None: ...
    def expand_dims(
        self,
        axis: int,
        *,
        name: str | None = None,
    ) -> Tensor: ...
    def full_like(
        self,
        value: TensorLike | Scalar,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def limit_by_capacity(
        self,
        capacity: TensorLike,
        n_worker: int,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def log_softmax(
        self,
        axis: int = -1,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def lookup_table(
        self,
        ids: TensorLike,
        padding_idx: int | None = None,
        sparse: bool = False,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def matmul(
        self,
        y: TensorLike,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def mean(
        self,
        axis: int | None = None,
        keepdim: bool = False,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def moe_combine(
        self,
        slots: TensorLike,
        weights: TensorLike,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def moe_dispatch(
        self,
        experts: TensorLike,
        num_experts: int,
        *,
        capacity: int | None = None,
        align: int = 1,
        out: tuple[TensorLike, TensorLike, TensorLike, TensorLike] | None = None,
        name: str | None = None,
    ) -> MoeDispatchResult: ...
    def moe_gate(
        self,
        k: int,
        *,
        bias: TensorLike | None = None,
        score: Literal["softmax", "sigmoid"] = "softmax",
        groups: int = 1,
        top_groups: int = 1,
        renormalize: bool = True,
        scale: float = 1.0,
        out: tuple[TensorLike, TensorLike, TensorLike] | None = None,
        name: str | None = None,
    ) -> MoeGateResult: ...
    def mul(
        self,
        y: TensorLike | Scalar,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def number_count(
        self,
        upper_range: int,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def prune_gate_by_capacity(
        self,
        expert_count: TensorLike,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def put_along_axis(
        self,
        indices: TensorLike,
        values: TensorLike | Scalar,
        axis: int,
        reduce: Literal["assign", "add", "mul", "mean", "amin", "amax"] = "assign",
        *,
        include_self: bool = True,
        broadcast: bool = True,
        wrap: bool = True,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def put_along_axis_(
        self,
        indices: TensorLike,
        values: TensorLike | Scalar,
        axis: int,
        reduce: Literal["assign", "add", "mul", "mean", "amin", "amax"] = "assign",
        *,
        include_self: bool = True,
        broadcast: bool = True,
        wrap: bool = True,
        name: str | None = None,
    ) -> Tensor: ...
    def relu(
        self,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def reshape(
        self,
        shape: Sequence[int],
        *,
        name: str | None = None,
    ) -> Tensor: ...
    def sample(
        self,
        *,
        temperature: TensorLike | Scalar = 1.0,
        top_k: TensorLike | Scalar = 0,
        top_p: TensorLike | Scalar = 1.0,
        min_p: TensorLike | Scalar = 0.0,
        seed: TensorLike | Scalar | None = None,
        offset: TensorLike | Scalar = 0,
        out: tuple[TensorLike, TensorLike] | None = None,
        name: str | None = None,
    ) -> SampleResult: ...
    def sgd_(
        self,
        gradient: TensorLike,
        lr: float,
        *,
        name: str | None = None,
    ) -> None: ...
    def slice(
        self,
        axis: int,
        start: int | None = None,
        stop: int | None = None,
        step: int = 1,
        *,
        name: str | None = None,
    ) -> Tensor: ...
    def softmax(
        self,
        axis: int = -1,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def sort(
        self,
        axis: int = -1,
        descending: bool = False,
        *,
        out: tuple[TensorLike, TensorLike] | None = None,
        name: str | None = None,
    ) -> SortResult: ...
    def sub(
        self,
        y: TensorLike | Scalar,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def sum(
        self,
        axis: int | None = None,
        keepdim: bool = False,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def take_along_axis(
        self,
        indices: TensorLike,
        axis: int,
        *,
        broadcast: bool = True,
        wrap: bool = True,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
    def top_k(
        self,
        k: int | TensorLike,
        axis: int = -1,
        largest: bool = True,
        sorted: bool = True,
        *,
        out: tuple[TensorLike, TensorLike] | None = None,
        name: str | None = None,
    ) -> TopKResult: ...
    def transpose(
        self,
        axes: Sequence[int] | None = None,
        *,
        name: str | None = None,
    ) -> Tensor: ...
    def zeros_like(
        self,
        *,
        out: TensorLike | None = None,
        name: str | None = None,
    ) -> Tensor: ...
