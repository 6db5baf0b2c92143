"""Cases that other libraries have got wrong, through every interface."""

import mmap

import numpy as np
import pytest
import torch

import oploom as ol
from interfaces import ALL, WITH_GRADIENTS, WITHOUT_TORCH, accelerated
from support import assert_same, normal, whole_numbers

INF, NAN = np.inf, np.nan


def through(*interfaces):
    return pytest.mark.parametrize("call", interfaces)


def floats(*values):
    return np.array(values, "float32")


def ints(*values):
    return np.array(values, "int64")


def spread(row, length=20_000):
    """`row` at even steps in a long row of zeros."""
    long = np.zeros(length, "float32")
    long[:: length // len(row)] = row
    return long


@through(*ALL, accelerated)
@pytest.mark.parametrize(
    ("x", "indices"),
    [
        (floats(-INF, 5, -INF, -INF), [1, 0, 2]),
        (np.full(128, NAN, "float32"), range(8)),
        (floats(1, NAN, -NAN, 2), [1, 2, 3, 0]),
        (spread(floats(1, NAN, -NAN, 2)), [5000, 10_000, 15_000, 0]),
        *[(floats(1, 7, 7, 3, 7), [1, 2, 4, 3][:k]) for k in (1, 2, 4)],
    ],
)
def test_top_k_of_infinities_nans_and_ties(call, x, indices):
    values, found = call("top_k", x, len(indices))
    assert_same(found, ints(*indices))
    assert_same(values, x[found])


@through(*ALL, accelerated)
def test_cumsum_accumulates_in_a_wide_type(call):
    assert_same(*call("cumsum", np.ones(5000, "float16"), 0), np.arange(1, 5001).astype("float16"))
    assert_same(*call("cumsum", np.full(3, 100, "int8"), 0), ints(100, 200, 300))


@through(*WITH_GRADIENTS)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_gradient_never_stalls(call, dtype, sparse):
    ids, upstream = np.arange(100_000) % 8, np.full((100_000, 1), 0.01, dtype)
    [gradient] = call("embedding", ids, np.zeros((8, 1), dtype), sparse=sparse, upstream=upstream)
    expected = np.full((8, 1), 12_500 * float(upstream[0, 0]), dtype)
    assert_same(gradient[1] if sparse else gradient, expected)


@through(*ALL, accelerated)
def test_integers_are_not_multiplied_as_floats_of_their_width(call):
    arr, value = np.array([4], "int32"), np.array([5], "int32")
    assert_same(*call("put_along_axis", arr, ints(0), value, 0, "mul"), np.array([20], "int32"))


@through(*ALL, accelerated)
def test_int32_ids_reach_past_2_to_the_31_elements(call):
    height, width = 2**21 + 2, 1024
    # Pages that are never written take no memory.
    table = np.frombuffer(mmap.mmap(-1, height * width * 2), "float16").reshape(height, width)
    table[-1] = 3
    ids = np.array([height - 1, 0], "int32")
    assert_same(*call("embedding", ids, table), table[ids])
    assert_same(*call("embedding_bag", ids, table, np.array([0, 2], "int32"), "sum"), table[-1:])


@through(*ALL)
@pytest.mark.parametrize(("broadcast", "row"), [(True, [9, 9, 9]), (False, [9, 0, 0])])
def test_a_small_index_is_stretched_only_if_it_broadcasts(call, broadcast, row):
    arr, nine = np.zeros((2, 3), "float32"), np.array(9, "float32")
    [y] = call("put_along_axis", arr, ints([0]), nine, 0, broadcast=broadcast)
    assert_same(y, floats(row, [0, 0, 0]))


@through(*WITH_GRADIENTS)
def test_an_overwritten_value_gets_no_gradient(call):
    arr, values = floats(0, 0), floats(3, 4)
    gradients = call("put_along_axis", arr, ints(0, 0), values, 0, upstream=floats(1, 1))
    assert_same(gradients, floats([0, 1], [0, 1]))


@through(*WITH_GRADIENTS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("factor", [2.0**100, 2.0**-100])
def test_a_product_that_is_out_of_range_has_the_gradient_that_is_not(call, factor, dtype):
    ones, indices = np.ones(2, dtype), ints(0, 0, 1, 1, 1)
    values = np.array([factor, factor, 1, 0, factor], dtype)
    _, gradient = call("put_along_axis", ones, indices, values, 0, "mul", upstream=ones)
    assert_same(gradient, np.array([factor, factor, 0, factor, 0], dtype))


@through(*WITH_GRADIENTS, accelerated)
def test_the_padding_gets_no_gradient_at_any_size(call):
    for count in (1, 32, 33, 256, 257, 768, 769, 8192, 20_000):
        ids, upstream = whole_numbers(count, "int32", high=3), np.ones((count, 5))
        [gradient] = call("embedding", ids, np.ones((3, 5)), 0, upstream=upstream)
        assert (np.bincount(ids, minlength=3) * [0, 1, 1] == gradient.T).all()


@through(*WITH_GRADIENTS)
@pytest.mark.parametrize(
    "ids",
    [ints(0, 2, 2), ints(0, 0), *(whole_numbers(n, "int64", high=3) for n in (768, 769, 20_000))],
)
def test_the_padding_is_not_among_the_sparse_rows(call, ids):
    upstream = np.ones((len(ids), 2))
    [(rows, value)] = call("embedding", ids, np.ones((3, 2)), 0, True, upstream=upstream)
    kept, counts = np.unique(ids[ids != 0], return_counts=True)
    assert_same(rows, kept)
    assert_same(value, np.outer(counts, np.ones(2)))


@through(*ALL, accelerated)
def test_the_mean_of_an_empty_bag_is_zero(call):
    ids, offsets = ints(0, 1, 0, 1, 2), ints(0, 2, 2, 5, 5)
    [y] = call("embedding_bag", ids, floats([1], [3], [8]), offsets, "mean")
    assert_same(y, floats([2], [0], [4], [0]))


@through(*WITH_GRADIENTS, accelerated)
@pytest.mark.parametrize("axis", [0, 1])
def test_an_empty_cumsum_stays_in_the_graph(call, axis):
    x = np.zeros((3, 0), "float32")
    assert_same(*call("cumsum", x, axis), x)
    assert_same(*call("cumsum", x, axis, upstream=x), x)


@through(*WITH_GRADIENTS)
@pytest.mark.parametrize("align", [1, 4])
def test_no_tokens_stay_in_the_graph(call, align):
    x, weights = np.zeros((0, 6), "float32"), np.zeros((0, 2), "float32")
    experts = np.zeros((0, 2), "int64")
    rows, offsets, slots, counts = call("moe_dispatch", x, experts, 5, align=align)
    assert_same(rows, np.zeros((5 * (align - 1), 6), "float32"))
    assert (offsets.tolist(), slots.shape, counts.tolist()) == ([0] * 6, (0, 2), [0] * 5)
    assert_same(*call("moe_dispatch", x, experts, 5, align=align, upstream=rows + 1), x)
    rows_gradient, weights_gradient = call("moe_combine", rows + 1, slots, weights, upstream=x)
    assert_same(rows_gradient, rows)
    assert_same(weights_gradient, weights)


def tracked(array):
    return torch.tensor(array, requires_grad=True)


# A program has no `out=` and no in-place form.
in_every_library = pytest.mark.parametrize(
    ("make", "share"),
    [
        (np.asarray, np.asarray),
        (ol.tensor, ol.from_dlpack),
        (torch.tensor, torch.from_numpy),
        (tracked, torch.from_numpy),
    ],
)


@in_every_library
def test_the_gaps_of_a_strided_out_are_untouched(make, share):
    values, indices = np.full(10, -1.0), np.full(10, -1)
    ol.top_k(make(np.array([1.0, 7.0, 3.0])), 2, out=(share(values[::5]), share(indices[::5])))
    assert values.tolist() == [7, -1, -1, -1, -1, 3, -1, -1, -1, -1]
    assert indices.tolist() == [1, -1, -1, -1, -1, 2, -1, -1, -1, -1]


@in_every_library
@pytest.mark.parametrize("strides", [(0, 8), (8, 8)])
def test_nothing_is_written_through_a_broadcast_or_a_sliding_window(make, share, strides):
    row = np.zeros(6)
    stretched = share(np.lib.stride_tricks.as_strided(row, (3, 4), strides))
    with pytest.raises(ValueError, match=r"^put_along_axis_: .*overlaps itself"):
        ol.put_along_axis_(stretched, ints([0]), make(np.ones((1, 1))), 1)
    assert not row.any()


@through(*ALL, accelerated)
def test_a_bad_id_is_an_error_and_the_next_call_works(call):
    table = normal((10, 4))
    message = "out of range" if call is accelerated else r"ids\[1\] = 10 is out of range .* 10"
    with pytest.raises(IndexError, match=message):
        call("embedding", ints(9, 10), table)
    assert_same(*call("embedding", ints(9), table), table[9:])


@through(*WITHOUT_TORCH)
def test_read_only_and_reversed_arrays_are_taken(call):
    x = whole_numbers((3, 40), "float32")
    x.flags.writeable = False
    for view in (x, x[:, ::-1]):
        assert_same(*call("cumsum", view, 1), view.cumsum(1))


def test_such_arrays_are_taken_beside_torchs_gradients():
    x, indices = tracked(np.zeros((1, 3))), ints([0, 0, 2])
    indices.flags.writeable = False
    ol.take_along_axis(x, indices[:, ::-1], 1).backward(torch.tensor([[1.0, 2.0, 4.0]]))
    assert x.grad.tolist() == [[6, 0, 1]]


@pytest.fixture
def any_threads():
    before = ol.get_num_threads()
    yield
    ol.set_num_threads(before)


@through(*ALL)
def test_long_sums_give_the_same_bits_every_time(call, any_threads):
    x = normal(1 << 20, "float32")
    rows, slots = x.reshape(-1, 256), whole_numbers((1024, 8), "int64", high=4096)
    for op, *args in [
        ("cumsum", x, 0),
        ("put_along_axis", x[:100], whole_numbers(len(x), "int64", high=100), x, 0, "add"),
        ("moe_combine", rows, slots, normal(slots.shape, "float32")),
    ]:
        expected = getattr(ol, op)(*args)
        for threads in (1, 2, 3, 7):
            ol.set_num_threads(threads)
            assert_same(*call(op, *args), expected)


@through(*ALL, accelerated)
def test_shapes_that_give_little_to_do_side_by_side(call):
    tall = whole_numbers((1 << 20, 2), "float32")
    assert_same(*call("cumsum", tall, 0), tall.cumsum(0))

    row = np.arange(2_000_000, dtype="float32") * 7 % 2_000_000
    assert_same(call("top_k", row, 3)[0], floats(1_999_999, 1_999_998, 1_999_997))

    cells, ones = whole_numbers(1_000_000, "int64", high=10), np.ones(1_000_000, "bfloat16")
    [sums] = call("put_along_axis", np.zeros(10, "bfloat16"), cells, ones, 0, "add")
    assert_same(sums, np.bincount(cells).astype("bfloat16"))
