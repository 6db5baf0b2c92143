"""Clocks, the allocator's settings and the memory floor."""

import ctypes
import gc
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat

from comparison.case import Module

_SHORTEST_SAMPLE = 2e-4
_ROUNDS = 9


def _seconds_each(call: Callable[[], object], times: int) -> float:
    start = time.perf_counter()
    for _ in repeat(None, times):
        call()
    return (time.perf_counter() - start) / times


def wait_for_quiet() -> None:
    """Lets the last library's threads stop spinning."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.004)
        if time.process_time() - before < 0.001:
            return


def median_seconds(
    call: Callable[[], object], budget: float, to_beat: float = float("inf")
) -> float:
    """Times a call that has run before. One far slower than `to_beat` is sampled only twice."""
    gc.disable()
    try:
        wait_for_quiet()
        estimate = min(_seconds_each(call, 1), _seconds_each(call, 1))
        if estimate > max(4 * to_beat, budget / 10):
            return estimate
        batch = int(_SHORTEST_SAMPLE / estimate) + 1
        samples: list[float] = []
        deadline = time.perf_counter() + budget
        while len(samples) < 3 or time.perf_counter() < deadline:
            samples.append(_seconds_each(call, batch))
        return statistics.median(samples)
    finally:
        gc.enable()


def medians_in_turn(calls: list[Callable[[], object]], budget: float) -> list[float]:
    """Times calls whose differences matter. They take turns, so that noise falls on all alike."""
    rounds = [[median_seconds(call, budget / _ROUNDS) for call in calls] for _ in range(_ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def retain_freed_memory() -> None:
    """Makes glibc's malloc keep what is freed, for good. That spares the peers page faults."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    libc = ctypes.CDLL(None)
    for setting, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
        if not libc.mallopt(setting, value):
            raise OSError(f"mallopt refused setting {setting}")


@dataclass(frozen=True)
class _SecondsPerByte:
    read: float
    write: float
    copy: float  # Read once and written once.


@cache
def _bandwidth(torch: Module, working_set: int) -> _SecondsPerByte:
    def fastest(*calls: Callable[[Module], object]) -> float:
        # The same call on a few elements is the cost of calling, which is no part of the floor.
        return min(
            median_seconds(partial(call, buffer), 0.01) - median_seconds(partial(call, tiny), 0.001)
            for call in calls
        )

    buffer, tiny = torch.ones(2, working_set // 8), torch.ones(2, 2)
    return _SecondsPerByte(
        read=fastest(torch.sum, lambda x: x.view(-1) @ x.view(-1)) / working_set,
        write=fastest(lambda x: x.fill_(1), torch.Tensor.zero_) / working_set,
        copy=fastest(lambda x: x[0].copy_(x[1])) / (working_set / 2),
    )


def floor_seconds(torch: Module, read: int, written: int) -> float:
    """The time to move these bytes once, at the bandwidth for a working set no larger."""
    exponent = min(max((read + written).bit_length() - 1, 20), 29)
    cost = _bandwidth(torch, 2**exponent)
    both = min(read, written)
    return both * cost.copy + (read - both) * cost.read + (written - both) * cost.write
