"""ol.Tensor and ol.SelectedRows as containers."""

import copy
import gc
import pickle

import numpy as np
import pytest

import oploom as ol
from support import DTYPES, assert_same, normal, whole_numbers


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1.5], "float32"),
        (1.5, "float32"),
        ([[1], [2.5]], "float32"),
        ([], "float32"),
        ([1], "int64"),
        ([True], "bool"),
        (np.ones(2), "float64"),
        (np.float64(1), "float64"),
        ([np.ones(2)], "float64"),
        (np.ones(2, "int8"), "int8"),
    ],
)
def test_dtype_of_data(data, dtype):
    x = ol.tensor(data)
    assert (x.dtype, x.shape, x.device) == (dtype, np.shape(data), "cpu")
    assert_same(x, np.array(data, dtype))


def test_a_given_dtype_loses_nothing_on_the_way():
    assert ol.tensor(0.1, "float64").item() == 0.1
    assert ol.tensor(2**63 - 1, "int64").item() == 2**63 - 1
    assert ol.tensor(np.array([1e10, np.nan]), "int8").tolist() == [127, 0]
    assert ol.tensor(np.array([65535], "uint16"), "int32").tolist() == [65535]
    assert ol.tensor([1.5], ol.bfloat16).tolist() == [1.5]


@pytest.mark.parametrize(
    ("data", "dtype", "error"),
    [
        ([300], "int8", ValueError),
        ([[1], [1, 2]], None, ValueError),
        (["a"], None, TypeError),
        (None, None, TypeError),
        ([1j], None, TypeError),
    ],
)
def test_bad_data(data, dtype, error):
    with pytest.raises(error, match=r"^tensor: "):
        ol.tensor(data, dtype)


def test_tensor_copies_and_from_dlpack_shares():
    array = np.zeros(3)
    copied, shared = ol.tensor(array), ol.from_dlpack(array)
    again = ol.tensor(shared)
    array[0] = 1
    assert (copied.tolist(), again.tolist(), shared.tolist()) == ([0, 0, 0], [0, 0, 0], [1, 0, 0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_is_a_read_only_view(dtype):
    source = whole_numbers((2, 3), dtype)
    x = ol.tensor(source)
    view = x.numpy()
    assert_same(view, source)
    assert np.shares_memory(view, x.numpy())
    with pytest.raises(ValueError):
        view.flags.writeable = True


def test_memory_outlives_its_producer():
    view = ol.full([1000], 7.0).numpy()
    shared = ol.from_dlpack(np.full(1000, 8.0))
    exported = np.from_dlpack(ol.full([1000], 9.0))
    gc.collect()
    others = [(ol.zeros([1000]), np.zeros(1000)) for _ in range(10)]
    assert (view.sum(), shared.sum().item(), exported.sum(), len(others)) == (7000, 8000, 9000, 10)


def test_python_numbers():
    assert [type(ol.tensor(n).item()) for n in (True, 2, 2.5)] == [bool, int, float]
    assert (float(ol.tensor([2.5])), int(ol.tensor(2.5)), bool(ol.tensor(0))) == (2.5, 2, False)
    assert [10, 20][ol.tensor(1)] == 20
    assert f"{ol.tensor(0.5):.2f}" == "0.50"
    with pytest.raises(ValueError, match="one element"):
        bool(ol.tensor([1, 2]))


def test_operators():
    a, b = normal((2, 3)), normal(3, seed=1)
    x, y = ol.tensor(a), ol.tensor(b)
    for formula in [
        lambda p, q: p + q - 1,
        lambda p, q: 2 - p * q,
        lambda p, q: 3 * -p / q,
        lambda p, q: 1 / (0.5 + q),
    ]:
        for result in (formula(x, y), formula(a, y)):
            assert type(result) is ol.Tensor
            assert_same(result, formula(a, b))
    np.testing.assert_allclose(x @ x.T, a @ a.T, rtol=1e-14)
    assert type(a @ x.T) is ol.Tensor


def test_augmented_assignment_is_in_place():
    x = alias = ol.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(RuntimeError, match="no_grad"):
        x += 1
    with ol.no_grad():
        x *= 3
    assert x is alias and x.requires_grad and x.tolist() == [3, 6]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (2, 1, 0)])
