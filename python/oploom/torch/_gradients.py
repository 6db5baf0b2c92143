"""A spec's `grad:` under PyTorch's autograd."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from oploom import _core, _ops
from oploom._autograd import enable_grad
from oploom.torch import _shapes, _tensors

# From a list of oploom's tensors and other values to a list of tensors and Nones.
Function = Callable[[list[Any]], list[Any]]


def _densified(tensors: list[Any]) -> list[Any]:
    return [x.to_dense() if isinstance(x, _core.SelectedRows) else x for x in tensors]


def _densely(function: Function) -> Function:
    return lambda values: _densified(function(values))


def _backward_of(function: Function, wanted: Sequence[bool]) -> Function:
    """From the values, and then the gradients of `function`'s results, to those of the values."""

    def backward(both: list[Any]) -> list[Any]:
        values, grads = both[: len(wanted)], both[len(wanted) :]
        with enable_grad():
            targets = {}
            for i in (i for i, wants in enumerate(wanted) if wants):
                # A view of its own, so that paths to this value through others do not count.
                values[i] = targets[i] = _ops.reshape(values[i], values[i].shape)
                if not targets[i].requires_grad:
                    values[i] = targets[i] = targets[i].detach()
                    targets[i].requires_grad = True
            totals: list[Any] = [None] * len(values)
            for result, grad in zip(function(values), grads, strict=True):
                if grad is None or result is None or not result.requires_grad:
                    continue
                parts = _densified(_core.grad(result, list(targets.values()), grad))
                for i, part in zip(targets, parts, strict=True):
                    totals[i] = part if totals[i] is None else totals[i] + part
        return totals

    return backward


class Bridge(torch.autograd.Function):
    """Any function of oploom's tensors, differentiable to any order by running it again."""

    @staticmethod
    def forward(ctx: Any, function: Function, *values: Any) -> Any:
        ctx.set_materialize_grads(False)
        ctx.function = function
        ctx.others = [None if isinstance(x, torch.Tensor) else x for x in values]
        ctx.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in values))
        return tuple(_core.run_on_torch(function, values))

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        values = [x if t is None else t for x, t in zip(ctx.others, ctx.saved_tensors, strict=True)]
        function = _backward_of(ctx.function, ctx.needs_input_grad[1:])
        return None, *bridge(function, [*values, *map(_dense, grads)])


def bridge(function: Function, values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(Bridge.apply(function, *values))  # type: ignore[no-untyped-call]


def _dense(grad: torch.Tensor | None) -> torch.Tensor | None:
    """With its elements in memory. PyTorch's own formulas may also give lazy zeros or negations."""
    if grad is None or grad.is_sparse:
        return None if grad is None else grad.to_dense()
    return grad.clone() if grad._is_zerotensor() or grad.is_neg() else grad


@dataclasses.dataclass
class _Unsaved:
    """A placeholder whose shape may hold symbols, for a tensor that the gradient does not read."""

    shape: torch.Size
    dtype: torch.dtype
    device: torch.device


def _zeros_for(x: _Unsaved | _core.Tensor) -> torch.Tensor:
    dtype = x.dtype if isinstance(x, _Unsaved) else _tensors.TORCH_DTYPES[x.dtype]
    return torch.zeros((), dtype=dtype, device=x.device).expand(x.shape)


class Gradient:
    """One op's gradient. Its `values` are the arguments, the outputs and then their gradients."""

    def __init__(self, definition: _core.OpDef, function: _core.Op) -> None:
        self._definition, self._function = definition, function
        self._params, self._outputs = len(definition.params), len(definition.outputs)

    def function(self, wanted: int) -> Function:
        def gradient(values: list[Any]) -> list[Any]:
            call = _core.CheckedCall(self._definition, values[: self._params])
            outputs, grads = values[self._params : -self._outputs], values[-self._outputs :]
            return call.gradient(outputs, grads, wanted)

        return gradient

    def dense_kernel(self, wanted: int, values: Sequence[Any]) -> list[torch.Tensor]:
        """The wanted gradients alone, all of them dense: what a compiled graph expects."""
        grads = _core.run_on_torch(_densely(self.function(wanted)), values)
        return [
            arg.new_zeros(arg.shape) if grad is None else grad
            for i, (arg, grad) in enumerate(zip(values, grads, strict=False))
            if wanted >> i & 1
        ]

    def split(self, args: Sequence[Any], outputs: Sequence[Any], wanted: int) -> tuple[Any, Any]:
        """The tensors to save and the other values, as `torch::join_graph` has them."""
        probe = _shapes.Probe(self._definition, args)
        # What the gradient reads may hang on sizes, so with symbolic ones all is kept.
        saved = -1 if probe.symbols else probe.check().saved(wanted)
        tensors, others = [], []
        for i, x in enumerate([*args, *outputs]):
            is_tensor = isinstance(x, torch.Tensor)
            tensors.append(x if is_tensor and saved >> i & 1 else None)
            others.append(_Unsaved(x.shape, x.dtype, x.device) if is_tensor else x)
        return tensors, others

    def backward(self, ctx: Any, grads: Sequence[Any], traceable: Any) -> Sequence[Any]:
        if set(map(type, grads)) == {type(None)}:
            return [None] * self._params
        tensors, grads = ctx.saved_tensors, list(map(_dense, grads))
        if ctx.ran_directly and not torch.is_grad_enabled():
            quick = _core.plain_gradient(self._definition, tensors, ctx.others, grads, ctx.wanted)
            if quick is not None:
                return quick

        values = [x if t is None else t for x, t in zip(ctx.others, tensors, strict=True)] + grads
        if not _tensors.are_plain(values):
            values = [
                _zeros_for(x) if isinstance(x, _Unsaved | _core.Tensor) else x for x in values
            ]
            results = iter(traceable(ctx.wanted, values[self._params :], *values[: self._params]))
            return [next(results) if ctx.wanted >> i & 1 else None for i in range(self._params)]

        values = [
            _tensors.placeholder(x.shape, x.dtype, str(x.device)) if type(x) is _Unsaved else x
            for x in values
        ]
        if not torch.is_grad_enabled():
            return _core.run_on_torch(self.function(ctx.wanted), values)
        if self._definition.is_transparent:
            wanted = [bool(ctx.wanted >> i & 1) for i in range(self._params)]
            function = _backward_of(as_function(self._function), wanted)
            return bridge(function, values[: self._params] + values[-self._outputs :])
        return bridge(_densely(self.function(ctx.wanted)), values)


def as_function(op: _core.Op) -> Function:
    names = [param.name for param in op._definition.params]

    def function(args: list[Any]) -> list[Any]:
        results = op(**dict(zip(names, args, strict=True)))
        return list(results) if isinstance(results, tuple) else [results]

    return function
