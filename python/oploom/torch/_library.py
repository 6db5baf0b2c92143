"""Each op as `torch.ops.oploom.NAME`, with a kernel, a fake kernel and a gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from oploom import _core, _registry
from oploom.torch import _gradients, _schema, _shapes

_LIBRARY = torch.library.Library("oploom", "FRAGMENT")  # type: ignore[no-untyped-call]

_PYTHON_TYPES = {
    "tensor": torch.Tensor,
    "int": int,
    "axis": int,
    "float": float,
    "bool": bool,
    "dtype": torch.dtype,
    "enum": str,
}


def is_eligible(definition: _core.OpDef) -> bool:
    return not definition.is_view and not definition.needs_selected_rows


class TorchOp:
    """One op's registration."""

    def __init__(self, definition: _core.OpDef) -> None:
        self.definition = definition
        self.params = definition.params
        self.outputs = len(definition.outputs)
        self._defaults = [param.default for param in self.params]
        self._python_types = [
            (_PYTHON_TYPES.get(param.type, ()), type(None) if param.optional else ())
            for param in self.params
        ]
        self._tracked = [i for i, param in enumerate(self.params) if param.passes_gradient]
        self.result_type = _registry.result_type(definition.name, tuple(definition.outputs))
        self._public = next(op for op in _registry.functions if op.__name__ == definition.name)
        self.plain_function = _gradients.as_function(self._public)
        self.kernel = _core.make_op(definition, False, tuple, is_torch_kernel=True)
        if definition.in_place >= 0:
            self.in_place_kernel = _core.make_op(definition, True, tuple, is_torch_kernel=True)

        args = _schema.declarations(self.params, with_defaults=True)
        returns = ", ".join(["Tensor"] * self.outputs)
        self.op = self._define(definition.name, args, f"({returns})", self.kernel, self._fake)
        if self.outputs and any(param.type == "tensor" for param in self.params):
            self._define_gradient()

    @staticmethod
    def _define(name: str, args: list[str], returns: str, kernel: Any, fake: Any) -> Any:
        tags = (torch.Tag.pt2_compliant_tag,)
        _LIBRARY.define(f"{name}({', '.join(args)}) -> {returns}", tags=tags)  # type: ignore[no-untyped-call]
        _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
        torch.library.register_fake(f"oploom::{name}", fake, lib=_LIBRARY)
        return getattr(torch.ops.oploom, name).default

    def fitted(self, args: Sequence[Any]) -> Sequence[Any]:
        """`args` as PyTorch takes them."""
        fits = all(map(isinstance, args, self._python_types))
        return args if fits else _schema.converted(self.definition, args)

    def completed(self, args: Sequence[Any]) -> list[Any]:
        """`args` with the defaults that PyTorch leaves out or passes as None."""
        given = [
            default if x is None else x for x, default in zip(args, self._defaults, strict=False)
        ]
        return given + self._defaults[len(given) :]

    def _fake(self, *args: Any) -> Any:
        results = _shapes.fake_results(self.definition, self.completed(args))
        return tuple(results) if self.outputs > 1 else next(iter(results), None)

    def _define_gradient(self) -> None:
        name = self.definition.name
        gradient = _gradients.Gradient(self.definition, self._public)

        def kernel(wanted: int, results: list[Any], *args: Any) -> list[torch.Tensor]:
            return gradient.dense_kernel(wanted, [*self.completed(args), *results])

        def fake(wanted: int, results: list[Any], *args: Any) -> list[torch.Tensor]:
            return [x.new_empty(x.shape) for i, x in enumerate(args) if wanted >> i & 1]

        args = [
            "int _wanted",
            "Tensor?[] _results",
            *_schema.declarations(self.params, with_defaults=False),
        ]
        backward_op = self._define(f"_{name}_backward", args, "Tensor[]", kernel, fake)

        def traceable(wanted: int, results: list[Any], *args: Any) -> Any:
            return backward_op(wanted, results, *self.fitted(args))

        def run(keys: Any, wanted: int, args: Sequence[Any]) -> tuple[Any, ...]:
            results = self._redispatch(keys, args)
            outputs = results if self.outputs > 1 else (results,)
            return outputs, *gradient.split(self.completed(args), outputs, wanted)

        def forward(ctx: Any, call: Any, wanted: int, *args: Any) -> Any:
            """`call` is the dispatch keys, or what `run` gives if the op has run already."""
            ctx.ran_directly = type(call) is tuple
            outputs, tensors, ctx.others = call if ctx.ran_directly else run(call, wanted, args)
            ctx.wanted, ctx.given = wanted, len(args)
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(*tensors)
            return outputs

        def backward(ctx: Any, *grads: Any) -> Any:
            return None, None, *gradient.backward(ctx, grads, traceable)[: ctx.given]

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        self._function: Any = type(f"oploom_{name}", (torch.autograd.Function,), methods)
        # Function.apply would only add its checks for torch.func, which the op makes itself.
        apply = super(torch.autograd.Function, self._function).apply  # type: ignore[misc]
        self._tracking_kernel = _core.make_op(self.definition, False, tuple, is_torch_kernel=True)
        self._public._torch_apply = self._tracking_kernel._torch_apply = apply
        _LIBRARY.impl(name, self._autograd, "Autograd", with_keyset=True)  # type: ignore[no-untyped-call]

    def _redispatch(self, keys: Any, args: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.op.redispatch(keys & _AFTER_AUTOGRAD, *args)

    def _autograd(self, keys: Any, *args: Any) -> Any:
        # There is no forward mode, and the function raises if an argument has a tangent.
        has_tangents = forward_ad._current_level >= 0 and self._tracked
        if not has_tangents and _leads_to_device(keys):
            return self._tracking_kernel(*args)
        wanted = 0
        if torch.is_grad_enabled():
            for i in self._tracked:
                if i < len(args) and args[i] is not None and args[i].requires_grad:
                    wanted |= 1 << i
        if wanted or has_tangents:
            outputs = self._function.apply(keys, wanted, *args)
            return outputs if self.outputs > 1 else outputs[0]
        return self._redispatch(keys, args)


_AFTER_AUTOGRAD = torch._C._after_autograd_keyset
_DEVICES = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)
# The answers below by set of dispatch keys, since asking takes a microsecond.
_answers: dict[int, bool] = {}


def _leads_to_device(keys: Any) -> bool:
    """Whether nothing but a device's kernel comes after autograd."""
    bits = keys.raw_repr()
    if bits not in _answers:
        _answers[bits] = (keys & _AFTER_AUTOGRAD).highestPriorityTypeId() in _DEVICES
    return _answers[bits]


registered: dict[str, TorchOp] = {}


def register(definition: _core.OpDef) -> None:
    if definition.name not in registered:
        registered[definition.name] = TorchOp(definition)
