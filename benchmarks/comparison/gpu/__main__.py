"""Checks that oploom and its peers agree on the GPU, then times eager calls and graph replay."""

import argparse
import json
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from comparison.case import Case
from comparison.gpu import timing
from comparison.gpu.cases import CASES
from comparison.gpu.measure import PEERS, Result, check_case, time_case
from comparison.gpu.report import print_report

_progress = partial(tqdm, unit="case", leave=False, disable=None)


def check_all(cases: list[Case], peers: list[str], results: list[Result]) -> None:
    """In several processes, which also fills the compilers' caches for the timing."""
    workers = min(len(os.sched_getaffinity(0)), len(cases), 12)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        results.extend(_progress(pool.map(partial(check_case, peers), cases), total=len(cases)))


def time_all(cases: list[Case], peers: list[str], results: list[Result]) -> None:
    with torch.Stream("cuda"):
        seconds_per_byte = timing.copy_seconds_per_byte()
        for case, result in zip(_progress(cases), results, strict=True):
            result.floor = result.bytes_moved * seconds_per_byte or None
            if not result.failure:
                time_case(peers, case, result)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m comparison.gpu", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for cases")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every time and error")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.filter, case.name)]
    if not cases:
        parser.error(f"no case matches {options.filter!r}")
    if not torch.cuda.is_available():
        sys.exit("comparison.gpu: PyTorch finds no GPU")

    card = torch.cuda.get_device_name()
    results: list[Result] = []
    # A run that is cut short still reports what it has.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("comparison.gpu: cut short"))
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            XLA_PYTHON_CLIENT_PREALLOCATE="false",
            JAX_COMPILATION_CACHE_DIR=cache,
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
            TORCHINDUCTOR_COMPILE_THREADS="1",
        )
        try:
            check_all(cases, options.peers, results)
            time_all(cases, options.peers, results)
        finally:
            if options.json:
                options.json.write_text(json.dumps(list(map(asdict, results)), indent=1) + "\n")
            print_report(card, results)
    return 1 if any(result.failure for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
