"""torch.ops.oploom, and ops on torch tensors under autograd and torch.compile."""

import weakref

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import oploom as ol
from oploom import _core, _registry
from oploom.torch import _library
from support import run_python


def floats(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_()


def ids(high, *shape):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(0))


def ints(*values):
    return torch.tensor(values)


def plain(*shape):
    return floats(*shape).detach().abs()


# One call of each op, with the arguments in the order of its schema.
SAMPLES = {
    "adagrad_": lambda: (plain(3, 4), plain(3, 4), plain(3, 4), 0.1),
    "add": lambda: (floats(3, 4), floats(4, seed=1)),
    "assign_pos": lambda: (ints(1, 0, 1), ints(1, 3)),
    "cast": lambda: (floats(3, 4), torch.float64),
    "cumsum": lambda: (floats(3, 4), None, None, True),
    "div": lambda: (floats(3, 4), floats(4, seed=1)),
    "embedding": lambda: (ids(5, 2, 3), floats(5, 4), 1),
    "embedding_bag": lambda: (ids(5, 7), floats(5, 4), ints(0, 2, 2, 7), "sum", floats(7)),
    "embedding_bag_adagrad_": lambda: (
        *(plain(5, 4), plain(5, 4), ids(5, 7), ints(0, 2, 7), plain(2, 4), 0.1),
    ),
    "full": lambda: ([2, 3], torch.tensor(1.5)),
    "full_like": lambda: (floats(3, 4), torch.tensor(1.5, dtype=torch.float64)),
    "limit_by_capacity": lambda: (ints(1, 2, 3, 4), ints(3, 3), 2),
    "log_softmax": lambda: (floats(3, 4),),
    "lookup_table": lambda: (floats(5, 4), ids(5, 3, 1)),
    "matmul": lambda: (floats(2, 3, 4), floats(4, 5)),
    "mean": lambda: (floats(3, 4), 0),
    "moe_combine": lambda: (floats(6, 4), ids(6, 3, 2), floats(3, 2)),
    "moe_dispatch": lambda: (floats(5, 4), ids(3, 5, 2), 3, 2),
    "moe_gate": lambda: (floats(3, 8).detach().float().requires_grad_(), 2),
    "mul": lambda: (floats(3, 4), floats(3, 1, seed=1)),
    "number_count": lambda: (ids(4, 9), 4),
    "prune_gate_by_capacity": lambda: (ids(2, 9), ints(1, 3)),
    "put_along_axis": lambda: (floats(3, 4), ids(4, 3, 5), floats(3, 5, seed=1), 1, "mul"),
    "relu": lambda: (floats(3, 4),),
    "sample": lambda: (plain(3, 8), None, None, None, None, torch.tensor(1)),
    "sgd_": lambda: (plain(3, 4), plain(3, 4), 0.1),
    "softmax": lambda: (floats(3, 4),),
    "sort": lambda: (floats(3, 4), 0),
    "sub": lambda: (floats(3, 4), floats(4, seed=1)),
    "sum": lambda: (floats(3, 4),),
    "take_along_axis": lambda: (floats(3, 4), ids(4, 3, 5), 1),
    "top_k": lambda: (floats(3, 4), 2),
    "zeros": lambda: ([2, 3],),
    "zeros_like": lambda: (floats(3, 4),),
}

OPS = [op.name for op in _core.registered_ops() if op.is_public and not op.is_view]


@pytest.mark.parametrize("name", OPS)
def test_every_op_is_registered(name):
    assert getattr(torch.ops.oploom, name).default.name() == f"oploom::{name}"


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(name):
    torch.library.opcheck(getattr(torch.ops.oploom, name).default, SAMPLES[name]())


def differentiable(name):
    tensors = [x for x in SAMPLES[name]() if isinstance(x, torch.Tensor) and x.requires_grad]
    return bool(tensors) and tensors[0].dtype == torch.float64 and not name.endswith("_like")


def function_of(name):
    """`ol.NAME`, with its arguments in the order of the schema."""
    op = getattr(ol, name)
    names = [param.name for param in op._definition.params]
    return lambda *args: op(**dict(zip(names, args, strict=False)))


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("name", [name for name in SAMPLES if differentiable(name)])
def test_gradients_to_second_order(name, direct):
    op = function_of(name) if direct else getattr(torch.ops.oploom, name)
    torch.autograd.gradcheck(op, SAMPLES[name]())
    torch.autograd.gradgradcheck(op, SAMPLES[name]())


@pytest.mark.parametrize("name", [name for name in SAMPLES if differentiable(name)])
def test_a_plain_call_takes_a_gradient_of_a_subclass(name):
    args = SAMPLES[name]()
    leaves = [x for x in args if isinstance(x, torch.Tensor) and x.requires_grad]
    y = function_of(name)(*args)
    y = y[0] if isinstance(y, tuple) else y
    upstream = plain(*y.shape)
    expected = torch.autograd.grad(y, leaves, upstream, retain_graph=True)
    pairs = torch.autograd.grad(y, leaves, TwoTensor(upstream, upstream.clone()))
    torch.testing.assert_close([pair.b for pair in pairs], list(expected))


