"""Checking one case in every library, which may share the GPU, and timing it, which may not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from comparison.case import Case, Results
from comparison.data import Array
from comparison.gpu import timing
from comparison.gpu.cub_peer import Cub
from comparison.gpu.libraries import Compiled, CuPy, Deterministic, Eager, GpuJax, Ours
from comparison.libraries import Call, UnsuitedError, suited
from comparison.measure import agree, keep_best, summary_of

AnyContender = Eager | CuPy | GpuJax
PEERS: dict[str, type[AnyContender]] = {
    kind.label: kind for kind in (Eager, Deterministic, Compiled, CuPy, GpuJax, Cub)
}
REPEATS = 100


@dataclass
class Result:
    """Seconds are by library, each the best of its methods. The rest is by method."""

    name: str
    eager: dict[str, float] = field(default_factory=dict)
    replay: dict[str, float] = field(default_factory=dict)
    bytes_moved: int = 0
    floor: float | None = None
    agrees: dict[str, bool] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def failure(self) -> str | None:
        return self.errors.get(Ours.label, None if any(self.agrees.values()) else "no peer agrees")

    @property
    def best(self) -> dict[str, float]:
        """The better of each library's eager and replayed times."""
        return {label: min(s, self.replay.get(label, s)) for label, s in self.eager.items()}


def _methods(case: Case, library: AnyContender) -> dict[str, Callable[..., Any]]:
    methods = enumerate(library.methods(case))
    return {library.label + (f" {i + 1}" if i else ""): method for i, method in methods}


@contextmanager
def _attempt(method: str, result: Result) -> Iterator[None]:
    try:
        yield
    except UnsuitedError:
        pass
    except Exception as error:  # Each library has its own errors for what it cannot do.
        result.errors[method] = summary_of(error)


def _require_same_bits(call: Call) -> None:
    def bits(results: Results) -> list[torch.Tensor]:
        tensors = results if isinstance(results, tuple) else [results]
        return [tensor.view(torch.uint8) for tensor in tensors]

    first = bits(call())
    for repeat in range(REPEATS):
        if not all(map(torch.equal, first, bits(call()))):
            raise AssertionError(f"repeat {repeat + 1} gave other bits")


def check_case(peers: list[str], case: Case) -> Result:
    """Ours must repeat its bits, and agree with some peer."""
    result = Result(case.name)
    inputs = case.inputs(np.random.default_rng(0))
    forward = case.direction == "forward"
    torch.compiler.reset()

    def comparable(outputs: list[Array]) -> list[Array]:
        return case.comparable(inputs, outputs) if forward else outputs

    ours = Ours(1)
    with _attempt(Ours.label, result), ours.settings():
        call = ours.prepare(case, next(ours.methods(case)), inputs)
        _require_same_bits(call)
        outputs = ours.flatten(call())
        expected = comparable(outputs)
    if result.errors:
        return result
    if forward:
        result.bytes_moved = case.bytes_read(inputs, outputs) + case.bytes_written(inputs, outputs)
    for peer in (PEERS[label](1) for label in peers):
        for name, method in _methods(case, peer).items():
            with _attempt(name, result), peer.settings():
                theirs = peer.flatten(suited(peer.prepare(case, method, inputs)()))
                result.agrees[name] = agree(expected, comparable(theirs))
    return result


def time_case(peers: list[str], case: Case, result: Result) -> None:
    """Adds the times of the methods that `check_case` ran."""
    inputs = case.inputs(np.random.default_rng(0))
    copies = timing.copies_past_cache(sum(array.nbytes for array in inputs))
    torch.compiler.reset()
    for library in (Ours(1), *(PEERS[label](1) for label in peers)):
        for name, method in _methods(case, library).items():
            if name != Ours.label and name not in result.agrees:
                continue
            with _attempt(name, result), library.settings():
                calls = [library.prepare(case, method, inputs) for _ in range(copies)]
                eager = timing.eager_seconds(calls)
                keep_best(result.eager, library.label, eager)
                if library.captures and eager < timing.SLOW and timing.can_capture(calls[0]):
                    keep_best(result.replay, library.label, timing.replay_seconds(calls))
