"""embedding_bag, on a recommender's bags and as message passing on a CSR graph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from comparison.case import Case, Module, Results, Tensor
from comparison.data import Array, Ids, Rng, Values, pick, size_between

RATE, EPSILON = 0.1, 1e-10
_TORCH_MODES = {"sum": 0, "mean": 1, "max": 2}


@dataclass(frozen=True)
class Bags(Case):
    weight: Values
    ids: Ids
    bags: int

    def inputs(self, rng: Rng) -> list[Array]:
        counts = np.bincount(rng.integers(self.bags, size=self.ids.shape), minlength=self.bags)
        return [self.ids.make(rng), self.weight.make(rng), np.append(0, counts.cumsum())]

    def bytes_read(self, inputs: list[Array], results: list[Array]) -> int:
        return int(inputs[0].nbytes + len(np.unique(inputs[0])) * inputs[1][0].nbytes)


@dataclass(frozen=True)
class EmbeddingBag(Bags):
    op = "embedding_bag"
    mode: str = "sum"

    def oploom(
        self, ol: Module, ids: Tensor, weight: Tensor, offsets: Tensor, out: Tensor = None
    ) -> Results:
        return ol.embedding_bag(ids, weight, offsets, self.mode, out=out)

    def torch(self, torch: Module, ids: Tensor, weight: Tensor, offsets: Tensor) -> Results:
        # What torch.nn.functional.embedding_bag calls, without its checks in Python.
        mode = _TORCH_MODES[self.mode]
        return torch.embedding_bag(weight, ids, offsets, False, mode, False, None, True, None)[0]

    def torch_csr(self, torch: Module, ids: Tensor, weight: Tensor, offsets: Tensor) -> Results:
        ones = torch.ones(len(ids), dtype=weight.dtype)
        graph = torch.sparse_csr_tensor(offsets, ids, ones, (self.bags, len(weight)))
        return torch.sparse.mm(graph, weight, self.mode.replace("max", "amax"))


@dataclass(frozen=True)
class RecommenderStep(Bags):
    """One table's lookup and Adagrad update. Both return the lookup and the table."""

    op = "recommender step"
    mutates = True

    def inputs(self, rng: Rng) -> list[Array]:
        upstream = Values((self.bags, self.weight.shape[1]), self.weight.dtype).make(rng)
        return [*super().inputs(rng), np.ones(self.weight.shape, np.float32), upstream]

    def bytes_read(self, inputs: list[Array], results: list[Array]) -> int:
        ids, weight, _, state, upstream = inputs
        return int(len(np.unique(ids)) * (weight[0].nbytes + state[0].nbytes) + upstream.nbytes)

    bytes_written = bytes_read

    def oploom(self, ol: Module, *inputs: Tensor) -> Results:
        ids, weight, offsets, state, upstream = inputs
        pooled = ol.embedding_bag(ids, weight, offsets)
        ol.embedding_bag_adagrad_(weight, state, ids, offsets, upstream, lr=RATE, eps=EPSILON)
        return pooled, weight

    def torch(self, torch: Module, *inputs: Tensor) -> Results:
        ids, weight, offsets, state, upstream = inputs
        bag = torch.nn.functional.embedding_bag
        pooled = bag(ids, weight, offsets, mode="sum", include_last_offset=True)
        ordered, order = ids.sort()
        rows, counts = ordered.unique_consecutive(return_counts=True)
        bags = torch.repeat_interleave(offsets.diff())[order]
        grad = bag(bags, upstream.float(), counts.cumsum(0) - counts, mode="sum")
        squares = state.index_select(0, rows).addcmul_(grad, grad)
        state.index_copy_(0, rows, squares)
        step = grad.div_(squares.sqrt_().add_(EPSILON))
        weight.index_add_(0, rows, step.to(weight.dtype), alpha=-RATE)
        return pooled, weight


FIXED: list[Case] = []
for dtype in ("float32", "bfloat16"):
    items = Values((1_000_000, 64), dtype), Ids((40960,), 1_000_000, "zipf"), 2048
    graph = Values((100_000, 64), dtype), Ids((1_000_000,), 100_000), 100_000
    FIXED += [EmbeddingBag(*items), RecommenderStep(*items)]
    FIXED += [EmbeddingBag(graph[0], Ids((16384,), 100_000), 16384)]
    FIXED += [EmbeddingBag(*graph, "mean", direction="both")]
# With 16 bits many maxima tie, and libraries choose among them differently.
FIXED += [EmbeddingBag(Values((100_000, 64)), *graph[1:], "max", direction="both")]


def draw(rng: Rng) -> Iterator[Case]:
    height, bags = size_between(rng, 1e3, 2e5), size_between(rng, 100, 1e4)
    weight = Values((height, size_between(rng, 8, 256)))
    ids = Ids((bags * size_between(rng, 1, 40),), height, pick(rng, ("uniform", "zipf")))
    mode = pick(rng, ("sum", "mean", "max"))
    yield EmbeddingBag(weight, ids, bags, mode, direction=pick(rng, ("forward", "both")))
    yield RecommenderStep(weight, ids, bags)
