"""moe_dispatch and moe_combine beside the same job written in PyTorch."""

import numpy as np
import pytest
import torch

import oploom as ol

TOKENS, EXPERTS, K, WIDTH = 37, 5, 3, 24


def choices(seed):
    """Skewed experts, so that a capacity bites, and a few dropped choices."""
    rng = np.random.default_rng(seed)
    return rng.choice([-1, 0, 0, 0, 1, 2, 4], size=(TOKENS, K))


def torch_dispatch(x, experts, capacity, align):
    flat = experts.reshape(-1)
    served = len(flat) if capacity is None else min(len(flat), EXPERTS * capacity)
    rows = x.new_zeros(served + EXPERTS * (align - 1), x.shape[1])
    slots = torch.full_like(flat, -1)
    offsets, counts = [0], []
    for expert in range(EXPERTS):
        kept = (flat == expert).nonzero()[:capacity, 0]
        slots[kept] = offsets[-1] + torch.arange(len(kept))
        rows = rows.index_copy(0, slots[kept], x[kept // K])
        counts.append(len(kept))
        offsets.append(offsets[-1] + -(-len(kept) // align) * align)
    return rows, torch.tensor(offsets), slots.view_as(experts), torch.tensor(counts)


def torch_combine(rows, slots, weights):
    return (rows[slots.clamp(min=0)] * (weights * (slots >= 0))[..., None]).sum(1)


@pytest.mark.parametrize("align", [1, 8])
@pytest.mark.parametrize("capacity", [None, 0, 12, 1000])
def test_a_layer_and_its_gradients_match_pytorch(capacity, align):
    rng = np.random.default_rng(0)
    experts = choices(1)
    data = rng.standard_normal((TOKENS, WIDTH)), rng.random((TOKENS, K))
    upstream = rng.standard_normal((TOKENS, WIDTH))

    x, weights = (ol.tensor(array, requires_grad=True) for array in data)
    ours = ol.moe_dispatch(x, experts, EXPERTS, capacity=capacity, align=align)
    y = ol.moe_combine(ours.rows * ours.rows, ours.slots, weights)
    y.backward(ol.tensor(upstream))

    their_x, their_weights = (torch.tensor(array, requires_grad=True) for array in data)
    theirs = torch_dispatch(their_x, torch.tensor(experts), capacity, align)
    # A spare row gives dropped choices something to index when no row is kept.
    squares = torch.cat([theirs[0] ** 2, their_x[:1] * 0])
    their_y = torch_combine(squares, theirs[2], their_weights)
    their_y.backward(torch.tensor(upstream))

    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected.detach().numpy())
    for actual, expected in (
        (y, their_y),
        (x.grad, their_x.grad),
        (weights.grad, their_weights.grad),
    ):
        np.testing.assert_allclose(actual.numpy(), expected.detach().numpy(), atol=1e-12)


def test_bfloat16_rows_are_combined_with_one_rounding():
    generator = torch.Generator().manual_seed(0)
    rows = torch.randint(-128, 128, (50, WIDTH), generator=generator).bfloat16()
    slots = torch.randint(-1, 50, (TOKENS, 8), generator=generator)
    weights = torch.randint(0, 256, (TOKENS, 8), generator=generator) / 256
    exact = torch_combine(rows.double(), slots, weights.double())
    assert torch.equal(ol.moe_combine(rows, slots, weights), exact.bfloat16())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows_too_large_for_the_cache(dtype):
    """From 28 MiB on, rows are written with other instructions."""
    tokens, width = 1024, 8192 // dtype.itemsize
    values = (torch.arange(tokens * width) % 61).view(tokens, width).to(dtype)
    x = ol.tensor(values, requires_grad=True)
    experts = np.random.default_rng(0).integers(-1, EXPERTS, (tokens, 4))
    rows, _, slots, _ = ol.moe_dispatch(x, experts, EXPERTS)
    y = ol.moe_combine(rows, slots, np.full((tokens, 4), 0.5, np.float32))
    y.backward(ol.tensor(values))
    expected = values * torch.tensor((experts >= 0).sum(1, keepdims=True) / 2).to(dtype)
    assert torch.equal(torch.from_dlpack(y.detach()), expected)
    assert torch.equal(torch.from_dlpack(x.grad), expected)
