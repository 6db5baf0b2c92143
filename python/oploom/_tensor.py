"""Making tensors, and the parts of Tensor that are spelled in terms of ops."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oploom import _core, _ops
from oploom._autograd import no_grad
from oploom._core import SelectedRows, Tensor
from oploom._dtype import DType
from oploom._types import DeviceLike, DTypeLike

_INTEGERS = {DType.uint8, DType.int8, DType.int16, DType.int32, DType.int64}


def _from_python(data: Any, dtype: DType | None) -> NDArray[Any]:
    try:
        return np.array(data, dtype if dtype in _INTEGERS else None)
    except (OverflowError, ValueError) as error:
        raise ValueError(f"tensor: {error}") from None


def _starts_with_array(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return hasattr(data, "dtype")


def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: DeviceLike = "cpu",
    requires_grad: bool = False,
) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested lists, or any library's array.

    Python floats become float32 and Python ints int64. Arrays keep their dtype.
    """
    target = None if dtype is None else _core.to_dtype(dtype)
    if hasattr(data, "detach"):
        data = data.detach()
    elif not hasattr(data, "__dlpack__") and not isinstance(data, np.generic):
        data, from_arrays = _from_python(data, target), _starts_with_array(data)
        if target is None and data.dtype == np.float64 and not from_arrays:
            target = DType.float32
    if isinstance(data, np.ndarray) and data.dtype.kind == "u" and target is not None:
        data = data.astype(target if target != DType.bfloat16 else "float64")  # Such as uint16 ids.
    source = _core.to_tensor(data, "tensor: data")

    def copy() -> Tensor:
        if target is None or target == source.dtype:
            return source._clone().to(device)
        converted: Tensor = _ops.cast(source, target)
        return converted.to(device)

    result = _core.run_now(copy)
    result.requires_grad = bool(requires_grad)
    return result


def _reflected(op: Callable[..., Any]) -> Callable[[Tensor, Any], Any]:
    return lambda self, other: op(other, self)


def _augmented(op: Callable[..., Any]) -> Callable[[Tensor, Any], Any]:
    def apply(self: Tensor, other: Any) -> Any:
        if _core.is_recording():
            return op(self, other)
        if self.requires_grad and self.is_leaf and _core.is_grad_enabled():
            raise RuntimeError(
                f"{op.__name__}: a leaf that requires grad can only change under ol.no_grad()"
            )
        return op(self, other, out=self)

    return apply


def _astype(self: Tensor, dtype: DTypeLike) -> Any:
    """A copy with another dtype."""
    return _ops.cast(self, dtype)


def _on_host(self: Tensor) -> NDArray[Any]:
    return self.detach().to("cpu").numpy()


def _array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    return np.array(self.numpy(), dtype=dtype, copy=copy)


def _len(self: Tensor) -> int:
    if self.ndim == 0:
        raise TypeError("a 0-d tensor has no length")
    if self.shape[0] is None:
        raise TypeError(f"the length of {self.name} is unknown until the program runs")
    return int(self.shape[0])


def _iter(self: Tensor) -> Iterator[Tensor]:
    return (self[i] for i in range(len(self)))


def _set_item(self: Tensor, key: Any, value: Any) -> None:
    part = self[key]
    if not hasattr(value, "__dlpack__"):
        value = _ops.full([], value, part.dtype, part.device)
    part._assign(value)


def _index(self: Tensor) -> int:
    if self.dtype not in _INTEGERS or self.size != 1:
        raise TypeError(f"only one integer can be an index, not {self.dtype}{list(self.shape)}")
    return int(self.item())


def _format(self: Tensor, spec: str) -> str:
    return format(self.item(), spec) if spec else repr(self)


def _repr(self: Tensor) -> str:
    if self.is_symbolic:
        return f"Tensor(name={self.name!r}, shape={self.shape}, dtype={self.dtype})"
    if isinstance(self, SelectedRows):
        with no_grad():
            return f"SelectedRows(rows={self.rows}, value={self.value}, height={self.height})"
    elements = _on_host(self)
    if self.dtype == DType.bfloat16:
        elements = elements.astype(np.float32)
    parts = [np.array2string(elements, separator=", ", prefix="tensor(")]
    parts += [f"shape={self.shape}"] * (self.size == 0 and self.ndim > 1)
    parts += [f"dtype={self.dtype}"]
    parts += [f"device={self.device!r}"] * (self.device != "cpu")
    parts += ["requires_grad=True"] * self.requires_grad
    return f"tensor({', '.join(parts)})"


def _reduce(self: Tensor) -> tuple[Any, ...]:
    if isinstance(self, SelectedRows):
        return SelectedRows, (self.rows, self.value, self.height)
    return tensor, (_on_host(self), None, self.device, self.requires_grad)


_MEMBERS: dict[str, Any] = {
    "T": property(_ops.transpose, doc="A view with the axes reversed."),
    "astype": _astype,
    "tolist": lambda self: _on_host(self).tolist(),
    "__array__": _array,
    "__array_priority__": 1000,  # So that `array + tensor` comes here.
    "__bool__": lambda self: bool(self.item()),
    "__float__": lambda self: float(self.item()),
    "__format__": _format,
    "__index__": _index,
    "__int__": lambda self: int(self.item()),
    "__iter__": _iter,
    "__len__": _len,
    "__matmul__": _ops.matmul,
    "__neg__": lambda self: _ops.mul(self, -1),
    "__reduce__": _reduce,
    "__repr__": _repr,
    "__rmatmul__": _reflected(_ops.matmul),
    "__setitem__": _set_item,
}
for _name, _op in {"add": _ops.add, "sub": _ops.sub, "mul": _ops.mul, "truediv": _ops.div}.items():
    _MEMBERS |= {f"__{_name}__": _op, f"__r{_name}__": _reflected(_op)}
    _MEMBERS[f"__i{_name}__"] = _augmented(_op)
for _name, _member in _MEMBERS.items():
    setattr(Tensor, _name, _member)
Tensor.__module__ = SelectedRows.__module__ = "oploom"
