"""The rules of gradients, and the layers, optimisers and checks that stand on them."""

import numpy as np
import pytest

import oploom as ol
from support import FLOATS, assert_same, normal


def leaf(data):
    return ol.tensor(data, requires_grad=True)


def test_gradients_accumulate_until_cleared():
    x = leaf([1.0, 2.0])
    assert x.grad is None
    (x * x).backward()
    (x * 3).backward(np.array([1, 10], "float32"))
    assert x.grad.tolist() == [5, 34]
    x.clear_grad()
    assert x.grad is None


def test_grad_leaves_the_leaves_alone_and_differentiates_again():
    x = leaf([2.0])
    [first] = ol.grad(x * x * x, [x])
    [second] = ol.grad(first, [x], grad=ol.tensor([2.0]))
    assert (first.item(), second.item(), x.grad) == (12, 24, None)
    with pytest.raises(TypeError, match="list"):
        ol.grad(first, x)


def test_requires_grad_is_ignored_on_integers():
    assert not leaf([1]).requires_grad


def test_no_grad_nests_decorates_and_survives_errors():
    x = leaf([1.0])
    with pytest.raises(KeyError), ol.no_grad():
        with ol.enable_grad():
            assert (x + 1).requires_grad
        assert not (x + 1).requires_grad
        raise KeyError
    assert not ol.no_grad()(lambda: x + 1)().requires_grad
    assert (x + 1).requires_grad


def test_gradients_flow_through_indexing():
    x = leaf(np.zeros((2, 3)))
    (x[:, :2].sum() + x[-1, ::-2].sum() * 2).backward()
    assert x.grad.tolist() == [[1, 1, 0], [3, 1, 2]]


def test_writes_that_autograd_cannot_follow():
    x, index = leaf([1.0, 2.0]), ol.tensor([0])
    with pytest.raises(RuntimeError, match="leaf"):
        x.put_along_axis_(index, 5.0, 0)
    with pytest.raises(RuntimeError, match="view"):
        ol.zeros([4])[:2].put_along_axis_(index, x[:1], 0)
    with pytest.raises(RuntimeError, match="no_grad"):
        x.copy_from(ol.zeros([2]))
    assert x.tolist() == [1, 2]


def test_a_gradient_is_not_lost_in_a_numpy_array():
    x, out = leaf([1.0, 2.0]), np.zeros(2, "float32")
    with pytest.raises(TypeError, match="x requires grad"):
        ol.cumsum(x, out=out)
    with pytest.raises(TypeError, match="values requires grad"):
        ol.put_along_axis_(out, np.array([0, 1]), x, 0)
    assert not out.any()
    with ol.no_grad():
        assert ol.cumsum(x, out=out).tolist() == [1, 3]


def test_changing_a_saved_tensor_is_an_error_at_backward():
    x, scale = leaf([1.0, 2.0]), ol.tensor([3.0, 4.0])
    y = x * scale
    scale[:1].put_along_axis_(ol.tensor([0]), 0.0, 0)
    with pytest.raises(RuntimeError, match="changed"):
        y.backward()


def test_memory_that_others_can_write_is_copied_when_saved():
    x, array, tensor = leaf([1.0]), np.array([3], "float32"), ol.tensor([5.0])
    y = x * array * tensor
    array[0] = np.from_dlpack(tensor)[0] = 0
    y.backward()
    assert x.grad.item() == 15


def test_a_sparse_gradient_has_ascending_distinct_rows():
    table = leaf(np.zeros((9, 1)))
    ol.embedding(np.array([7, 0, 2, 7]), table, padding_idx=0, sparse=True).backward()
    assert type(table.grad) is ol.SelectedRows
    assert (table.grad.rows.tolist(), table.grad.value.tolist()) == ([2, 7], [[1], [2]])


def test_seed_fixes_parameters():
    def weights(seed):
        ol.seed(seed)
        return ol.nn.Linear(3, 2).weight.tolist(), ol.nn.Embedding(3, 2).weight.tolist()

    assert weights(1) == weights(1) != weights(2)


def test_linear():
    layer, x = ol.nn.Linear(3, 2, dtype="float64"), normal((4, 3))
    np.testing.assert_allclose(layer(x), x @ layer.weight.numpy() + layer.bias.numpy(), atol=1e-14)
    assert [p.shape for p in layer.parameters()] == [(3, 2), (2,)]
    assert ol.nn.Linear(3, 2, bias=False).bias is None


@pytest.mark.parametrize("dtype", FLOATS)
def test_embedding_takes_any_float(dtype):
    layer = ol.nn.Embedding(5, 3, dtype=dtype)
    assert_same(layer(ol.tensor([4, 1])), np.asarray(layer.weight)[[4, 1]])
    assert layer.weight.dtype == dtype


def test_embedding_refuses_integers():
    with pytest.raises(TypeError, match="int32"):
        ol.nn.Embedding(5, 3, dtype="int32")


@pytest.mark.parametrize(("kind", "step"), [(ol.optim.SGD, 1.0), (ol.optim.Adagrad, 0.5)])
@pytest.mark.parametrize("sparse", [False, True])
def test_optimisers(kind, step, sparse):
    table = leaf(np.zeros((3, 1), "float32"))
    optimizer = kind([table], lr=0.5)
    ol.embedding(ol.tensor([1, 1]), table, sparse=sparse).backward()
    optimizer.step()
    optimizer.clear_grad()
    assert (table.tolist(), table.grad) == ([[0], [-step], [0]], None)
    with pytest.raises(TypeError, match="list"):
        kind(table, lr=0.5)


def test_check_output_passes_and_fails():
    x = normal((3, 5))
    ol.testing.check_output(lambda x: x.cumsum(1), [x], lambda x: x.cumsum(1), atol=1e-14)
    ol.testing.check_output(lambda x: x.top_k(1), [np.array([0.1, 0.2])], ([0.2], [1]))
    with pytest.raises(AssertionError):
        ol.testing.check_output(lambda x: x.cumsum(1), [x], x.cumsum(0), atol=1e-14)


def test_check_grad_passes_and_fails():
    x = normal((3, 5), "float32")
    ol.testing.check_grad(lambda x, y: (x * y).top_k(2), [x, x[0]])
    with pytest.raises(AssertionError):
        ol.testing.check_grad(lambda x: x * x.detach(), [x])
    with pytest.raises(ZeroDivisionError):
        ol.testing.check_grad(lambda x: 1 // 0, [x])


def test_a_table_notices_a_tracked_write_to_its_value():
    value = ol.tensor([[1.0]], requires_grad=True) * 2
    table = ol.SelectedRows([0], value, 1)
    value *= 3
    with pytest.raises(RuntimeError, match="since overwritten"):
        ol.embedding(ol.tensor([0]), table)
