"""`ol.NAME(...)` on torch tensors that PyTorch's dispatcher must see, by way of torch.ops."""

from collections.abc import Sequence
from typing import Any

import torch

from oploom import _core
from oploom.torch import _gradients, _library, _schema, _tensors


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


def _mutate(torch_op: _library.TorchOp, given: Sequence[Any]) -> None:
    name, args = torch_op.definition.name, torch_op.fitted(given)
    if any(p.mutated and x is not y for p, x, y in zip(torch_op.params, args, given, strict=True)):
        raise TypeError(f"{name}: under PyTorch's dispatcher it writes to torch tensors only")
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in args):
        raise RuntimeError(f"{name}: it works in place and has no gradient; use torch.no_grad()")
    torch_op.op(*args)


def _through_dispatcher(torch_op: _library.TorchOp, given: Sequence[Any]) -> Sequence[Any]:
    results = torch_op.op(*torch_op.fitted(given))
    return [results] if torch_op.outputs == 1 else list(results)


def _write(name: str, torch_op: _library.TorchOp, given: Sequence[Any], targets: Any) -> Any:
    """The `out` and in-place forms, as the plain one and a copy."""
    targets = targets if isinstance(targets, tuple | list) else [targets]
    # The gradient may need an input as it was before the copy.
    args = [
        x.clone() if isinstance(x, torch.Tensor) and any(x is t for t in targets) else x
        for x in given
    ]
    if any(isinstance(x, torch.Tensor) for x in args):
        results: Sequence[Any] = torch_op.plain_function(args)
    else:
        results = _through_dispatcher(torch_op, args)
    _check_targets(name, targets, results)
    for target, result in zip(targets, results, strict=True):
        target.copy_(result)
    return targets


def call(op: _core.Op, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """The op has checked already that the arguments fit its signature."""
    definition, name = op._definition, op.__name__
    torch_op = _library.registered.get(definition.name)
    params = definition.params if torch_op is None else torch_op.params
    given = [*positional, *(keywords.get(p.name, p.default) for p in params[len(positional) :])]
    if torch_op is None:
        return _without_torch_op(op, list(map(_schema.as_torch, params, given)))
    if torch_op.outputs == 0:
        return _mutate(torch_op, given)
    targets = keywords.get("out") if name == definition.name else given[definition.in_place]
    if targets is None:
        results = _through_dispatcher(torch_op, given)
    else:
        results = _write(name, torch_op, given, targets)
    return results[0] if torch_op.outputs == 1 else torch_op.result_type(*results)
