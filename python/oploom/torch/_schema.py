"""An op's arguments as PyTorch's schemas spell and take them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from oploom import _core
from oploom._tensor import tensor
from oploom.torch import _shapes, _tensors

_SCHEMA_TYPES = {
    "tensor": "Tensor",
    "int": "int",
    "axis": "int",
    "float": "float",
    "bool": "bool",
    "ints": "int[]",
    "dtype": "ScalarType",
    "device": "Device",
    "enum": "str",
}

# A schema cannot spell these defaults, so there None stands for them.
_DEFAULT_IS_NONE = {"tensor", "ints", "dtype", "device"}


def declarations(params: Sequence[_core.Param], with_defaults: bool) -> list[str]:
    """Every argument may be positional, so only those at the end have defaults."""
    last_required = max([i for i, param in enumerate(params) if param.required], default=-1)
    mutates = any(param.mutated for param in params)
    args = []
    for i, param in enumerate(params):
        # PyTorch 2.10 cannot trace a mutating op with an argument of this name.
        name = "mode_" if mutates and param.name == "mode" else param.name
        nullable = param.optional or (not param.required and param.type in _DEFAULT_IS_NONE)
        kind = _SCHEMA_TYPES[param.type] + f"(a{i}!)" * param.mutated + "?" * nullable
        default = None if param.type in _DEFAULT_IS_NONE else param.default
        args.append(f"{kind} {name}" + f"={default!r}" * (with_defaults and i > last_required))
    return args


def _is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__")


def as_torch(param: _core.Param, value: Any) -> Any:
    """An argument as the schema has it, except that a number may still stand for a tensor."""
    if param.type == "tensor" and _is_array(value):
        return value if isinstance(value, torch.Tensor) else _core.to_torch(tensor(value))
    if param.from_tensor and _is_array(value) and value.reshape(-1).shape == (1,):
        return value.item()
    return value.item() if isinstance(value, np.generic) else value


def _for_schema(
    call: _core.CheckedCall, i: int, param: _core.Param, value: Any, device: Any
) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if param.type == "tensor":
        return torch.full((), value, dtype=_tensors.TORCH_DTYPES[call.dtype_of(i)], device=device)
    if param.type == "dtype":
        return _tensors.TORCH_DTYPES[_core.to_dtype(value)]
    if param.type == "ints":
        return np.reshape(value, -1).tolist()
    return value


def converted(definition: _core.OpDef, given: Sequence[Any]) -> list[Any]:
    """Any arguments that `ol.NAME` takes, as its schema has them."""
    params = definition.params
    args = list(map(as_torch, params, given))
    checked = _shapes.Probe(definition, args).check()
    device = next((x.device for x in args if isinstance(x, torch.Tensor)), None)
    return [_for_schema(checked, i, params[i], x, device) for i, x in enumerate(args)]
