"""top_k and sort."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from comparison.case import Case, Module, Node, Results, Tensor
from comparison.data import Array, Rng, Values, draw_shape, draw_values, pick, size_between


@dataclass(frozen=True)
class TopK(Case):
    op = "top_k"
    x: Values
    k: int
    axis: int = -1

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.x.make(rng, self.axis)]

    def comparable(self, inputs: list[Array], results: list[Array]) -> list[Array]:
        # Peers break ties in their own ways.
        return [results[0], np.take_along_axis(inputs[0], results[1], self.axis)]

    def oploom(self, ol: Module, x: Tensor, out: Tensor = None) -> Results:
        return ol.top_k(x, self.k, self.axis, out=out)

    def torch(self, torch: Module, x: Tensor) -> Results:
        return torch.topk(x, self.k, self.axis)

    def torch_max(self, torch: Module, x: Tensor) -> Results:
        return torch.max(x, self.axis, keepdim=True) if self.k == 1 else None

    def numpy(self, np: Module, x: Tensor) -> Results:
        rows = x.swapaxes(self.axis, -1)
        best = np.argpartition(rows, -self.k)[..., -self.k :]
        values = np.take_along_axis(rows, best, -1)
        order = np.argsort(values)[..., ::-1]
        return [np.take_along_axis(a, order, -1).swapaxes(self.axis, -1) for a in (values, best)]

    def jax(self, jax: Module, x: Tensor) -> Results:
        return jax.lax.top_k(x, self.k, axis=self.axis)

    def paddle(self, paddle: Module, x: Tensor) -> Results:
        return paddle.topk(x, self.k, self.axis)

    def onnxruntime(self, _: Module, x: Tensor) -> Node:
        return Node("TopK", [x], [np.array([self.k])], {"axis": self.axis}, outputs=2)


@dataclass(frozen=True)
class Sort(Case):
    op = "sort"
    x: Values
    axis: int = -1

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.x.make(rng, self.axis)]

    def oploom(self, ol: Module, x: Tensor, out: Tensor = None) -> Results:
        return ol.sort(x, self.axis, out=out)

    def torch(self, torch: Module, x: Tensor) -> Results:
        return torch.sort(x, dim=self.axis, stable=True)

    def numpy(self, np: Module, x: Tensor) -> Results:
        order = np.argsort(x, self.axis, kind="stable")
        return np.take_along_axis(x, order, self.axis), order

    def jax(self, jax: Module, x: Tensor) -> Results:
        positions = jax.lax.broadcasted_iota("int32", x.shape, self.axis % x.ndim)
        return jax.lax.sort_key_val(x, positions, self.axis)

    def paddle(self, paddle: Module, x: Tensor) -> Results:
        return paddle.compat.sort(x, dim=self.axis, stable=True)

    def onnxruntime(self, _: Module, x: Tensor) -> Node:
        length = np.array([x.shape[self.axis]])
        return Node("TopK", [x], [length], {"axis": self.axis, "largest": 0}, outputs=2)


FIXED = [
    TopK(Values((2, 4)), 2),
    TopK(Values((1, 131072)), 50),
    TopK(Values((64, 131072)), 50),
    TopK(Values((16384, 256)), 8),
    TopK(Values((65536, 8)), 2),
    TopK(Values((1, 10_000_000)), 1000),
    TopK(Values((1024, 4096)), 512),
    TopK(Values((64, 131072), "bfloat16"), 50),
    TopK(Values((64, 131072), pattern="ascending"), 50),
    TopK(Values((4096, 1024)), 16, axis=0),
    TopK(Values((16384, 256)), 8, direction="backward"),
    TopK(Values((64, 131072)), 50, direction="backward"),
    Sort(Values((2, 4))),
    Sort(Values((1_000_000,))),
    Sort(Values((256, 4096))),
    Sort(Values((32768, 32))),
    Sort(Values((1_000_000,), "int64")),
    Sort(Values((256, 4096)), direction="backward"),
]


def draw(rng: Rng) -> Iterator[Case]:
    x = draw_values(rng, draw_shape(rng))
    axis = pick(rng, (-1, int(rng.integers(len(x.shape)))))
    yield TopK(x, size_between(rng, 1, min(max(x.shape[axis] / 4, 1), 2048)), axis)
    x = draw_values(rng, draw_shape(rng, high=1e6))
    yield Sort(x, pick(rng, (-1, int(rng.integers(len(x.shape))))))
