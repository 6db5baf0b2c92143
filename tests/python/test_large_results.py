"""Results so large that they are written past the caches."""

import numpy as np
import pytest

import oploom as ol
from support import whole_numbers

BYTES = 33 << 20


@pytest.fixture(autouse=True, params=[1, 3])
def threads(request):
    before = ol.get_num_threads()
    ol.set_num_threads(request.param)
    yield
    ol.set_num_threads(before)


def matrix(width, dtype="float32", size=BYTES):
    rows = size // np.dtype(dtype).itemsize // width
    return np.resize(whole_numbers(10007, dtype, high=100), (rows, width))


@pytest.mark.parametrize("width", [7, 1001])
def test_elementwise_ops_and_casts(width):
    x = matrix(width)
    for y in (x, x[1], x[:, :1], np.asfortranarray(x)):
        assert np.array_equal(ol.mul(x, y), x * y)
    assert np.array_equal(ol.cast(x, "float64"), x)


@pytest.mark.parametrize("width", [5, 301, 40001])
@pytest.mark.parametrize("include_self", [True, False])
def test_puts_along_rows(width, include_self):
    arr = matrix(width)
    indices = whole_numbers((len(arr), 1), "int64", high=width)
    values = arr[::-1, :1]
    expected = arr.copy()
    np.put_along_axis(
        expected, indices, values + include_self * np.take_along_axis(arr, indices, 1), 1
    )
    actual = ol.put_along_axis(arr, indices, values, 1, "add", include_self=include_self)
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("width", [37, 2051])
@pytest.mark.parametrize("dtype", ["float16", "int64"])
def test_puts_of_whole_rows(width, dtype):
    arr = matrix(width, dtype)
    rows = whole_numbers(1000, "int64", high=len(arr))
    rows[:12] = 5
    values = arr[1 : len(rows) + 1]
    expected = arr.copy()
    np.add.at(expected, rows, values)
    assert np.array_equal(ol.put_along_axis(arr, rows[:, None], values, 0, "add"), expected)
    expected[rows] = values
    assert np.array_equal(ol.put_along_axis(arr, rows[:, None], values, 0), expected)


@pytest.mark.parametrize(("axis", "part"), [(0, np.s_[:9]), (1, np.s_[:, :9])])
def test_puts_into_one_stretched_value(axis, part):
    values = matrix(301, size=2 * BYTES)
    arr = np.broadcast_to(np.float32(7), values.shape)
    indices = np.expand_dims(np.arange(9), 1 - axis)
    expected = arr.copy()
    expected[part] += values[part]
    assert np.array_equal(ol.put_along_axis(arr, indices, values[part], axis, "add"), expected)
