#!/usr/bin/env python3
"""Checks and times oploom on this machine's GPU, in under ten minutes, and prints a table last.

It runs from the bundle that tests/gpu/pack makes. Exits with 0 if all passed, 1 if anything failed
or ran out of time, and 2 if nothing failed but something could not run, as without a GPU.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

BUNDLE = Path(__file__).resolve().parent
TESTS = BUNDLE / "bin" / "gpu_test"

HUGE = "Gpu/Huge.*"
ON_GPU = f"*Cuda:*Gpu*-{HUGE}"
# A sanitizer slows a kernel a hundredfold, and would follow the death test into its child.
SANITIZED = "*OnCuda:GpuPaths.*:GpuFault.*"

# "passed", "failed", "skipped" and "timed out", and how many of each.
Counts = Counter[str]


def cublas_search_path() -> str:
    """Adds the toolkit's libraries, and then those that pip installed for PyTorch."""
    folders = [os.environ.get("LD_LIBRARY_PATH")]
    if nvcc := shutil.which("nvcc"):
        folders.append(str(Path(nvcc).resolve().parent.parent / "lib64"))
    folders.append(f"{sysconfig.get_path('purelib')}/nvidia/cu13/lib")
    return os.pathsep.join(filter(None, folders))


@dataclass(frozen=True)
class Runner:
    logs: Path
    deadline: float  # On the monotonic clock.

    def run(self, name: str, command: Sequence[str | Path], **variables: str) -> str:
        """Runs a command into `name`.log, and says how it ended."""
        environment = os.environ | {"PYTHONPATH": str(BUNDLE / "python")} | variables
        if command[0] != sys.executable:  # PyTorch brings its own cuBLAS.
            environment["LD_LIBRARY_PATH"] = cublas_search_path()
        seconds = max(self.deadline - time.monotonic(), 1)
        limited = ["timeout", "--kill-after=5", f"{seconds:.1f}", *command]
        with (self.logs / f"{name}.log").open("w") as log:
            code = subprocess.call(limited, stdout=log, stderr=log, env=environment)
        return {0: "passed", 124: "timed out"}.get(code, "failed")

    def run_tests(self, name: str, command: Sequence[str | Path], **variables: str) -> Counts:
        """The same, for a command whose last word is to be ended with a JUnit report's path."""
        report = self.logs / f"{name}.xml"
        report.unlink(missing_ok=True)
        ending = self.run(name, [*command[:-1], f"{command[-1]}{report}"], **variables)
        counts: Counts = Counter()
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            failed = tags & {"failure", "error"}
            counts["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
        if ending != "passed" and not counts["failed"]:
            counts[ending] += 1
        return counts

    def run_gtest(
        self, name: str, pattern: str, wrapper: Sequence[str] = (), **variables: str
    ) -> Counts:
        """In one process: several would take turns on the GPU, and each wait would cost a turn."""
        command = [*wrapper, str(TESTS), f"--gtest_filter={pattern}", "--gtest_output=xml:"]
        return self.run_tests(name, command, **variables)


def has_gpu(runner: Runner) -> bool:
    probe = runner.run_gtest("probe", "GpuFault.IsRaisedByAReadOnTheHost")
    return not probe["skipped"]


def cpu_examples(runner: Runner, _gpu: bool) -> Counts:
    return runner.run_gtest("cpu", "*.GivesItsExamples")


def gpu_tests(runner: Runner, _gpu: bool) -> Counts:
    return runner.run_gtest("tests", ON_GPU)


def huge_tests(runner: Runner, _gpu: bool) -> Counts:
    return runner.run_gtest("huge", HUGE)


def sanitized(tool: str, runner: Runner, gpu: bool) -> Counts:
    if not gpu or not shutil.which("compute-sanitizer"):
        return Counter(["skipped"])
    wrapper = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    # The tests' poison would leave initcheck no unwritten memory to find.
    variables = {"OPLOOM_TEST_UNPOISONED": "1"} if tool == "initcheck" else {}
    return runner.run_gtest(tool, SANITIZED, wrapper, OPLOOM_TEST_EFFORT="0.05", **variables)


def python_tests(runner: Runner, _gpu: bool) -> Counts:
    files = [BUNDLE / "tests" / name for name in ("test_cuda.py", "test_programs.py")]
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-k",
        "test_cuda or on_a_gpu",
    ]
    return runner.run_tests("python", [*pytest, *files, "--junitxml="])


def benchmarks(runner: Runner, gpu: bool) -> Counts:
    command: list[str | Path] = [BUNDLE / "bin" / "ops", "--benchmark_filter=cuda:0$"]
    command += ["--benchmark_min_time=0.02s"]
    return Counter([runner.run("benchmarks", command) if gpu else "skipped"])


def peers(runner: Runner, gpu: bool) -> Counts:
    command = [sys.executable, "-m", "comparison.gpu", f"--json={runner.logs / 'peers.json'}"]
    return Counter([runner.run("peers", command) if gpu else "skipped"])


# Each step's seconds, to which it adds what earlier steps left. They come to 570.
STEPS: dict[str, tuple[Callable[[Runner, bool], Counts], int]] = {
    "cpu": (cpu_examples, 15),
    "tests": (gpu_tests, 130),
    "huge": (huge_tests, 20),
    "python": (python_tests, 25),
    "memcheck": (partial(sanitized, "memcheck"), 40),
    "initcheck": (partial(sanitized, "initcheck"), 35),
    "synccheck": (partial(sanitized, "synccheck"), 25),
    "racecheck": (partial(sanitized, "racecheck"), 50),
    "peers": (peers, 210),
    "benchmarks": (benchmarks, 20),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--logs", type=Path, default=Path("oploom-gpu-logs"), metavar="FOLDER")
    parser.add_argument("--time-scale", type=float, default=1, help="multiplies each step's limit")
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)
    logs = options.logs.resolve()
    deadline = time.monotonic()

    gpu = has_gpu(Runner(logs, deadline + 20 * options.time_scale))
    outcomes = ("passed", "failed", "timed out", "skipped")
    table = [["step", *outcomes, "seconds"]]
    totals: Counts = Counter()
    for name in options.steps:
        print(f"Running {name}", flush=True)
        start = time.monotonic()
        step, allowance = STEPS[name]
        deadline += allowance * options.time_scale
        counts = step(Runner(logs, deadline), gpu)
        totals += counts
        seconds = f"{time.monotonic() - start:.0f}"
        table.append([name, *(str(counts[outcome]) for outcome in outcomes), seconds])

    if gpu and "peers" in options.steps:
        print(*(logs / "peers.log").read_text().splitlines()[-60:], sep="\n")
    print(f"\n{'Ran on the GPU' if gpu else 'There is no GPU'}. The logs are in {logs}.")
    for name, *cells in table:
        print(name.ljust(10), *(cell.rjust(9) for cell in cells))
    return 1 if totals["failed"] or totals["timed out"] else 2 if totals["skipped"] else 0


if __name__ == "__main__":
    sys.exit(main())
