"""PyTorch's own ops under oploom.torch.accelerate()."""

import pytest
import torch

from oploom.torch import _aten, accelerate

F = torch.nn.functional

torch.manual_seed(0)
X = torch.randn(300, 200, dtype=torch.float64)
INDEX = torch.randint(200, (290, 150))
UNIQUE = torch.rand(290, 200).argsort()[:, :150]
IDS = torch.randint(300, (1000,))
OFFSETS = torch.tensor([0, 10, 10, 500])

CALLS = [
    ("topk", lambda x: x.topk(5, 0, largest=False)),
    ("sort", lambda x: x.sort(descending=True)),
    ("sort", lambda x: x.round().sort(dim=0, stable=True)),
    ("sort", lambda x: (x, x.argsort())),
    ("cumsum", lambda x: x.cumsum(0)),
    ("cumsum", lambda x: (x, (x > 0).cumsum(1, dtype=torch.int32))),
    ("gather", lambda x: x.gather(1, INDEX)),
    ("scatter", lambda x: x.scatter(1, UNIQUE, x[:290, :150] * 2)),
    ("scatter", lambda x: x.scatter(1, INDEX, 3.5)),
    ("scatter_", lambda x: x.clone().scatter_(1, INDEX, 3.5)),
    ("scatter_add", lambda x: x.scatter_add(0, INDEX, x[:290, :150])),
    ("scatter_add_", lambda x: x.clone().scatter_add_(0, INDEX, x[:290, :150])),
    *[
        (
            "scatter_reduce",
            lambda x, r=r, s=s: x.scatter_reduce(1, INDEX, x[:290, :150] / 2, r, include_self=s),
        )
        for r in ("sum", "prod", "mean", "amin", "amax")
        for s in (False, True)
    ],
    ("index_add", lambda x: x.index_add(0, IDS[:300], x)),
    ("index_add_", lambda x: x.clone().index_add_(-1, INDEX[:200, 0], x)),
    ("embedding", lambda x: F.embedding(IDS, x, padding_idx=int(IDS[0]))),
    ("embedding_bag", lambda x: F.embedding_bag(IDS.view(-1, 10), x, mode="max")),
    ("embedding_bag", lambda x: F.embedding_bag(IDS, x, OFFSETS, padding_idx=int(IDS[0]))),
    (
        "embedding_bag",
        lambda x: F.embedding_bag(IDS, x, OFFSETS, mode="sum", per_sample_weights=x[:5].flatten()),
    ),
]


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(_aten, "LEAST", dict.fromkeys(_aten.LEAST, 0))


def results_and_gradient(call):
    x = X.clone().requires_grad_()
    results = call(x)
    first = results[0] if isinstance(results, tuple) else results
    return results, torch.autograd.grad((first * first).sum(), x)


@pytest.mark.parametrize(("op", "call"), CALLS)
def test_the_same_results_and_gradients(op, call, any_size):
    expected = results_and_gradient(call)
    with accelerate() as report:
        actual = results_and_gradient(call)
    torch.testing.assert_close(actual, expected)
    assert report.oploom[op] >= 1, str(report)


def test_inference_mode(any_size):
    with torch.inference_mode():
        expected = X.topk(3), F.embedding_bag(IDS, X, OFFSETS)
        with accelerate() as report:
            torch.testing.assert_close((X.topk(3), F.embedding_bag(IDS, X, OFFSETS)), expected)
    assert report.oploom == {"topk": 1, "embedding_bag": 1}


def test_small_calls_go_to_pytorch():
    with accelerate() as report:
        assert torch.ones(3).cumsum(0).tolist() == [1, 2, 3]
        X.cumsum(0), X.cumsum(1)
    assert str(report).splitlines()[1].split() == ["cumsum", "2", "1"]


def test_uncovered_calls_go_to_pytorch(any_size):
    calls = [
        lambda: X.to(torch.complex128).cumsum(0),
        lambda: X.index_add(0, IDS[:300], X, alpha=2),
        lambda: X.to(torch.complex128).gather(0, INDEX),
    ]
    expected = [call() for call in calls]
    with accelerate() as report:
        torch.testing.assert_close([call() for call in calls], expected)
    assert report.pytorch == {"cumsum": 1, "index_add": 1, "gather": 1}


@pytest.mark.parametrize(
    "call",
    [
        lambda: X.scatter_add(1, INDEX - 1, X),
        lambda: X.gather(1, INDEX - 1),
        lambda: X.gather(1, INDEX + 1),
        lambda: X.scatter(1, INDEX, X[0, 0]),
        lambda: X.scatter(1, INDEX, X[:1]),
        lambda: X.index_add(0, IDS[:300], X[:, :150]),
        lambda: X.topk(201),
        lambda: F.embedding(IDS + 1, X),
    ],
)
def test_errors_are_pytorchs(call, any_size):
    with pytest.raises((RuntimeError, IndexError)) as expected:
        call()
    with accelerate(), pytest.raises(expected.type):
        call()


def test_it_nests_and_ends():
    with pytest.raises(KeyError), accelerate() as outer:
        with accelerate() as inner:
            X.topk(1)
        X.topk(1)
        raise KeyError
    assert X.topk(1).values.untyped_storage().resizable()  # So PyTorch allocated it.
    assert (outer.oploom["topk"], inner.oploom["topk"]) == (2, 1)
