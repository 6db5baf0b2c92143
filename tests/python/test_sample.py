"""sample beside the distribution that a full sort in PyTorch gives."""

import numpy as np
import pytest
import torch

import oploom as ol
from support import FLOATS, assert_same, normal

FILTERS = [
    {},
    {"temperature": 0.6},
    {"top_k": 7},
    {"top_p": 0.6},
    {"top_p": 0.05, "temperature": 3.0},
    {"min_p": 0.2},
    {"top_k": 30, "top_p": 0.8, "min_p": 0.1, "temperature": 1.7},
]


def filtered_distribution(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    best, ids = torch.tensor(logits.astype("float64")).sort(descending=True, stable=True)
    chances = (best[: top_k or None] / temperature).softmax(0)
    kept = ((chances.cumsum(0) - chances < top_p) | (top_p == 1)) & (chances >= min_p * chances[0])
    result = torch.zeros_like(best).scatter(0, ids[: len(chances)], chances * kept)
    return (result / result.sum()).numpy()


def fits(ids, chances):
    """Pearson's test, which a right sampler fails about three times in a million."""
    counts = np.bincount(ids, minlength=len(chances))
    expected = chances * len(ids)
    rare = expected < 10
    counts = np.append(counts[~rare], counts[rare].sum())
    expected = np.append(expected[~rare], expected[rare].sum())
    counts, expected = counts[expected > 0], expected[expected > 0]
    freedom = len(counts) - 1
    # Wilson and Hilferty's approximation of the quantile, 4.5 standard deviations out.
    limit = freedom * (1 - 2 / (9 * freedom) + 4.5 * np.sqrt(2 / (9 * freedom))) ** 3
    return ((counts - expected) ** 2 / expected).sum() < limit


def awkward_logits(size):
    """With ties, which the filters cut through, and impossible tokens."""
    logits = np.round(normal(size, "float32", seed=size) * 3) / 2
    logits[::5] = -np.inf
    return logits


def repeated(logits, rows):
    return np.broadcast_to(logits, (rows, len(logits)))


@pytest.mark.parametrize("size", [100, 1300])
@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_draws_follow_the_filtered_distribution(filters, size):
    logits = awkward_logits(size)
    chances = filtered_distribution(logits, **filters)
    ids = ol.sample(repeated(logits, 20_000), seed=5, **filters).ids
    assert np.all(chances[ids] > 0)
    assert fits(ids, chances)


def test_the_chi_square_test_sees_a_slightly_wrong_temperature():
    logits = awkward_logits(100)
    ids = ol.sample(repeated(logits, 20_000), temperature=1.1, seed=5).ids
    assert not fits(ids, filtered_distribution(logits))


@pytest.mark.parametrize("varied", ["seed", "offset"])
def test_consecutive_seeds_and_offsets_draw_independently(varied):
    logits = awkward_logits(12)
    chances = filtered_distribution(logits)
    numbers = {"seed": np.full(40_000, 3), "offset": 0} | {varied: np.arange(40_000)}
    first, second = ol.sample(repeated(logits, 40_000), **numbers).ids.reshape(-1, 2).T
    assert fits(first * len(logits) + second, np.outer(chances, chances).ravel())


def test_a_nucleus_of_tens_of_thousands_is_exact():
    logits = normal(60_000, "float32") / 4
    chances = filtered_distribution(logits, top_p=0.7)
    ids = ol.sample(repeated(logits, 1000), top_p=0.7, seed=1).ids
    assert np.all(chances[ids] > 0)
    # By rank, in twenty runs: the last of the nucleus are drawn as often as they should be.
    run = np.argsort(np.argsort(-logits, stable=True)) * 20 // np.count_nonzero(chances)
    assert fits(run[ids], np.bincount(run, chances))


@pytest.mark.parametrize("dtype", FLOATS)
def test_greedy_ids_and_unfiltered_logprobs(dtype):
    logits = (normal((6, 3000)) * 4).astype(dtype)
    wide = torch.tensor(logits.astype("float64"))
    assert_same(ol.sample(logits, temperature=0).ids, wide.argmax(-1).numpy())
    ids, logprobs = ol.sample(logits, temperature=2.0, top_k=40, top_p=0.9, seed=1)
    expected = wide.log_softmax(-1).numpy()[np.arange(6), ids]
    np.testing.assert_allclose(logprobs, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("spacing", [2.0**-20, 0.5, 4, np.inf])
def test_top_k_of_a_long_row_keeps_the_first_of_few_or_many_ties(spacing):
    logits = normal(20_011, "float32") * 2
    logits = np.zeros_like(logits) if np.isinf(spacing) else np.round(logits / spacing) * spacing
    ids = ol.sample(repeated(logits, 400), temperature=1e6, top_k=12, seed=0).ids
    assert set(ids) == set(np.argsort(-logits, stable=True)[:12])


def test_logprobs_hold_when_parts_of_a_long_row_lie_far_apart():
    logits = normal(5000, "float32") + np.repeat(np.float32([-np.inf, -300, 9, -70, 0]), 1000)
    ids, logprobs = ol.sample(repeated(logits, 50), temperature=5.0, seed=0)
    expected = torch.tensor(logits).double().log_softmax(-1).numpy()[ids]
    np.testing.assert_allclose(logprobs, expected, rtol=1e-6)


@pytest.mark.parametrize("shift", [-3e38, -1e9, -180, -100, -51, -45, 76.7, 79, 205, 1e5, 3e38])
def test_logprobs_hold_at_any_height(shift):
    logits = normal(40_003, "float32") + np.float32(shift)
    logits[:3000] = -3.4e38
    ids, logprobs = ol.sample(repeated(logits, 8), seed=0)
    expected = torch.tensor(logits).double().log_softmax(-1).numpy()[ids]
    np.testing.assert_allclose(logprobs, expected, rtol=1e-6)


@pytest.mark.parametrize("best", [-20, 40, 79, 90, 130])
def test_a_logprob_near_zero_counts_blocks_far_below_the_best(best):
    logits = normal(9000, "float32") + np.float32(best - 60)
    logits[5000] = best
    rest = np.exp(np.delete(logits, 5000).astype("float64") - best).sum()
    np.testing.assert_allclose(ol.sample(logits[None], seed=0).logprobs, [-rest], rtol=1e-5)


def test_a_row_with_its_own_seed_draws_the_same_alone():
    logits = normal((40, 700), "float32")
    rows = np.arange(40)
    settings = {"temperature": rows / 20, "top_k": rows % 3 * 9, "top_p": 1 - rows / 80}
    settings |= {"seed": rows**2, "offset": rows % 4}
    ids, logprobs = ol.sample(logits, **settings)
    for row in rows:
        own = {name: values[row].item() for name, values in settings.items()}
        alone = ol.sample(logits[row : row + 1], **own)
        assert (alone.ids[0], alone.logprobs[0]) == (ids[row], logprobs[row])


@pytest.mark.parametrize("filters", FILTERS, ids=str)
@pytest.mark.parametrize("shift", [0, 76.7])
def test_a_long_row_draws_the_same_when_threads_share_it(filters, shift):
    logits = (normal((5, 130_000)) + shift).astype("bfloat16")
    batch = ol.sample(logits, seed=np.arange(5), **filters)
    for row in range(5):
        for alone, batched in zip(
            ol.sample(logits[[row]], seed=row, **filters), batch, strict=True
        ):
            assert_same(alone[0], batched[row])


def test_unseeded_draws_differ_and_ol_seed_fixes_them():
    logits = np.zeros((8, 1000), "float32")
    ol.seed(9)
    first, second = ol.sample(logits).ids, ol.sample(logits).ids
    ol.seed(9)
    assert_same(ol.sample(logits).ids, first)
    assert not np.array_equal(first, second)


def test_a_bad_parameter_is_named_with_its_row():
    with pytest.raises(ValueError, match=r"sample: top_p must be from 0 to 1, but it is 2.* row 1"):
        ol.sample(np.zeros((2, 3), "float32"), top_p=np.array([0.5, 2]))
