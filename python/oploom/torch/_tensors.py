"""Tensors and dtypes between PyTorch and oploom, with no regard for either's autograd."""

from collections.abc import Sequence
from typing import Any

import torch

from oploom import _core
from oploom._dtype import DType

TORCH_DTYPES: dict[DType, torch.dtype] = {dtype: getattr(torch, dtype) for dtype in DType}
_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_COMMON = frozenset([*_PLAIN, bool, int, float, type(None)])


def are_plain(values: Sequence[Any]) -> bool:
    """Whether none is a subclass of tensor, such as those that torch.compile traces with."""
    return _COMMON.issuperset(map(type, values)) or all(
        type(x) in _PLAIN for x in values if isinstance(x, torch.Tensor)
    )


def from_torch(value: Any) -> Any:
    return _core.from_torch(value) if isinstance(value, torch.Tensor) else value


def to_torch(tensor: _core.Tensor | None) -> Any:
    if not isinstance(tensor, _core.SelectedRows):
        return None if tensor is None else _core.to_torch(tensor)
    rows, value = _core.to_torch(tensor.rows), _core.to_torch(tensor.value)
    # The rows of a sparse gradient ascend and are distinct.
    return torch.sparse_coo_tensor(
        rows[None], value, tensor.shape, is_coalesced=True, check_invariants=False
    )


def placeholder(shape: Any, dtype: torch.dtype, device: str = "cpu") -> _core.Tensor:
    return _core.placeholder(shape, _DTYPES.get(dtype, dtype), device)
