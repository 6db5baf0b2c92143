"""Checking and timing one case in every library."""

import argparse
import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from comparison.case import Case, Module, Results
from comparison.data import Array, is_float
from comparison.libraries import Call, Library, UnsuitedError, first_of, suited
from comparison.timing import floor_seconds, median_seconds, medians_in_turn

AT_FLOOR = 1.25
TINY = 20e-6
_ON_TORCH = ("on_torch", "torch_ops", "accelerate")


@dataclass
class Result:
    """Times are in seconds. Each is the best of the passes, and a peer's of its methods too."""

    name: str
    group: str
    ours: float | None = None
    variants: dict[str, float] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)
    floor: float = 0
    disagreeing: list[str] = field(default_factory=list)  # They still count towards the ratio.
    sat_out: dict[str, str] = field(default_factory=dict)
    error: str | None = None

    @property
    def fastest_peer(self) -> float:
        return min(self.peers.values(), default=float("inf"))

    @property
    def ratio(self) -> float | None:
        return (
            self.fastest_peer / self.ours if self.ours and self.peers and not self.error else None
        )

    @property
    def kind(self) -> str:
        if self.fastest_peer < TINY:
            return "tiny"
        return "at floor" if self.ours and self.ours <= AT_FLOOR * self.floor else "large"


def agree(ours: list[Array], theirs: list[Array]) -> bool:
    """Integers must be equal, and floats as close as sums in another order are."""
    if [array.shape for array in ours] != [array.shape for array in theirs]:
        return False
    narrowest = min((array.itemsize for array in ours if is_float(array)), default=8)
    tolerance = {2: 3e-2, 4: 1e-3, 8: 1e-9}[narrowest]
    for mine, other in zip(ours, theirs, strict=True):
        if np.array_equal(mine, other):
            continue
        if not is_float(mine):
            return False
        overflows_early = mine.dtype == np.float16
        if mine.itemsize == 2:
            mine, other = mine.astype(np.float32), other.astype(np.float32)
        scale = np.max(np.abs(mine), where=np.isfinite(mine), initial=0)
        if overflows_early:  # A wider peer's sum, or one in another order, may still be finite.
            largest = float(np.finfo(np.float16).max)
            mine, other = mine.clip(-largest, largest), other.clip(-largest, largest)
        if not np.allclose(mine, other, rtol=0, atol=tolerance * scale, equal_nan=True):
            return False
    return True


def keep_best(times: dict[str, float], key: str, seconds: float) -> None:
    times[key] = min(seconds, times.get(key, seconds))


