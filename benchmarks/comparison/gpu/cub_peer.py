"""CUB, called directly. Its results and scratch are allocated once, and its integers are int32.

This CUB has no top-k, so it sorts. It sits out the cases that none of its algorithms does alone.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from types import MethodType
from typing import Any

import torch

from comparison.case import Case, Module, Results, Tensor, set_up
from comparison.families.routing import AssignPos, NumberCount
from comparison.families.scans import Cumsum
from comparison.families.selection import TopK
from comparison.gpu.libraries import Eager
from comparison.libraries import Call


def _bound(function: Callable[..., int], *arguments: Tensor | int, results: Results) -> Call:
    """A function of cub_peer.cu, with its storage and the current stream."""
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    size = ctypes.c_size_t()
    words = [a if isinstance(a, int) else ctypes.c_void_p(a.data_ptr()) for a in arguments]

    def run(storage: Tensor, *_kept_alive: Tensor) -> Results:
        address = ctypes.c_void_p(None if storage is None else storage.data_ptr())
        if status := function(address, ctypes.byref(size), stream, *words):
            raise RuntimeError(f"CUB failed with CUDA error {status}")
        return results

    run(None)
    return partial(run, torch.empty(size.value, dtype=torch.uint8), *arguments)


def _are_float_rows(x: Tensor, axis: int) -> bool:
    return x.dtype == torch.float32 and axis in (-1, x.ndim - 1)


@set_up
def _scan(case: Cumsum, cub: Module, x: Tensor) -> Call | None:
    if not _are_float_rows(x, case.axis):
        return None
    y = torch.empty_like(x)
    return _bound(cub.scan_rows, x, y, x.numel() // x.shape[-1], x.shape[-1], results=y)


@set_up
def _sort(case: TopK, cub: Module, x: Tensor) -> Call | None:
    if not _are_float_rows(x, case.axis):
        return None
    rows, length = x.shape
    positions = torch.arange(length, dtype=torch.int32).repeat(rows, 1)
    offsets = torch.arange(rows + 1, dtype=torch.int32) * length
    values, order = torch.empty_like(x), torch.empty_like(positions)
    best = values[:, : case.k], order[:, : case.k]
    return _bound(cub.sort_rows, x, positions, offsets, values, order, rows, length, results=best)


@set_up
def _group(case: AssignPos, cub: Module, ids: Tensor, _: Tensor) -> Call | None:
    if ids.dtype != torch.int64:
        return None
    positions = torch.arange(len(ids), dtype=torch.int32)
    keys, order = torch.empty_like(ids), torch.empty_like(positions)
    bits = (case.ids.high - 1).bit_length()
    return _bound(cub.sort_ids, ids, positions, keys, order, len(ids), bits, results=order)


@set_up
def _count(case: NumberCount, cub: Module, ids: Tensor) -> Call | None:
    if ids.dtype != torch.int64:
        return None
    counts = torch.empty(case.ids.high, dtype=torch.int32)
    return _bound(cub.count_ids, ids, counts, len(ids), case.ids.high, results=counts)


_METHODS: dict[type[Case], Callable[..., Call | None]] = {
    Cumsum: _scan,
    TopK: _sort,
    AssignPos: _group,
    NumberCount: _count,
}


class Cub(Eager):
    label = "cub"

    @cached_property
    def module(self) -> Module:
        self.configure(torch)
        return ctypes.CDLL(Path(__file__).with_name("libcub_peer.so"))

    def methods(self, case: Case) -> Iterator[Callable[..., Any]]:
        for kind, method in _METHODS.items():
            if isinstance(case, kind) and case.direction == "forward":
                yield MethodType(method, case)
