"""put_along_axis and take_along_axis beside NumPy and PyTorch."""

import numpy as np
import pytest
import torch

import oploom as ol
from support import assert_same, whole_numbers

TORCH_NAMES = {"add": "sum", "mul": "prod", "mean": "mean", "amin": "amin", "amax": "amax"}


def leaves(*arrays):
    ours = [ol.tensor(array, requires_grad=True) for array in arrays]
    return ours, [torch.tensor(array, requires_grad=True) for array in arrays]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), atol=1e-12)


@pytest.mark.parametrize("index_shape", [(9, 40), (60, 1)])
@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", TORCH_NAMES)
def test_reductions_with_ties_and_zeros_match_pytorch(reduce, include_self, index_shape):
    rng = np.random.default_rng(0)
    shape = (index_shape[0], 40)
    indices = rng.integers(0, 11, index_shape)
    old = rng.integers(-2, 3, (12, 40)).astype(np.float64)
    if not include_self:
        old += 0.5  # PyTorch counts an old value as a tie even when it is left out.
    (arr, values), (their_arr, their_values) = leaves(old, rng.integers(-2, 3, shape) * 1.0)
    upstream = rng.standard_normal(old.shape)

    y = ol.put_along_axis(arr, indices, values, 0, reduce, include_self=include_self)
    y.backward(ol.tensor(upstream))
    their_y = their_arr.scatter_reduce(
        0,
        torch.tensor(indices).expand(shape),
        their_values,
        TORCH_NAMES[reduce],
        include_self=include_self,
    )
    their_y.backward(torch.tensor(upstream))
    assert_close(y, their_y)
    assert_close(arr.grad, their_arr.grad)
    assert_close(values.grad, their_values.grad)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_broadcasting_matches_numpy(axis):
    rng = np.random.default_rng(1)
    arr = rng.standard_normal((4, 5, 6))
    for shape in ((1, 1, 1), (4, 1, 6), (1, 5, 1), (4, 5, 6)):
        indices = rng.integers(-4, 4, shape)
        taken = np.take_along_axis(arr, indices, axis)
        np.testing.assert_array_equal(ol.take_along_axis(arr, indices, axis), taken)
        expected = arr.copy()
        np.put_along_axis(expected, indices, -taken, axis)
        np.testing.assert_array_equal(ol.put_along_axis(arr, indices, -taken, axis), expected)


def test_a_small_index_gives_gradients_to_both_inputs():
    (arr, value), _ = leaves(np.zeros((10, 10, 10)), np.array([99.0]))
    ol.put_along_axis(arr, np.zeros((1, 1, 1), np.int32), value, 1).sum().backward()
    expected = np.ones((10, 10, 10))
    expected[:, 0] = 0
    np.testing.assert_array_equal(arr.grad.numpy(), expected)
    np.testing.assert_array_equal(value.grad.numpy(), [100])


def test_an_index_longer_than_the_axis_keeps_the_last():
    (arr, values), _ = leaves(np.zeros((2, 2)), np.arange(8.0).reshape(4, 2))
    y = ol.put_along_axis(arr, np.array([[0, 0], [1, 0], [0, 0], [1, 0]]), values, 0)
    y.sum().backward()
    np.testing.assert_array_equal(y.numpy(), [[4, 7], [6, 0]])
    np.testing.assert_array_equal(arr.grad.numpy(), [[0, 0], [0, 1]])
    np.testing.assert_array_equal(values.grad.numpy(), [[0, 0], [0, 0], [1, 0], [1, 1]])


@pytest.mark.parametrize("reduce", ["assign", "add", "mean"])
def test_linear_reductions_do_not_keep_their_inputs(reduce):
    (leaf,), _ = leaves(np.ones(3))
    arr, values = leaf * 1.0, leaf * 2.0
    y = ol.put_along_axis(arr, np.array([0, 1, 2]), values, 0, reduce)
    with ol.no_grad():
        for tensor in (arr, values, y):
            tensor.put_along_axis_(np.array([0]), 7.0, 0)
    y.backward()
    expected = {"assign": 2, "add": 3, "mean": 1.5}[reduce]
    np.testing.assert_array_equal(leaf.grad.numpy(), [expected] * 3)


@pytest.mark.parametrize("tokens", [1, 40, 200])
@pytest.mark.parametrize("spare", [0, 9])
def test_the_last_row_put_into_a_cache_wins(tokens, spare):
    rng = np.random.default_rng(tokens)
    cache = rng.random((2, 6, 30 + spare, 96), np.float32)
    rows = rng.random((2, tokens, 6, 96), np.float32).transpose(0, 2, 1, 3)
    places = rng.integers(-30, 30, (2, 1, tokens, 1))
    expected = cache.copy()
    for batch, token in np.ndindex(2, tokens):
        expected[batch, :, places[batch, 0, token, 0] % 30] = rows[batch, :, token]
    ol.put_along_axis_(cache[:, :, :30], places, rows, 2)
    np.testing.assert_array_equal(cache, expected)


def test_a_failed_put_in_place_writes_nothing():
    arr = np.zeros((300, 300), np.float32)
    indices = np.zeros((300, 300), np.int64)
    indices[-1, -1] = 300
    with pytest.raises(IndexError, match=r"indices\[299, 299\] = 300 .* 300"):
        ol.put_along_axis_(arr, indices, 1.0, 1, "add")
    assert not arr.any()


def random_view(rng, shape):
    """A function that gives a view of this shape, and the shape of the array that it takes."""
    steps = rng.choice([1, 1, 1, 1, 2, -1], len(shape))
    order = rng.permutation(len(shape)) if rng.random() < 0.2 else np.arange(len(shape))
    spare = rng.choice([0, 1, 16], len(shape))
    whole = np.array(shape) * abs(steps) + spare

    def view(array):
        stepped = array.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)]
        return stepped[tuple(map(slice, shape))]

    return view, tuple(whole[order])


@pytest.mark.parametrize("seed", range(8))
def test_a_put_into_a_view_changes_its_cells_alone(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shape = [(90001,), (3000, 48), (700, 160), (3, 20000), (2, 600, 144), (9000, 3, 4)][
            rng.integers(6)
        ]
        view, whole = random_view(rng, shape)
        dtype = rng.choice(["float32", "bfloat16", "int16"])
        reduce = rng.choice(["assign", "add", "amax", "mean"])
        axis = int(rng.integers(len(shape)))
        broadcast = bool(rng.integers(2))
        extents = [rng.choice([1, extent]) for extent in shape]
        extents[axis] = max(1, shape[axis] // rng.choice([1, 4, 100]))
        indices = rng.integers(-shape[axis], shape[axis], extents)
        stretched = [*shape[:axis], extents[axis], *shape[axis + 1 :]]
        values = whole_numbers(stretched if broadcast else extents, dtype, high=3)
        actual = whole_numbers(whole, dtype)
        expected = actual.copy()
        rest = (indices, values, axis, str(reduce))
        view(expected)[...] = ol.put_along_axis(view(actual).copy(), *rest, broadcast=broadcast)
        ol.put_along_axis_(view(actual), *rest, broadcast=broadcast)
        assert_same(actual, expected)
