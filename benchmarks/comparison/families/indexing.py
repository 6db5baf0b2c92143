"""put_along_axis and take_along_axis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from comparison.case import Case, Module, Node, Results, Tensor
from comparison.data import (
    NUMBERS,
    Array,
    Ids,
    Rng,
    Values,
    draw_ids,
    draw_shape,
    pick,
    size_between,
)


@dataclass(frozen=True)
class AlongAxis(Case):
    """`indices` has `arr`'s other extents, or else 1 for them all: one index for a whole slice."""

    arr: Values
    indices: Ids
    axis: int

    @property
    def part_shape(self) -> tuple[int, ...]:
        shape = self.arr.shape
        return (*shape[: self.axis], self.indices.shape[self.axis], *shape[self.axis + 1 :])

    @property
    def by_slices(self) -> bool:
        return prod(self.indices.shape) == self.indices.shape[self.axis]

    def positions(self, np: Module, indices: Tensor) -> tuple[Tensor, ...]:
        """The same cells, for NumPy's indexing."""
        if self.by_slices:
            return (*[slice(None)] * self.axis, indices.reshape(-1))
        grid = list(np.indices(indices.shape, sparse=True))
        grid[self.axis] = indices
        return tuple(grid)


@dataclass(frozen=True)
class Put(AlongAxis):
    op = "put_along_axis"
    reduce: str = "assign"

    def inputs(self, rng: Rng) -> list[Array]:
        values = replace(self.arr, shape=self.part_shape)
        return [self.arr.make(rng), self.indices.make(rng), values.make(rng)]

    def oploom(
        self, ol: Module, arr: Tensor, indices: Tensor, values: Tensor, out: Tensor = None
    ) -> Results:
        return ol.put_along_axis(arr, indices, values, self.axis, self.reduce, out=out)

    def torch(self, torch: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        if indices.shape != values.shape:
            indices = indices.long().expand_as(values)
        if self.reduce == "assign":
            return arr.scatter(self.axis, indices, values)
        if self.reduce == "add":
            return arr.scatter_add(self.axis, indices, values)
        return arr.scatter_reduce(self.axis, indices, values, self.reduce.replace("mul", "prod"))

    def torch_slices(self, torch: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        if not self.by_slices:
            return None
        if self.reduce == "assign":
            return arr.index_copy(self.axis, indices.view(-1).long(), values)
        if self.reduce == "add":
            return arr.index_add(self.axis, indices.view(-1), values)
        reduce = self.reduce.replace("mul", "prod")
        return arr.index_reduce(self.axis, indices.view(-1), values, reduce)

    def numpy(self, np: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        if self.reduce == "mean":
            return None
        result = arr.copy()
        if self.reduce == "assign":
            result[self.positions(np, indices)] = values
        else:
            ufuncs = {"add": np.add, "mul": np.multiply, "amin": np.minimum, "amax": np.maximum}
            ufuncs[self.reduce].at(result, self.positions(np, indices), values)
        return result

    def jax(self, jax: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        if self.reduce == "mean":
            return None
        update = {"assign": "set", "add": "add", "mul": "multiply", "amin": "min", "amax": "max"}
        return getattr(arr.at[self.positions(jax.numpy, indices)], update[self.reduce])(values)

    def paddle(self, paddle: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        return paddle.put_along_axis(arr, indices, values, self.axis, self.reduce)

    def onnxruntime(self, _: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Node | None:
        reductions = {"assign": "none", "add": "add", "mul": "mul", "amin": "min", "amax": "max"}
        if self.reduce not in reductions:
            return None
        attrs = {"axis": self.axis, "reduction": reductions[self.reduce]}
        return Node(
            "ScatterElements", [arr, np.broadcast_to(indices, values.shape), values], (), attrs
        )


@dataclass(frozen=True)
class PutInPlace(AlongAxis):
    """Assigns to `arr`, or to a view of all but the last `spare` places along the axis."""

    op = "put_along_axis_"
    mutates = True
    spare: int = 0

    def inputs(self, rng: Rng) -> list[Array]:
        values = replace(self.arr, shape=self.part_shape)
        return [self.arr.make(rng), self.indices.make(rng), values.make(rng)]

    def bytes_read(self, inputs: list[Array], results: list[Array]) -> int:
        return inputs[1].nbytes + inputs[2].nbytes

    def bytes_written(self, inputs: list[Array], results: list[Array]) -> int:
        return prod(self.part_shape) * results[0].itemsize

    def target(self, arr: Tensor) -> Tensor:
        return arr[(*[slice(None)] * self.axis, slice(-self.spare))] if self.spare else arr

    def oploom(self, ol: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        ol.put_along_axis_(self.target(arr), indices, values, self.axis)
        return arr

    def torch(self, _: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        if self.by_slices:
            self.target(arr).index_copy_(self.axis, indices.view(-1), values)
        else:
            self.target(arr).scatter_(self.axis, indices, values)
        return arr

    def numpy(self, np: Module, arr: Tensor, indices: Tensor, values: Tensor) -> Results:
        self.target(arr)[self.positions(np, indices)] = values
        return arr


@dataclass(frozen=True)
class Take(AlongAxis):
    op = "take_along_axis"

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.arr.make(rng), self.indices.make(rng)]

    def bytes_read(self, inputs: list[Array], results: list[Array]) -> int:
        touched = np.zeros(self.arr.shape, bool)
        touched[self.positions(np, inputs[1])] = True
        return int(touched.sum()) * inputs[0].itemsize + inputs[1].nbytes

    def oploom(self, ol: Module, arr: Tensor, indices: Tensor, out: Tensor = None) -> Results:
        return ol.take_along_axis(arr, indices, self.axis, out=out)

    def torch(self, torch: Module, arr: Tensor, indices: Tensor) -> Results:
        return None if self.by_slices else arr.gather(self.axis, indices)

    def torch_slices(self, torch: Module, arr: Tensor, indices: Tensor) -> Results:
        return arr.index_select(self.axis, indices.view(-1)) if self.by_slices else None

    def numpy(self, np: Module, arr: Tensor, indices: Tensor) -> Results:
        if self.by_slices:
            return np.take(arr, indices.reshape(-1), self.axis)
        return np.take_along_axis(arr, indices, self.axis)

    def jax(self, jax: Module, arr: Tensor, indices: Tensor) -> Results:
        return self.numpy(jax.numpy, arr, indices)

    def paddle(self, paddle: Module, arr: Tensor, indices: Tensor) -> Results:
        if self.by_slices:
            return paddle.index_select(arr, indices.reshape([-1]), self.axis)
        return paddle.take_along_axis(arr, indices, self.axis)

    def onnxruntime(self, _: Module, arr: Tensor, indices: Tensor) -> Node:
        if self.by_slices:
            return Node("Gather", [arr, indices.reshape(-1)], (), {"axis": self.axis})
        return Node("GatherElements", [arr, indices], (), {"axis": self.axis})


SQUARE = Values((1024, 1024)), Ids((1024, 1024), 1024)
ROWS = Values((50000, 64)), Ids((400000, 1), 50000)
FIXED = [
    Put(Values((2, 4)), Ids((2, 2), 4), 1),
    Put(Values((4096, 4096)), Ids((4096, 64), 4096), 1),
    Put(*SQUARE, 1),
    Put(*SQUARE, 0, "add"),
    Put(Values((100000,)), Ids((2**22,), 100000), 0, "add"),
    Put(*ROWS, 0, "add"),
    Put(*ROWS, 0, "amax"),
    Put(*SQUARE, 1, "mean"),
    *(
        Put(*SQUARE, 1, reduce, direction="backward")
        for reduce in ("add", "mul", "mean", "amax")  # PyTorch credits overwritten values too.
    ),
    PutInPlace(Values((1024, 1024)), Ids((1024, 256), 1024), 1),
    PutInPlace(Values((1024, 1024)), Ids((256, 1024), 1024), 0),
    PutInPlace(Values((50000, 64)), Ids((8192, 1), 50000), 0),
    PutInPlace(Values((32, 2048, 128), "bfloat16"), Ids((1, 16, 1), 1500), 1, spare=548),
    Take(Values((2, 4)), Ids((2, 2), 4), 1),
    Take(*SQUARE, 1),
    Take(*SQUARE, 0),
    Take(Values((16384, 256)), Ids((16384, 8), 256), 1),
    Take(*ROWS, 0),
    Take(*SQUARE, 1, direction="backward"),
    Take(*ROWS, 0, direction="backward"),
]


def _draw_operands(rng: Rng, dtypes: tuple[str, ...]) -> tuple[Values, Ids, int]:
    shape = draw_shape(rng, high=3e6)
    axis = int(rng.integers(len(shape)))
    extents = [1] * len(shape) if rng.random() < 0.3 else list(shape)
    extents[axis] = max(1, shape[axis] * size_between(rng, 4, 128) // 64)
    layout = pick(rng, ("contiguous",) * 5 + ("transposed",))
    arr = Values(shape, pick(rng, dtypes), layout=layout)
    return arr, draw_ids(rng, tuple(extents), shape[axis]), axis


def draw(rng: Rng) -> Iterator[Case]:
    reduce = pick(rng, ("assign", "assign", "add", "add", "mul", "mean", "amin", "amax"))
    yield Put(*_draw_operands(rng, NUMBERS), reduce)
    yield Take(*_draw_operands(rng, NUMBERS))
