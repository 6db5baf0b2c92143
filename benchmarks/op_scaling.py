"""Times each core op on one long row, as the row grows and as threads are added.

python benchmarks/op_scaling.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import oploom as ol

SIZES = (10_000_000, 100_000_000)
REPEATS = 3


def calls(size: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    x = ol.tensor(rng.standard_normal(size, np.float32))
    places = ol.tensor(rng.integers(size, size=size, dtype=np.int32))
    experts = ol.tensor(rng.integers(256, size=size, dtype=np.int32))
    ends = ol.cumsum(ol.number_count(experts, 256))
    return {
        "top_k": partial(ol.top_k, x, 1000),
        "sort": partial(ol.sort, x),
        "cumsum": partial(ol.cumsum, x),
        "take_along_axis": partial(ol.take_along_axis, x, places, 0),
        "put_along_axis": partial(ol.put_along_axis, x, places, x, 0),
        "number_count": partial(ol.number_count, experts, 256),
        "assign_pos": partial(ol.assign_pos, experts, ends),
        "sample": partial(ol.sample, ol.reshape(x, [1, size]), top_k=50, top_p=0.9),
    }


if __name__ == "__main__":
    most_threads = ol.get_num_threads()
    print(f"Nanoseconds an element on 1 thread, and on {most_threads}.")
    for size in SIZES:
        for name, call in calls(size).items():
            times = []
            for threads in (1, most_threads):
                ol.set_num_threads(threads)
                times.append(1e9 * min(timeit.repeat(call, number=1, repeat=REPEATS)) / size)
            print(f"{size:>11,} {name:16}{times[0]:8.3f}{times[1]:8.3f}")
