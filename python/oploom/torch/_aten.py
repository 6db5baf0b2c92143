"""PyTorch's ops in terms of oploom's, with PyTorch's semantics.

Each function takes the arguments of the aten op, and returns NotImplemented for a call that it does
not cover or that is too small to gain from.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from oploom import _ops
from oploom.torch._library import registered

# The fewest elements for which each kind of work repays the way through Python. Rows are copied
# faster than single elements, by PyTorch too.
LEAST = {"select": 1 << 8, "elements": 1 << 12, "rows": 1 << 15}

_REDUCTIONS = {"sum": "add", "prod": "mul", "mean": "mean", "amin": "amin", "amax": "amax"}
_BAG_MODES: list[Any] = ["sum", "mean", "max"]
_UNUSED = torch.empty(0, dtype=torch.int64, device="cpu")


def _kernel(name: str) -> Callable[..., Any]:
    """The op below autograd, where these functions run."""
    return registered[name].kernel


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if x.numel() < LEAST["select"]:
        return NotImplemented
    return _kernel("top_k")(x, k, dim, largest, sorted)


def _sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    if x.numel() < LEAST["select"]:
        return NotImplemented
    return _kernel("sort")(x, dim, descending)


def _cumsum(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    if x.numel() < LEAST["elements"]:
        return NotImplemented
    return _kernel("cumsum")(x, dim, dtype)


def _gather(x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Any:
    if index.numel() < LEAST["elements"]:
        return NotImplemented
    return _kernel("take_along_axis")(x, index, dim, broadcast=False, wrap=False)


def _scatter_reduce(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str,
    *,
    include_self: bool = True,
    in_place: bool = False,
) -> Any:
    stretched = isinstance(source, Tensor) and source.ndim != index.ndim
    gains = index.numel() >= LEAST["elements"] or (not in_place and x.numel() >= LEAST["rows"])
    if not gains or stretched:
        return NotImplemented
    put = registered["put_along_axis"]
    kernel = put.in_place_kernel if in_place else put.kernel
    return kernel(x, index, source, dim, reduce, include_self, broadcast=False, wrap=False)


def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, **form: bool) -> Any:
    return _scatter_reduce(x, dim, index, source, "assign", **form)


def _scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor, **form: bool) -> Any:
    return _scatter_reduce(x, dim, index, source, "add", **form)


def _scatter_named(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, **form: bool
) -> Any:
    if reduce not in _REDUCTIONS:
        return NotImplemented
    return _scatter_reduce(x, dim, index, src, _REDUCTIONS[reduce], **form)


def _index_add(
    x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1, **form: bool
) -> Any:
    if source.numel() < LEAST["rows"] or alpha != 1 or index.ndim != 1:
        return NotImplemented
    shape, along = list(x.shape), [1] * x.ndim
    shape[dim] = along[dim] = len(index)
    if list(source.shape) != shape:
        return NotImplemented
    return _scatter_add(x, dim, index.reshape(along).expand(shape), source, **form)


def _embedding(weight: Tensor, ids: Tensor, *for_the_gradient: Any) -> Any:
    if weight.ndim != 2 or ids.numel() * weight.shape[1] < LEAST["rows"]:
        return NotImplemented
    return _kernel("embedding")(ids, weight)


def _embedding_bag(
    weight: Tensor,
    ids: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_id_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Any:
    count = ids.numel()
    if count * weight.shape[1] < LEAST["rows"]:
        return NotImplemented
    if scale_grad_by_freq or (per_id_weights is not None and mode != 0):
        return NotImplemented
    if not include_last_offset:
        offsets = torch.constant_pad_nd(offsets, (0, 1), count)
    if offsets.dtype is not ids.dtype:
        offsets = offsets.to(ids.dtype)
    bags = _ops.embedding_bag(
        ids,
        weight,
        offsets,
        _BAG_MODES[mode],
        per_id_weights=per_id_weights,
        padding_idx=padding_idx,
        sparse=sparse,
    )
    # The other results only serve PyTorch's own backward pass.
    return bags, _UNUSED, _UNUSED, _UNUSED


@dataclasses.dataclass(frozen=True)
class Route:
    """`function` stands in for the aten op `name`, at the dispatch key `key`."""

    name: str
    function: Callable[..., Any]
    key: str = "CPU"


def _with_in_place(name: str, function: Callable[..., Any]) -> list[Route]:
    op, dot, overload = name.partition(".")
    return [
        Route(name, function),
        Route(f"{op}_{dot}{overload}", lambda *args, **kw: function(*args, **kw, in_place=True)),
    ]


# argsort calls sort. PyTorch's gradient of embedding_bag needs its own forward kernel, so that one
# is replaced above autograd, and below it for inference mode.
ROUTES = [
    Route("topk", _topk),
    Route("sort.stable", _sort),
    Route("cumsum", _cumsum),
    Route("gather", _gather),
    *_with_in_place("scatter.src", _scatter),
    *_with_in_place("scatter.value", _scatter),
    *_with_in_place("scatter_add", _scatter_add),
    *_with_in_place("scatter_reduce.two", _scatter_named),
    *_with_in_place("index_add", _index_add),
    Route("embedding", _embedding),
    Route("embedding_bag.padding_idx", _embedding_bag, "AutogradCPU"),
    Route("embedding_bag.padding_idx", _embedding_bag),
]