def test_torch_ops_follow_only_the_grad_mode_of_pytorch():
    x = floats(3)
    with ol.no_grad():
        y = torch.ops.oploom.cumsum(x, 0)
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [3, 2, 1]
    with torch.no_grad():
        assert not torch.ops.oploom.cumsum(x, 0).requires_grad


def test_a_composite_with_no_gradient_of_its_own():
    definition = next(op for op in _core.registered_ops() if op.name == "put_mean_grad")
    assert definition.is_transparent
    op = _registry._function(definition, in_place=False)
    _library.register(definition)

    def shares(x):
        return op(x, ids(4, 3, 5), 1, True, True)

    torch.autograd.gradcheck(shares, [floats(3, 4)])
    torch.autograd.gradgradcheck(shares, [floats(3, 4)])


def test_a_dispatch_mode_sees_tracked_calls():
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs or {})

    x = floats(3)
    with Watch():
        y = ol.cumsum(x)
    assert seen == [torch.ops.oploom.cumsum.default]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [3, 2, 1]


def test_a_transform_is_an_error():
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(lambda x: ol.cumsum(x).sum())(torch.ones(3))


def test_a_tracked_meta_tensor_gives_its_shape():
    y = ol.top_k(torch.empty(3, 9, device="meta", requires_grad=True), 2).values
    assert (y.is_meta, y.shape, y.requires_grad) == (True, (3, 2), True)


def test_a_gradient_keeps_its_attrs_and_notices_changed_tensors():
    x, k, factor = floats(4), torch.tensor([2]), plain(4)
    best, product = ol.top_k(x, k).values, ol.mul(x, factor)
    k += 1
    factor += 1
    assert torch.autograd.grad(best.sum(), x)[0].sum() == 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_a_gradient_keeps_its_own_copy_of_a_numpy_array():
    x, indices = floats(3), np.array([0, 0])
    taken = ol.take_along_axis(x, indices, 0)
    indices += 1
    assert torch.autograd.grad(taken.sum(), x)[0].tolist() == [2, 0, 0]


def test_a_result_that_its_gradient_reads_is_freed_at_once():
    result = weakref.ref(ol.softmax(floats(3, 4)))
    assert result() is None


def test_the_plain_function_is_differentiable():
    x = torch.tensor([1.0, 7.0, 7.0, 3.0], requires_grad=True)
    result = ol.top_k(ol.mul(x, 2), torch.tensor([2]), largest=np.True_)
    ol.cumsum(result.values, dtype="float64").sum().backward()
    assert (result.indices.tolist(), x.grad.tolist()) == ([1, 2], [0, 4, 2, 0])
    assert not ol.zeros_like(x).requires_grad


def test_errors_keep_their_types():
    x = floats(2, 4)
    with pytest.raises(ValueError, match=r"^top_k: requires"):
        ol.top_k(x, 9)
    with pytest.raises(TypeError, match=r"^top_k: k must be"):
        ol.top_k(x, 1.5)
    with pytest.raises(IndexError, match=r"^embedding: ids"):
        ol.embedding(np.array([2]), x)


def test_a_tangent_is_not_lost():
    with torch.autograd.forward_ad.dual_level():
        assert ol.cumsum(torch.ones(2)).tolist() == [1, 2]
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        with pytest.raises(NotImplementedError, match="jvp"):
            ol.cumsum(dual)


def test_views_pass_gradients():
    x = floats(3, 4)
    torch.autograd.gradgradcheck(lambda x: ol.slice(ol.transpose(x), 0, step=-2) ** 2, [x])


def test_gradients_do_not_share_memory():
    x, y, upstream = floats(3), floats(3), torch.ones(3, dtype=torch.float64)
    for _ in range(2):
        ol.add(x, y).backward(upstream)
    assert x.grad.tolist() == y.grad.tolist() == [2, 2, 2]
    assert upstream.tolist() == [1, 1, 1]


def test_a_leaf_does_not_adopt_a_view_of_the_upstream_gradient():
    x, upstream = floats(3, 1), torch.ones(3, dtype=torch.float64)
    for _ in range(2):
        ol.sum(x, 1).backward(upstream)
    assert (x.grad.tolist(), upstream.tolist()) == ([[2], [2], [2]], [1, 1, 1])


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_stretched_gradient_accumulates(name, axis):
    ours, theirs, upstream = floats(3, 3), floats(3, 3), plain(7)[1::2]
    for _ in range(2):
        getattr(ol, name)(ours, axis).backward(upstream)
        getattr(torch, name)(theirs, axis).backward(plain(7)[1::2])
    torch.testing.assert_close([ours.grad, upstream], [theirs.grad, plain(7)[1::2]])


