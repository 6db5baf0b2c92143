"""A result of more than 2^31 elements, through every interface."""

import numpy as np
import pytest

from interfaces import ALL


@pytest.mark.parametrize("call", ALL)
def test_dispatch(call):
    tokens, choices, width = 38_000, 8, 7168
    # A seed of its own, so that no memory that an earlier call left behind is right by chance.
    rng = np.random.default_rng(ALL.index(call))
    x = rng.integers(1, 256, (tokens, width), "uint8")
    experts = rng.integers(0, 256, (tokens, choices), "int32")
    rows, _, slots, _ = call("moe_dispatch", x, experts, 256)
    assert rows.size > 2**31
    assert np.array_equal(slots.ravel()[experts.argsort(None, stable=True)], np.arange(slots.size))
    for choice in range(choices):
        assert np.array_equal(rows[slots[:, choice]], x)
