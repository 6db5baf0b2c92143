"""`ol.NAME(...)` on torch tensors that require grad or are being traced, by way of torch.ops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from oploom import _core
from oploom._tensor import tensor
from oploom.torch import _gradients, _library, _shapes, _tensors


def _is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__")


def _as_torch(param: _core.Param, value: Any) -> Any:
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


def _converted(op: _library.TorchOp, given: Sequence[Any]) -> list[Any]:
    args = list(map(_as_torch, op.params, given))
    checked = _shapes.Probe(op.definition, args).check()
    device = next((x.device for x in args if isinstance(x, torch.Tensor)), None)
    return [_for_schema(checked, i, op.params[i], x, device) for i, x in enumerate(args)]


def _check_targets(name: str, targets: Sequence[Any], results: Sequence[torch.Tensor]) -> None:
    for target, result in zip(targets, results, strict=True):
        if not isinstance(target, torch.Tensor):
            raise TypeError(f"{name}: a gradient would be lost in a {type(target).__name__}")
        if target.dtype != result.dtype:
            raise TypeError(f"{name}: out must be {result.dtype}, but is {target.dtype}")
        if target.shape != result.shape or target.device != result.device:
            raise ValueError(
                f"{name}: out must be {list(result.shape)} on {result.device}, "
                f"but is {list(target.shape)} on {target.device}"
            )
        if _tensors.are_plain([target]) and _core.overlaps_itself(_core.from_torch(target)):
            raise ValueError(
                f"{name}: the target overlaps itself, as a broadcast does: its shape is "
                f"{list(target.shape)} and its strides are {list(target.stride())}"
            )


def _without_torch_op(op: _core.Op, args: list[Any]) -> Any:
    if (
        not _tensors.are_plain(args)
        or op._definition.needs_selected_rows
        or _core.is_torch_tracing()
    ):
        raise TypeError(f"{op.__name__}: PyTorch cannot trace this op; use PyTorch's own")
    return _gradients.bridge(_gradients.as_function(op), args)[0]


def call(op: _core.Op, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """The op has checked already that the arguments fit its signature."""
    definition, name = op._definition, op.__name__
    torch_op = _library.registered.get(definition.name)
    params = definition.params if torch_op is None else torch_op.params
    given = [*positional, *(keywords.get(p.name, p.default) for p in params[len(positional) :])]
    if torch_op is None:
        return _without_torch_op(op, list(map(_as_torch, params, given)))
    args = given if torch_op.fits_schema(given) else _converted(torch_op, given)
    if torch_op.outputs == 0:
        if any(
            param.mutated and x is not y for param, x, y in zip(params, args, given, strict=True)
        ):
            raise TypeError(f"{name}: under PyTorch's dispatcher it writes to torch tensors only")
        if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in args):
            raise RuntimeError(
                f"{name}: it works in place and has no gradient; use torch.no_grad()"
            )
        return torch_op.op(*args)

    targets = keywords.get("out")
    if name != definition.name:
        targets = given[definition.in_place]
    if targets is None:
        results = torch_op.op(*args)
        return results if torch_op.outputs == 1 else torch_op.result_type(*results)

    targets = targets if isinstance(targets, tuple | list) else [targets]
    # The gradient may need an input as it was before the copy.
    results = torch_op.op(*(x.clone() if any(x is t for t in targets) else x for x in args))
    results = [results] if torch_op.outputs == 1 else results
    _check_targets(name, targets, results)
    for target, result in zip(targets, results, strict=True):
        target.copy_(result)
    return targets[0] if torch_op.outputs == 1 else torch_op.result_type(*targets)
