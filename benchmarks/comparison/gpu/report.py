"""The times as a table, and how they stand against the targets."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from comparison.case import Case
from comparison.gpu import cases
from comparison.gpu.libraries import Deterministic, Ours
from comparison.gpu.measure import PEERS, Result
from comparison.report import microseconds, print_columns

Figure = Callable[[Result], float | None]


def _ratio_to(*peers: str) -> Figure:
    def ratio(result: Result) -> float | None:
        times = [result.best[peer] for peer in peers if peer in result.best]
        return min(times) / result.best[Ours.label] if times else None

    return ratio


def _floor_share(result: Result) -> float | None:
    return result.floor / result.best[Ours.label] if result.floor else None


def _microseconds(result: Result) -> float:
    return result.best[Ours.label] * 1e6


@dataclass(frozen=True)
class Target:
    text: str
    cases: Sequence[Case]
    figure: Figure
    over_cases: Callable[[list[float]], float]
    goal: float

    def cells(self, timed: dict[str, Result]) -> list[str]:
        """It is judged only if every one of its cases has a figure."""
        figures = [self.figure(timed[case.name]) for case in self.cases if case.name in timed]
        known = [figure for figure in figures if figure is not None]
        is_time = self.figure is _microseconds
        goal = f"{'<' if is_time else '>='} {self.goal:g}"
        if len(known) < len(self.cases):
            return ["-", goal, "-", self.text]
        value = self.over_cases(known)
        met = value < self.goal if is_time else value >= self.goal
        return [f"{value:.2f}", goal, "yes" if met else "no", self.text]


_MEAN = statistics.geometric_mean
_ANY = _ratio_to(*PEERS)
_ORDERED = _ratio_to(Deterministic.label)
_ATOMIC = _ratio_to(*PEERS.keys() - {Deterministic.label})
_SUMS = [*cases.UNIFORM_SUMS, *cases.SKEWED_SUMS]

TARGETS = [
    Target("top_k: mean ratio", cases.TOP_K, _ANY, _MEAN, 4),
    Target("top_k of 4 x 65,536: microseconds", [cases.FEW_ROWS], _microseconds, max, 11),
    Target("cumsum: mean ratio", cases.SCANS, _ANY, _MEAN, 2),
    Target("cumsum of 2^28: share of copy bandwidth", [cases.LONG_SCAN], _floor_share, min, 0.85),
    Target("scatter sums: mean ratio to deterministic", _SUMS, _ORDERED, _MEAN, 2),
    Target("scatter sums, uniform: mean ratio to others", cases.UNIFORM_SUMS, _ATOMIC, _MEAN, 0.8),
    Target("scatter sums, skewed: mean ratio to others", cases.SKEWED_SUMS, _ATOMIC, _MEAN, 2),
    Target("large rows: least share of copy bandwidth", cases.LARGE_ROWS, _floor_share, min, 0.85),
    Target("embedding, take, dispatch, combine: least ratio", cases.GATHERS, _ANY, min, 1),
    Target("assign_pos: mean ratio", cases.PLACINGS, _ANY, _MEAN, 4),
    Target("assign_pos of 32,768: microseconds", [cases.FEW_IDS], _microseconds, max, 10),
    Target("moe_gate: mean ratio", cases.GATES, _ANY, _MEAN, 4),
    Target("sample: mean ratio", cases.SAMPLES, _ANY, _MEAN, 10),
    Target("sample: most microseconds", cases.SAMPLES, _microseconds, max, 70),
]


def _cells(times: dict[str, float]) -> list[str]:
    ours = times.get(Ours.label)
    rival = min(times.keys() - {Ours.label}, key=times.__getitem__, default=None)
    if ours is None or rival is None:
        return [microseconds(ours), "-", "-"]
    return [microseconds(ours), f"{times[rival] / ours:.2f}", rival]


def print_report(card: str, results: list[Result]) -> None:
    timed = {r.name: r for r in results if Ours.label in r.eager and not r.failure}
    print(f"{card}. Median microseconds. Ratio: the fastest peer's time over ours.")
    print("Floor: the time of a copy of the same bytes, as a share of ours.")
    rows = [["eager", "ratio", "peer", "replay", "ratio", "peer", "floor", "case"]]
    for result in results:
        share = _floor_share(result) if result.name in timed else None
        note = f"  FAILED: {result.failure}" if result.failure else ""
        times = [*_cells(result.eager), *_cells(result.replay)]
        rows.append([*times, f"{share:.0%}" if share else "-", result.name + note])
    print_columns(rows)
    if errors := Counter(method for result in results for method in result.errors):
        print("Errors:", ", ".join(f"{method} in {count}" for method, count in errors.items()))

    print("\nEach library's better time of the two counts. Means are geometric.")
    print_columns([["figure", "goal", "met", "target"], *(t.cells(timed) for t in TARGETS)])