def test_only_what_the_gradient_reads_is_saved():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        indices = ol.top_k(floats(3, 100), 2).indices
    assert [x.data_ptr() for x in saved] == [indices.data_ptr()]


def test_sparse_gradients_are_torchs():
    table = floats(9, 2)
    ol.embedding(ints(7, 2, 7), table, sparse=True).sum().backward()
    grad = table.grad.coalesce()
    assert (grad.indices().tolist(), grad.values().tolist()) == ([[2, 7]], [[1, 1], [2, 2]])


def test_in_place_and_out_under_autograd():
    arr, values, index = floats(4), floats(3, seed=1), ints(0, 2, 0)

    def in_place(arr, values):
        target = arr.clone()
        assert ol.put_along_axis_(target, index, values, 0, "mul") is target
        return target

    def into(arr, values):
        out = torch.empty(4, dtype=torch.float64)
        assert ol.put_along_axis(arr, index, values, 0, "mul", out=out) is out
        return out

    for form in (in_place, into):
        assert torch.equal(form(arr, values), ol.put_along_axis(arr, index, values, 0, "mul"))
        torch.autograd.gradcheck(form, (arr, values))
    with pytest.raises(RuntimeError, match="leaf"):
        ol.put_along_axis_(arr, index, values, 0)
    with pytest.raises(ValueError, match="out must be"):
        ol.cumsum(values, out=torch.empty(2, 3, dtype=torch.float64))
    with pytest.raises(TypeError, match="lost"):
        ol.cumsum(values, out=np.empty(3))
    with pytest.raises(RuntimeError, match="no_grad"):
        ol.sgd_(values, values, lr=0.1)
    with pytest.raises(TypeError, match="torch tensors only"):
        ol.sgd_(np.zeros(3), values, lr=0.1)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "loss",
    [
        lambda y: y.sgn().sum(),
        lambda y: (torch.complex(torch.ones(2), y).conj() * torch.tensor([1j, 2j])).real.sum(),
        lambda y: torch.complex(torch.ones(2), y).conj().imag.sum(),
        lambda y: torch._neg_view(y).sum(),
    ],
)
def test_gradients_that_pytorch_zeroes_or_negates_lazily(loss, create_graph):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(loss(cumsum(x, 0)), x, create_graph=create_graph)
        for cumsum in (ol.cumsum, torch.cumsum)
    )
    torch.testing.assert_close(ours, theirs)


def routed(x, table):
    values, indices = ol.top_k(x, 2)
    return ol.cumsum(ol.embedding(indices, table) * ol.mul(values, 2)[..., None]).sum()


def test_compile_traces_through_once_for_all_sizes():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(routed, backend=backend, fullgraph=True, dynamic=True)
    for rows in (3, 11, 20):
        inputs = floats(rows, 6), floats(6, 4)
        result, expected = compiled(*inputs), routed(*inputs)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y, inputs) for y in (result, expected)))
    assert len(graphs) == 1


TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
}
if hasattr(torch.jit, "trace"):
    TRACERS["jit"] = torch.jit.trace


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_a_trace_of_plain_tensors_keeps_no_result_as_a_constant(trace):
    traced = trace(lambda x: ol.cumsum(x) + x, torch.ones(3))
    assert traced(torch.tensor([1.0, 0, 2])).tolist() == [2, 1, 5]
    with pytest.raises(TypeError, match="cannot trace"):
        trace(lambda x: ol.reshape(x, [3, 1]), torch.ones(3))


def test_compile_follows_a_shape_that_is_no_product():
    def rows(x, experts):
        result = ol.moe_dispatch(x, experts, 2, capacity=5).rows
        return result + torch.zeros(result.shape, dtype=x.dtype)

    compiled = torch.compile(rows, backend="aot_eager", fullgraph=True, dynamic=True)
    for tokens in (4, 7, 30):
        inputs = plain(tokens, 3), ids(2, tokens, 1)
        torch.testing.assert_close(compiled(*inputs), rows(*inputs))


@pytest.mark.parametrize("imports", ["torch, oploom", "oploom, torch", "oploom.torch, torch"])
def test_any_order_of_imports(imports):
    code = f"import {imports}; print(torch.ops.oploom.cumsum(torch.ones(2)).tolist())"
    assert run_python(code) == "[1.0, 2.0]"


def test_the_thread_count_that_was_set_last_holds():
    x, before = torch.ones(1 << 16), torch.get_num_threads()
    ol.cumsum(x)
    try:
        torch.set_num_threads(before + 1)
        ol.cumsum(x)
        assert ol.get_num_threads() == before + 1
        ol.set_num_threads(before + 2)
        ol.cumsum(x)
        assert ol.get_num_threads() == before + 2
    finally:
        torch.set_num_threads(before)
