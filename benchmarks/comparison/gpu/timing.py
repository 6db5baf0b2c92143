"""Timing with CUDA events, on the current stream."""

import statistics
from collections.abc import Sequence

import torch

from comparison.libraries import Call

_CALLS = 16
_SAMPLES = 7
# A call of this many seconds is timed alone, and has nothing to gain from a graph.
SLOW = 3e-3


def copies_past_cache(input_bytes: int) -> int:
    """How many sets of inputs to take in turn. Inputs of under a few MB stay in the L2 even so."""
    cache: int = torch.cuda.get_device_properties().L2_cache_size
    return min(-(-2 * cache // max(input_bytes, 1)), _CALLS)


def _in_turn(calls: Sequence[Call]) -> Call:
    def run() -> None:
        for turn in range(_CALLS):
            calls[turn % len(calls)]()

    return run


def _seconds(run: Call) -> float:
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    start.record()
    run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def _seconds_a_call(run: Call) -> float:
    run()
    return statistics.median(_seconds(run) for _ in range(_SAMPLES)) / _CALLS


def eager_seconds(calls: Sequence[Call]) -> float:
    once = min(_seconds(calls[0]) for _ in range(3))
    return once if once >= SLOW else _seconds_a_call(_in_turn(calls))


def can_capture(call: Call) -> bool:
    """Whether it never waits for the GPU, which would spoil a capture."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    except RuntimeError:
        return False
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return True


def replay_seconds(calls: Sequence[Call]) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        _in_turn(calls)()
    return _seconds_a_call(graph.replay)


def copy_seconds_per_byte() -> float:
    """For each byte read or written by a copy far larger than the L2."""
    size = 2**28
    source, target = torch.empty(2, size, dtype=torch.uint8, device="cuda")
    return eager_seconds([lambda: target.copy_(source)]) / (2 * size)
