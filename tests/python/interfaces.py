"""One op call, made in each of the ways that oploom can be called.

An interface takes an op's name, its arguments with NumPy arrays for tensors, and its options. It
returns the results as NumPy arrays or, given `upstream` for the first result, the gradient of each
float array. A sparse gradient is the pair of its rows and their values.
"""

import tempfile
from unittest import mock

import ml_dtypes
import numpy as np
import torch

import oploom as ol
from oploom.torch import _aten, accelerate
from support import FLOATS


def _as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def _to_torch(array):
    if array.dtype == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def _to_numpy(x):
    if isinstance(x, ol.SelectedRows):
        return x.rows.numpy(), x.value.numpy()
    if not isinstance(x, torch.Tensor):
        return np.asarray(x)
    if x.is_sparse:
        return _to_numpy(x._indices()[0]), _to_numpy(x._values())
    if x.dtype == torch.bfloat16:
        return x.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return x.detach().numpy()


def _call(function, convert, grad, args, upstream, options):
    """`convert` makes a tensor of an array, and `grad` is like `ol.grad`."""
    tensors = [convert(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    if upstream is None:
        return _as_list(function(*tensors, **options))
    pairs = zip(tensors, args, strict=True)
    leaves = [x for x, arg in pairs if isinstance(arg, np.ndarray) and arg.dtype.name in FLOATS]
    for leaf in leaves:
        leaf.requires_grad = True
    return grad(_as_list(function(*tensors, **options))[0], leaves, convert(upstream))


def on_arrays(op, *args, **options):
    return _as_list(getattr(ol, op)(*args, **options))


def on_tensors(op, *args, upstream=None, **options):
    results = _call(getattr(ol, op), ol.from_dlpack, ol.grad, args, upstream, options)
    return [_to_numpy(x) for x in results]


def _record(op, args, upstream, options):
    """The program, its inputs and outputs, and a feed. The first extents are left unknown."""
    inputs, feed = [], {}

    def declare(array):
        name, shape = f"input{len(feed)}", [None, *array.shape[1:]] if array.ndim else []
        feed[name] = array
        inputs.append(ol.static.data(name, shape, array.dtype))
        return inputs[-1]

    with ol.static.Program() as program:
        outputs = _call(getattr(ol, op), declare, ol.grad, args, upstream, options)
    return program, inputs, outputs, feed


def in_a_program(op, *args, upstream=None, **options):
    program, _, outputs, feed = _record(op, args, upstream, options)
    return [_to_numpy(x) for x in ol.static.Executor().run(program, feed, outputs)]


def in_a_saved_model(op, *args, upstream=None, **options):
    _, inputs, outputs, feed = _record(op, args, upstream, options)
    with tempfile.TemporaryDirectory() as folder:
        ol.static.save_inference_model(folder, inputs, outputs, ol.static.Executor())
        return [_to_numpy(x) for x in ol.inference.Predictor(folder).run(feed)]


def _with_torch(function, args, upstream, options):
    results = _call(function, _to_torch, torch.autograd.grad, args, upstream, options)
    assert all(isinstance(x, torch.Tensor) for x in results)
    return [_to_numpy(x) for x in results]


def on_torch_tensors(op, *args, upstream=None, **options):
    return _with_torch(getattr(ol, op), args, upstream, options)


def through_torch_ops(op, *args, upstream=None, **options):
    return _with_torch(getattr(torch.ops.oploom, op), args, upstream, options)


def _scatter(arr, indices, values, axis, reduce):
    return arr.scatter_reduce(axis, indices, values, {"add": "sum", "mul": "prod"}[reduce])


def _bags(ids, weight, offsets, mode):
    return torch.nn.functional.embedding_bag(
        ids, weight, offsets, mode=mode, include_last_offset=True
    )


_PYTORCHS_OWN = {
    "top_k": torch.topk,
    "cumsum": torch.cumsum,
    "put_along_axis": _scatter,
    "embedding": torch.nn.functional.embedding,
    "embedding_bag": _bags,
}


def accelerated(op, *args, upstream=None, **options):
    """PyTorch's own op, which oploom must take over whatever the size."""
    any_size = mock.patch.dict(_aten.LEAST, dict.fromkeys(_aten.LEAST, 0))
    with any_size, accelerate() as report:
        results = _with_torch(_PYTORCHS_OWN[op], args, upstream, options)
    assert report.oploom and not report.pytorch, str(report)
    return results


WITHOUT_TORCH = [on_arrays, on_tensors, in_a_program, in_a_saved_model]
WITH_GRADIENTS = [*WITHOUT_TORCH[1:], on_torch_tensors, through_torch_ops]
ALL = [on_arrays, *WITH_GRADIENTS]
