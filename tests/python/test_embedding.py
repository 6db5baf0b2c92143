"""Embedding tables: their gradients, sparse rows, and the optimisers that take them."""

import mmap

import numpy as np
import pytest
import torch

import oploom as ol
from support import FLOATS, assert_same, normal, whole_numbers

both_layouts = pytest.mark.parametrize("sparse", [False, True])


def dense(gradient):
    return (gradient.to_dense() if isinstance(gradient, ol.SelectedRows) else gradient).numpy()


def test_a_bad_id_is_named_and_the_next_call_works():
    table = normal((10, 4))
    with pytest.raises(IndexError, match=r"embedding: ids\[1, 0\] = 10 .* 10"):
        ol.embedding(np.array([[9], [10]]), table)
    with pytest.raises(IndexError, match=r"ids\[1\] = 4 is not among the rows"):
        ol.embedding(np.array([7, 4]), ol.SelectedRows([7, 3], table[:2], 10))
    assert_same(ol.embedding(np.array([9]), table), table[9:])


def test_a_sparse_step_reaches_past_2_to_the_31_elements():
    height, width = 2**21 + 2, 1024
    # Pages that are never written take no memory.
    table = np.frombuffer(mmap.mmap(-1, height * width * 2), "float16").reshape(height, width)
    table[-1] = 3
    ol.sgd_(table, ol.SelectedRows([height - 1], np.ones((1, width), "float16"), height), 1)
    assert (table[-1] == 2).all()


@pytest.mark.parametrize("count", [5, 500])
@pytest.mark.parametrize("view", [np.s_[::2], np.s_[::-1, 3:20], np.s_[:, ::-2]])
def test_a_strided_table_is_read_right(view, count):
    table = normal((400, 24), "float32")[view]
    ids = np.append(whole_numbers(count, "int64", high=len(table)), 7)
    expected = np.where(ids[:, None] == 7, np.float32(0), table[ids])
    assert_same(ol.embedding(ids, table, padding_idx=7), expected)
    assert_same(ol.embedding_bag(ids, table, np.arange(count + 2), padding_idx=7), expected)


def test_a_table_of_hashed_ids_costs_only_its_rows():
    rows = np.array([2**61 + 5, 7, 2**40])
    value = ol.tensor(normal((3, 4)), requires_grad=True)
    y = ol.embedding(rows[[2, 0, 2]], ol.SelectedRows(rows, value, 2**62))
    assert_same(y.numpy(), value.numpy()[[2, 0, 2]])
    y.backward()
    assert value.grad.numpy()[:, 0].tolist() == [1, 0, 2]


def test_a_selected_rows_table_gets_a_sparse_gradient():
    table = ol.SelectedRows([7, 3, 5], normal((3, 2)), 10)
    table.requires_grad = True
    ol.embedding(np.array([7, 3, 7]), table).backward()
    assert (table.grad.rows.tolist(), table.grad.value.tolist()) == ([3, 7], [[1, 1], [2, 2]])


@pytest.mark.parametrize("second_sparse", [False, True])
@both_layouts
def test_gradients_of_either_layout_accumulate(sparse, second_sparse):
    weight = ol.tensor(normal((6, 2)), requires_grad=True)
    ol.embedding(np.array([4, 1, 4]), weight, sparse=sparse).backward()
    ol.embedding(np.array([4, 0]), weight, sparse=second_sparse).backward()
    assert dense(weight.grad)[:, 0].tolist() == [1, 1, 0, 0, 3, 0]
    assert isinstance(weight.grad, ol.SelectedRows) == (sparse and second_sparse)
    if sparse and second_sparse:
        assert weight.grad.rows.tolist() == [0, 1, 4]


def test_a_sparse_gradient_passes_through_the_op_that_made_the_table():
    weight = ol.tensor(normal((3, 2)), requires_grad=True)
    ol.embedding(np.array([2, 2]), weight * 3, sparse=True).backward()
    assert dense(weight.grad).tolist() == [[0, 0], [0, 0], [6, 6]]


@both_layouts
@pytest.mark.parametrize("name", ["SGD", "Adagrad"])
def test_optimisers_follow_pytorch(name, sparse):
    ours = ol.tensor(normal((50, 19)), requires_grad=True)
    theirs = torch.tensor(ours.numpy(), requires_grad=True)
    optimizer = getattr(ol.optim, name)([ours], lr=0.1)
    their_optimizer = getattr(torch.optim, name)([theirs], lr=0.1)
    for step in range(5):
        ids = whole_numbers(30, "int64", high=50, seed=step)
        upstream = normal((30, 19), seed=step)
        ol.embedding(ids, ours, sparse=sparse).backward(upstream)
        optimizer.step()
        optimizer.clear_grad()
        torch.embedding(theirs, torch.tensor(ids)).backward(torch.tensor(upstream))
        their_optimizer.step()
        their_optimizer.zero_grad()
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), rtol=0, atol=1e-12)


def test_optimisers_refuse_what_they_cannot_train():
    weight = ol.tensor(normal((2, 2)), requires_grad=True)
    with pytest.raises(ValueError, match="given twice"):
        ol.optim.SGD([weight, weight], lr=0.1)
    with pytest.raises(ValueError, match="result of an op"):
        ol.optim.SGD([weight * 2], lr=0.1)
    with pytest.raises(TypeError, match="not a float"):
        ol.optim.SGD([ol.tensor([1])], lr=0.1)
    with pytest.raises(ValueError, match="lr must be finite"):
        ol.optim.Adagrad([weight], lr=float("nan"))
    with pytest.raises(ValueError, match="no parameters"):
        ol.optim.SGD(lr=0.1).step()


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_new_table_is_standard_normal_but_for_its_padding(dtype):
    ol.seed(1)
    table = ol.nn.Embedding(500, 100, padding_idx=-1, dtype=dtype).weight.numpy().astype("float64")
    assert not table[-1].any()
    assert abs(table[:-1].mean()) < 0.02
    assert abs(table[:-1].std() - 1) < 0.02
