"""oploom and its peers with their tensors on the GPU, all on torch's current stream but JAX."""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import torch

from comparison.case import Case, Module, Tensor
from comparison.data import Array
from comparison.libraries import BFLOAT16, Call, Jax, NumPy, Torch, UnsuitedError


class Contender:
    """What a library adds to run on the GPU. `name` still picks its methods out of a case."""

    label: str
    captures = False

    def settings(self) -> AbstractContextManager[object]:
        return nullcontext()


class Eager(Contender, Torch):
    label = "torch"
    captures = True

    def configure(self, module: Module) -> None:
        # Unlike set_default_device, this adds nothing to the cost of a call.
        torch.set_default_tensor_type("torch.cuda.FloatTensor")
        deterministic: Module = torch.utils.deterministic
        deterministic.fill_uninitialized_memory = False

    def settings(self) -> AbstractContextManager[object]:
        torch.use_deterministic_algorithms(isinstance(self, Deterministic))
        return nullcontext()

    def tensor(self, array: Array) -> Tensor:
        if array.dtype == BFLOAT16:
            return torch.from_numpy(array.view("int16")).cuda().view(torch.bfloat16)
        return torch.from_numpy(array).cuda()

    def arrays(self, tensor: Tensor) -> list[Array]:
        return Torch(self.threads).arrays(tensor.cpu())

    def gradient(self, y: Tensor, inputs: list[Tensor], upstream: Tensor) -> Tensor:
        return torch.autograd.grad(y, inputs, upstream, retain_graph=True)


class Deterministic(Eager):
    label = "deterministic"


class Compiled(Eager):
    label = "compiled"

    def prepare(self, case: Case, method: Callable[..., Any], arrays: list[Array]) -> Call:
        if case.direction != "forward":
            raise UnsuitedError("a compiled gradient cannot be taken twice")
        # What autotuning chose while other processes shared the GPU must not be kept for timing.
        compiled = torch.compile(method, dynamic=False, options={"autotune_local_cache": False})
        return super().prepare(case, compiled, arrays)


class Ours(Eager):
    name = label = "oploom"


class CuPy(Contender, NumPy):
    label = "cupy"

    @cached_property
    def module(self) -> Module:
        return importlib.import_module("cupy")

    def settings(self) -> AbstractContextManager[object]:
        stream: AbstractContextManager[object] = self.module.cuda.ExternalStream(
            torch.cuda.current_stream().cuda_stream
        )
        return stream

    def tensor(self, array: Array) -> Tensor:
        return self.module.asarray(array)

    def arrays(self, tensor: Tensor) -> list[Array]:
        return [tensor.get()]


class GpuJax(Contender, Jax):
    """Each of its calls waits for its result, which the others' do not."""

    label = "jax"
