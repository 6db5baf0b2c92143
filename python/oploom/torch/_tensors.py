"""Tensors and dtypes between PyTorch and oploom, with no regard for either's autograd."""

from collections.abc import Sequence
from typing import Any

import torch

from oploom import _core
from oploom._dtype import DType

TORCH_DTYPES: dict[DType, torch.dtype] = {dtype: getattr(torch, dtype) for dtype in DType}
_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_COMMON = frozenset([*_PLAIN, _core.Tensor, bool, int, float, str, tuple, type(None)])


def are_plain(values: Sequence[Any]) -> bool:
    """Whether none is a subclass of tensor, such as those that torch.compile traces with."""
    return _COMMON.issuperset(map(type, values)) or all(
        type(x) in _PLAIN for x in values if isinstance(x, torch.Tensor)
    )


def placeholder(shape: Any, dtype: torch.dtype, device: str = "cpu") -> _core.Tensor:
    return _core.placeholder(shape, _DTYPES.get(dtype, dtype), device)
