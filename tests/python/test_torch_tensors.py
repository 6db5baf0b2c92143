"""Calls on torch tensors that PyTorch's autograd does not track."""

import numpy as np
import pytest
import torch

import oploom as ol
from support import DTYPES


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype(name):
    dtype = getattr(torch, name)
    table = torch.arange(12).reshape(3, 4).T.to(dtype)
    torch.testing.assert_close(ol.embedding(torch.tensor([3, 1]), table), table[[3, 1]])
    assert ol.zeros([1], dtype, torch.device("cpu")).dtype == name
    torch.testing.assert_close(torch.from_dlpack(ol.tensor(table)), table)


def test_results_follow_the_arguments():
    x = torch.ones(2)
    assert type(ol.add(x, x.numpy())) is torch.Tensor
    assert type(ol.add(x, ol.tensor(x))) is type(x + ol.tensor(x)) is ol.Tensor
    assert type(ol.top_k(x, torch.tensor(1)).indices) is torch.Tensor


def test_memory_is_shared():
    x = torch.arange(6.0)
    assert ol.reshape(x[2:], [2, 2]).data_ptr() == x[2:].data_ptr()
    shared = ol.from_dlpack(x)
    x[0] = 9
    assert shared[0].item() == 9


def test_layouts():
    assert ol.cumsum(torch.ones(1).expand(3)).tolist() == [1, 2, 3]
    assert ol.cumsum(torch.ones(0, 3), 1).shape == (0, 3)
    assert ol.relu(torch.tensor(2.0)).shape == ()
    assert ol.slice(torch.arange(3), 0, step=-1).tolist() == [2, 1, 0]


def test_writes_reach_torchs_version_counter():
    x, scale = torch.ones(2, requires_grad=True), torch.ones(2)
    for write in (
        lambda: ol.put_along_axis_(scale, torch.tensor([0]), 5.0, 0),
        lambda: ol.cumsum(np.ones(2, "float32"), out=scale),
    ):
        y = (x * scale).sum()
        assert write() is scale
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.backward()


def test_inference_tensors():
    with torch.inference_mode():
        x = torch.ones(2)
        assert ol.cumsum(x, out=x).tolist() == [1, 2]


def test_parameters_under_no_grad():
    weight = torch.nn.Parameter(torch.ones(2))
    for context in (torch.no_grad, ol.no_grad):
        with context():
            assert not ol.cumsum(weight).requires_grad


@pytest.mark.parametrize("ours_too", [False, True])
def test_two_frameworks_gradients_do_not_mix(ours_too):
    theirs = torch.ones(2, requires_grad=True)
    with pytest.raises(TypeError, match=r"^add: .*gradient would be lost"):
        ol.add(ol.tensor([1.0, 2.0], requires_grad=ours_too), theirs)
    with pytest.raises(TypeError, match="detach"):
        ol.from_dlpack(theirs)
    with pytest.raises(TypeError, match="requires grad"):
        ol.cumsum(ol.tensor(theirs, requires_grad=True), out=torch.ones(2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2).to_sparse(),
        lambda: torch.ones(2, dtype=torch.complex64),
        lambda: torch.tensor([1j, 2j]).conj().imag,
    ],
)
def test_tensors_that_are_not_plain_memory_are_refused(make):
    with pytest.raises(TypeError, match=r"^relu: x"):
        ol.relu(make())


def test_a_lazily_negated_tensor_is_copied_with_its_sign():
    assert ol.tensor(torch.tensor([1 + 2j, 3 + 4j]).conj().imag).tolist() == [-2, -4]


def test_a_tensor_with_no_memory_is_refused():
    freed = torch.ones(3)
    freed.untyped_storage().resize_(0)
    for call in (
        lambda: ol.relu(freed),
        lambda: ol.relu(torch.ones(3), out=freed),
        lambda: torch.func.functionalize(lambda x: ol.relu(x))(torch.ones(3)),
    ):
        with pytest.raises(ValueError, match=r"^relu: .*no memory"):
            call()