def test_updates_of_a_transposed_tensor_match_those_of_its_copy(order):
    rng = np.random.default_rng(0)
    arrays = [rng.random((5, 3, 70), "float32").transpose(order) for _ in range(3)]
    copies = [array.copy() for array in arrays]
    for parameter, state, gradient in (map(ol.from_dlpack, x) for x in (arrays, copies)):
        parameter -= gradient[0]
        ol.sgd_(parameter, gradient, 0.5)
        ol.adagrad_(parameter, state, gradient, 0.5)
    np.testing.assert_array_equal(arrays, copies)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:, :2],
        np.s_[1],
        np.s_[-1, -1, -1],
        np.s_[..., 0],
        np.s_[0, ..., ::-2],
        np.s_[None, :, None, 1],
        np.s_[..., None],
        np.s_[5:, 1:1],
        np.s_[-(10**30) : 10**30],
        np.s_[np.int32(1), :, np.int64(1) :],
        (),
    ],
    ids=str,
)
def test_indexing_is_numpys(key):
    array = normal((2, 3, 4))
    x = ol.from_dlpack(array)[key]
    assert_same(x, array[key])
    assert x.size == 0 or np.shares_memory(x.numpy(), array)


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (2, IndexError),
        ((0, -4), IndexError),
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        (np.s_[::0], ValueError),
        ([0], TypeError),
        (np.array([0]), TypeError),
        (True, TypeError),
        (1.0, TypeError),
    ],
    ids=str,
)
def test_bad_indexing(key, error):
    with pytest.raises(error):
        ol.zeros([2, 3])[key]


def test_assigning_to_an_index():
    x = ol.zeros([3, 2])
    x[0] += 1
    x[1:, 1] = np.array([2, 3], "float32")
    x[-1, 0] = 4
    assert x.tolist() == [[1, 1], [0, 2], [4, 3]]
    x[::2] = np.array([5, 6], "float32")
    x[:, 0] *= x[:, 1]
    assert x.tolist() == [[30, 6], [0, 2], [30, 6]]
    with pytest.raises(ValueError, match="cannot copy"):
        x[0] = ol.zeros([3])
    with pytest.raises(RuntimeError, match="no gradient"):
        x[0, 0] = ol.tensor(1.0, requires_grad=True)


def test_the_size_of_a_table_may_pass_64_bits():
    assert ol.SelectedRows([1], ol.zeros([1, 4]), 2**62).size == 2**64


def test_a_value_and_a_device_must_agree():
    with pytest.raises(ValueError, match="value is on cpu but device is cuda:0"):
        ol.full([2], ol.tensor(1.0), device="cuda")


def test_iteration():
    assert [row.tolist() for row in ol.tensor([[1, 2], [3, 4]])] == [[1, 2], [3, 4]]
    with pytest.raises(TypeError):
        len(ol.tensor(1))


def test_repr():
    x = ol.tensor([[1.5, 2.0]], "bfloat16", requires_grad=True)
    assert repr(x) == "tensor([[1.5, 2. ]], dtype=bfloat16, requires_grad=True)"
    assert repr(ol.zeros([0, 2])) == "tensor([], shape=(0, 2), dtype=float32)"
    assert repr(ol.SelectedRows([3], ol.tensor([[1]]), 5)) == (
        "SelectedRows(rows=tensor([3], dtype=int64), value=tensor([[1]], dtype=int64), height=5)"
    )


def test_pickling_and_copying():
    x = ol.tensor([1.0, 2.0], "bfloat16", requires_grad=True)
    for twin in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert_same(twin, x)
        assert twin.requires_grad and not np.shares_memory(twin.numpy(), x.numpy())
    table = pickle.loads(pickle.dumps(ol.SelectedRows([1], ol.tensor([[5.0]]), 2)))
    assert table.to_dense().tolist() == [[0], [5]]


def test_selected_rows():
    table = ol.SelectedRows(np.array([2, 0], "int32"), np.array([[1.0], [2.0]]), 3)
    assert (table.rows.tolist(), table.value.tolist()) == ([2, 0], [[1], [2]])
    assert (table.height, table.shape) == (3, (3, 1))
    assert table.to_dense().tolist() == [[2], [0], [1]]
    with pytest.raises(TypeError, match="dense"):
        ol.relu(table)
    with pytest.raises(IndexError):
        ol.SelectedRows([3], table.value[:1], 3)
    with pytest.raises(ValueError):
        ol.SelectedRows([1, 1], table.value, 3)


def test_an_uninitialised_tensor_is_an_error():
    with pytest.raises(TypeError, match="never initialised"):
        ol.relu(ol.Tensor.__new__(ol.Tensor))


def test_devices():
    x = ol.tensor([1.0])
    assert x.to("cpu").device == "cpu"
    with pytest.raises(ValueError, match=r"cuda|CUDA|GPU"):
        x.to(f"cuda:{ol.cuda_device_count()}")
