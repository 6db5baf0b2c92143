"""The comparison, with the peers that the test environment has. No time is judged."""

import re
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pytest

from comparison import report
from comparison.data import Values
from comparison.families import chosen_cases
from comparison.families.scans import Cumsum
from comparison.libraries import all_libraries
from comparison.measure import Measurement, Result, agree
from comparison.options import VARIANTS

LIBRARIES = all_libraries(threads=2)


def options_for(**changes):
    defaults = {"cases": "drawn", "seed": 0, "draws": 1, "filter": re.compile(""), "quick": True}
    return Namespace(**defaults | changes, baseline=None, peers=["torch", "numpy"], variants=[])


def measure(case, variants=()):
    result = Result(case.name, case.group)
    options = options_for()
    options.variants = variants
    Measurement(case, result, LIBRARIES, options).run()
    return result


@pytest.mark.parametrize("case", chosen_cases(options_for()), ids=lambda case: case.group)
def test_a_drawn_case_of_each_kind_agrees_with_a_peer(case):
    assert measure(case).error is None


def test_every_variant_runs():
    result = measure(Cumsum(Values((2, 4))), VARIANTS)
    assert result.error is None
    assert set(result.variants) == set(VARIANTS)


def test_a_wrong_result_gets_no_ratio():
    @dataclass(frozen=True)
    class Reversed(Cumsum):
        def oploom(self, ol, x):
            return ol.cumsum(x, -1, reverse=True)

    result = measure(Reversed(Values((2, 4))))
    assert result.error == "no peer agrees"
    assert result.disagreeing == ["torch", "numpy"]
    assert result.ratio is None


def test_float16_sums_may_overflow_where_a_wider_peers_do_not():
    ours = [np.array([1000, np.inf, -np.inf], np.float16)]
    assert agree(ours, [np.array([1000, 7e4, -7e4], np.float32)])
    assert not agree(ours, [np.array([1000, 7e4, 7e4], np.float32)])
    assert not agree(ours, [np.array([1100, 7e4, -7e4], np.float32)])


def test_the_seed_picks_the_cases():
    first, again, other = (chosen_cases(options_for(seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_means_are_geometric_and_leave_out_tiny_cases_and_those_at_the_floor(capsys, tmp_path):
    results = [
        Result("a", "op", ours=1.0, peers={"torch": 2.0, "numpy": 3.0}),
        Result("b", "op", ours=1.0, peers={"torch": 9.0, "numpy": 8.0}),
        Result("c", "op", ours=1.2, peers={"torch": 1.8}, floor=1.0),
        Result("d", "op", ours=1e-6, peers={"torch": 5e-6}),
    ]
    report.print_summary(results)
    assert " ".join(capsys.readouterr().out.split()).endswith("4.00 (2) 1.50 (1) 5.00 (1) 1.50 op")
    report.write_json(tmp_path / "results.json", {}, results)
    assert list(report.read_json(tmp_path / "results.json").values()) == results
