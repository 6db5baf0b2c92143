"""Arguments, results, `out=` and errors: what the contract promises of every op."""

import inspect
import pickle
import re
import sys

import numpy as np
import pytest

import oploom as ol
from support import DTYPES, assert_same, normal, whole_numbers


class OtherArray:
    """A library that oploom knows only through DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldArray(OtherArray):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_results_follow_the_arguments():
    array = np.ones(3, "float32")
    assert type(ol.add(array, array)) is np.ndarray
    assert type(ol.add(array, ol.tensor(array))) is ol.Tensor
    assert type(ol.add(OtherArray(array), array)) is np.ndarray
    assert type(ol.add(OtherArray(array), OldArray(array))) is ol.Tensor
    assert type(ol.zeros([2])) is ol.Tensor
    assert type(ol.top_k(array, ol.tensor([1])).values) is ol.Tensor
    assert ol.add(array, array).flags.writeable


@pytest.mark.parametrize("wrap", [lambda array: array, OtherArray, OldArray])
def test_arrays_are_taken_without_a_copy(wrap):
    array = np.arange(6.0)
    assert np.shares_memory(np.asarray(ol.reshape(wrap(array), [2, 3])), array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_passes_through_numpy(dtype):
    table = whole_numbers((4, 3), dtype)
    assert_same(ol.embedding(np.array([3, 0], "int32"), table), table[[3, 0]])


def awkward_layouts():
    base = normal((6, 8))
    read_only = base.copy()
    read_only.flags.writeable = False
    misaligned = np.zeros(base.nbytes + 1, "uint8")[1:].view("float64").reshape(base.shape)
    misaligned[:] = base
    records = np.zeros(base.shape, [("tag", "uint8"), ("x", "float64")])
    records["x"] = base
    return {
        "transposed": base.T,
        "sliced": base[1::2, ::3],
        "reversed": base[::-1, ::-1],
        "broadcast": np.broadcast_to(base[0], (3, 8)),
        "read-only": read_only,
        "misaligned": misaligned,
        "a field of records": records["x"],
        "big-endian": base.astype(">f8"),
        "empty": base[:0],
        "rank 8": base.reshape(2, 1, 3, 1, 2, 1, 2, 2),
    }


@pytest.mark.parametrize("layout", awkward_layouts())
def test_any_layout(layout):
    x = awkward_layouts()[layout]
    before = x.copy()
    assert_same(ol.sort(x).values, np.sort(x).astype("float64"))
    assert_same(x, before)


def test_zero_dimensions():
    assert_same(ol.top_k(np.array(3.0), 1).indices, np.array(0))
    assert_same(ol.relu(np.float32(-2)), np.array(0, "float32"))


def test_a_view_of_a_read_only_array_is_read_only():
    assert not ol.transpose(np.broadcast_to(np.ones(2), (2, 2))).flags.writeable


@pytest.mark.parametrize("dtype", [ol.float16, "float16", np.float16, np.dtype("float16")])
def test_ways_to_give_a_dtype(dtype):
    assert ol.zeros([1], dtype).dtype is ol.float16


def test_numpy_scalars_are_attrs():
    x = np.array([[1.0, 3.0, 2.0]])
    result = ol.top_k(x, np.int32(2), axis=np.int8(-1), largest=np.False_)
    assert result.indices.tolist() == [[0, 2]]
    assert ol.mul(x, np.float32(2)).tolist() == [[2, 6, 4]]
    assert ol.reshape(x, (np.int64(3), 1)).shape == ol.reshape(x, np.array([3, 1])).shape == (3, 1)


def test_several_results_are_a_named_tuple():
    result = ol.top_k(x=ol.tensor([1.0, 7.0, 7.0, 3.0]), k=2)
    values, indices = result
    assert (result.values, result.indices) == (values, indices)
    assert result._fields == ("values", "indices")
    assert pickle.loads(pickle.dumps(result)).indices.tolist() == [1, 2]


def test_ops_are_methods():
    x = ol.tensor([1, 2, 3])
    assert x.cumsum(0).tolist() == [1, 3, 6]
    bound = x.top_k
    assert bound(1).values.tolist() == [3]
    assert x.put_along_axis_(ol.tensor([0]), 9, 0) is x
    assert x.tolist() == [9, 2, 3]
    assert not hasattr(x, "zeros")


def test_ops_describe_themselves():
    assert ol.top_k.__name__ == "top_k"
    assert "largest" in ol.top_k.__doc__
    assert pickle.loads(pickle.dumps(ol.top_k)) is ol.top_k
    assert str(inspect.signature(ol.top_k)) == (
        "(x, k, axis=-1, largest=True, sorted=True, *, out=None, name=None)"
    )
    assert str(inspect.signature(ol.put_along_axis_)) == (
        "(arr, indices, values, axis, reduce='assign', *, include_self=True, broadcast=True, "
        "wrap=True, name=None)"
    )


def test_keywords_made_at_run_time():
    assert ol.cumsum(np.ones(2), **{"".join(["ax", "is"]): 0}, name="unused").tolist() == [1, 2]


def test_out_is_filled_and_returned():
    values, indices = np.zeros(2), ol.zeros([2], "int64")
    result = ol.top_k(np.array([1.0, 7.0, 3.0]), 2, out=(values, indices))
    assert result.values is values and result.indices is indices
    assert (values.tolist(), indices.tolist()) == ([7, 3], [1, 2])


def test_out_may_overlap_an_input():
    x = np.arange(1.0, 101.0)
    expected = np.cumsum(x[:-1])
    ol.cumsum(x[:-1], out=x[1:])
    assert_same(x[1:], expected)


def test_bad_out_is_refused_before_anything_is_written():
    x, values = np.ones(4), np.zeros(2)
    frozen = np.zeros(2, "int64")
    frozen.flags.writeable = False
    folded = np.lib.stride_tricks.as_strided(np.zeros(1, "int64"), (2,), (0,))
    for indices, error in [
        (np.zeros(3, "int64"), ValueError),
        (np.zeros(2, "int32"), TypeError),
        (np.zeros(2, ">i8"), ValueError),
        (frozen, ValueError),
        (folded, ValueError),
        (None, TypeError),
    ]:
        with pytest.raises(error, match=r"^top_k: out"):
            ol.top_k(x, 2, out=(values, indices))
    assert not values.any()


def test_a_failed_in_place_op_changes_nothing():
    target = np.zeros(4)
    with pytest.raises(IndexError, match=r"^put_along_axis_: indices\[1\] = 4"):
        ol.put_along_axis_(target, np.array([0, 4]), 1.0, 0)
    assert not target.any()
    assert ol.put_along_axis_(target, np.array([0, 3]), 1.0, 0) is target
    assert target.tolist() == [1, 0, 0, 1]


X = np.ones((2, 4), "float32")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: ol.top_k([1, 2], 1),
            TypeError,
            "top_k: x must be a tensor, but it is a list; ol.t",
        ),
        (
            lambda: ol.add(X, [1]),
            TypeError,
            "add: y must be a tensor or a number, but it is a list",
        ),
        (lambda: ol.top_k(None, 1), TypeError, "top_k: x must be a tensor, but it is None"),
        (lambda: ol.top_k(X), TypeError, "top_k: needs the argument k"),
        (lambda: ol.top_k(X, 1, dim=0), TypeError, "top_k: has no argument 'dim'"),
        (lambda: ol.top_k(X, 1, k=1), TypeError, "top_k: got 'k' twice"),
        (lambda: ol.cumsum(X, 0, "float32"), TypeError, "cumsum: takes at most 2 positional"),
        (lambda: ol.reshape(X, [8], out=X), TypeError, "reshape: has no argument 'out'"),
        (lambda: ol.top_k(X, 1, out=X), TypeError, "top_k: out must be a tuple of 2 tensors"),
        (lambda: ol.top_k(X, 1, out=(X,)), TypeError, "top_k: out must be a tuple of 2 tensors"),
        (lambda: ol.top_k(X, 1, name=3), TypeError, "top_k: name must be a str, but it is 3"),
        (lambda: ol.top_k(X, 1.5), TypeError, "top_k: k must be an int"),
        (lambda: ol.top_k(X, "2"), TypeError, "top_k: k must be an int or a one-element tensor"),
        (lambda: ol.top_k(X, 2**70), ValueError, f"top_k: k = {2**70} does not fit"),
        (lambda: ol.top_k(X, 9), ValueError, "top_k: requires 0 <= k <= x.shape[axis], but k = 9"),
        (lambda: ol.top_k(X, 1, 2), ValueError, "top_k: axis must be from -2 to 1"),
        (lambda: ol.relu(X.astype("uint16")), TypeError, "relu: x: oploom has no dtype uint16"),
        (lambda: ol.relu(X.astype(object)), TypeError, "relu: x: oploom has no dtype object"),
        (lambda: ol.relu(np.ones([1] * 9)), ValueError, "relu: x has rank 9"),
        (lambda: ol.relu(np.ma.masked_less(X, 0)), TypeError, "relu: x is a masked array"),
        (lambda: ol.add(X, X.astype("float64")), TypeError, "add: x is float32 but y is float64"),
        (lambda: ol.cast(X, 3), TypeError, "cast: dtype must be a dtype, but it is 3"),
        (lambda: ol.cast(X, "float8"), TypeError, "cast: "),
        (lambda: ol.zeros([1.0]), TypeError, "zeros: shape must be made of ints, but it is 1.0"),
        (lambda: ol.zeros([1] * 9), ValueError, "zeros: shape has 9 entries"),
        (lambda: ol.zeros([1], device="tpu"), ValueError, "zeros: "),
        (lambda: ol.full([2**50], 0), MemoryError, "full: cannot allocate"),
        (lambda: ol.full([2**40, 2**40], 0), MemoryError, "full: cannot allocate"),
        (lambda: ol.embedding(np.array([2]), X), IndexError, "embedding: ids[0] = 2 is out of"),
    ],
)
def test_errors_name_the_op_and_the_argument(call, error, message):
    with pytest.raises(error, match="^" + re.escape(message)):
        call()


def test_a_view_outlives_later_calls_on_other_arrays():
    view = ol.reshape(np.arange(4.0), [2, 2])
    ol.add(np.ones(3, "int8"), np.ones(3, "int8"))
    assert view.tolist() == [[0, 1], [2, 3]]


def test_calls_keep_no_references():
    x, out = np.ones(4), np.ones(4)
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(10):
        ol.cumsum(x, out=out)
        ol.top_k(OtherArray(x), 1)
        ol.reshape(x, [2, 2])
        with pytest.raises(ValueError):
            ol.top_k(x, 9, out=(out, out))
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before