def summary_of(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


class _TorchOps:
    """Stands in for the module oploom, and sends its calls through `torch.ops`."""

    def __init__(self, namespace: Module) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Callable[..., Results]:
        op = getattr(self._namespace, name)
        setattr(self, name, lambda *args, out, **kwargs: op(*args, **kwargs))
        function: Callable[..., Results] = getattr(self, name)
        return function


class Measurement:
    """One pass over one case, which adds to `result`."""

    def __init__(
        self, case: Case, result: Result, libraries: dict[str, Library], options: argparse.Namespace
    ) -> None:
        self.case = case
        self.result = result
        self.libraries = libraries
        self.options = options
        self.budget = 0.02 if options.quick else 0.08
        self.inputs = case.inputs(np.random.default_rng(zlib.crc32(case.name.encode())))
        self.oploom = libraries["oploom"]
        self.method = next(self.oploom.methods(case))

    def run(self) -> None:
        result = self.result
        try:
            call = self.oploom.prepare(self.case, self.method, self.inputs)
            outputs = self.oploom.flatten(call())
            expected = [array.copy() for array in self._comparable(outputs)]
            seconds = median_seconds(call, self.budget)
            result.ours = min(seconds, result.ours or seconds)
            self._time_variants(call)
        except Exception as error:  # One broken op must not cost the rest of the run.
            result.error = summary_of(error)
            return
        if self.options.baseline:
            return
        result.floor = self._floor(outputs)
        del call, outputs
        agreed = [self._time_peer(self.libraries[name], expected) for name in self.options.peers]
        if not result.peers:
            result.error = "no peer ran"
        elif not any(agreed) and not self._agrees_in_float32(expected):
            result.error = "no peer agrees"

    def _agrees_in_float32(self, expected: list[Array]) -> bool:
        """Peers may add 16-bit floats in 16 bits, so PyTorch on wider inputs has the last word."""
        wide = [a.astype(np.float32) if a.itemsize == 2 and is_float(a) else a for a in self.inputs]
        torch = self.libraries["torch"]
        for method in torch.methods(self.case):
            with suppress(UnsuitedError):
                outputs = torch.flatten(suited(torch.prepare(self.case, method, wide)()))
                return agree(expected, self._comparable(outputs))
        return False

    def _comparable(self, outputs: list[Array]) -> list[Array]:
        forward = self.case.direction == "forward"
        return self.case.comparable(self.inputs, outputs) if forward else outputs

    def _floor(self, outputs: list[Array]) -> float:
        case, inputs = self.case, self.inputs
        if case.direction == "forward":
            read, written = case.bytes_read(inputs, outputs), case.bytes_written(inputs, outputs)
        else:
            results = self.method(self.oploom.module, *map(self.oploom.tensor, inputs))
            y = self.oploom.flatten(first_of(results))
            read, written = y[0].nbytes, sum(array.nbytes for array in outputs)
            if case.direction == "both":
                read += case.bytes_read(inputs, y)
                written += case.bytes_written(inputs, y)
        return floor_seconds(self.libraries["torch"].module, read, written)

    def _time_peer(self, peer: Library, expected: list[Array]) -> bool:
        result = self.result
        agreed = False
        for method in peer.methods(self.case):
            peer.module  # noqa: B018 (a peer that cannot load is an error, not a case to sit out)
            try:
                call = peer.prepare(self.case, method, self.inputs)
                outputs = peer.flatten(suited(call()))
            except UnsuitedError:
                continue
            except Exception as error:  # Each library has its own errors for a missing dtype.
                result.sat_out[method.__name__] = summary_of(error)
                continue
            if agree(expected, self._comparable(outputs)):
                agreed = True
            elif peer.name not in result.disagreeing:
                result.disagreeing.append(peer.name)
            del outputs
            seconds = median_seconds(call, self.budget, result.fastest_peer)
            keep_best(result.peers, peer.name, seconds)
        return agreed

    def _time_variants(self, plain: Call) -> None:
        if "out" not in inspect.signature(self.method).parameters or not isinstance(plain, partial):
            return
        wanted = self.options.variants if self.case.direction == "forward" else ()
        times = self._time_on_torch_tensors() if set(wanted) & set(_ON_TORCH) else {}
        if "out" in wanted:
            times["out"] = median_seconds(partial(plain, plain()), self.budget / 2)
        if "on_numpy" in wanted:
            call = partial(self.method, self.oploom.module, *self.inputs)
            times["on_numpy"] = median_seconds(call, self.budget / 2)
        if "interleaved" in wanted:
            times["interleaved"] = self._time_interleaved(plain)
        for variant in wanted:
            keep_best(self.result.variants, variant, times[variant])

    def _time_on_torch_tensors(self) -> dict[str, float]:
        """Directly, through torch.ops, and as the first PyTorch method that suits the case."""
        ol, torch = self.oploom.module, self.libraries["torch"]
        tensors = list(map(torch.tensor, self.inputs))
        theirs = (partial(way, torch.module, *tensors) for way in torch.methods(self.case))
        calls: list[Callable[[], object]] = [
            partial(self.method, ol, *tensors),
            partial(self.method, _TorchOps(torch.module.ops.oploom), *tensors),
            next(call for call in theirs if call() is not None),
        ]
        with ol.torch.accelerate():
            return dict(zip(_ON_TORCH, medians_in_turn(calls, self.budget / 2), strict=True))

    def _time_interleaved(self, plain: Call) -> float:
        """What the call adds to a loop of a threaded PyTorch op."""
        other = self.libraries["torch"].module.ones(2**17).neg_
        together, alone = medians_in_turn([lambda: (other(), plain()), other], self.budget / 2)
        return together - alone
