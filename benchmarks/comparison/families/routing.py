"""number_count, assign_pos and the capacity ops."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from comparison.case import Case, Module, Results, Tensor
from comparison.data import Array, Ids, Rng, draw_ids, size_between


@dataclass(frozen=True)
class NumberCount(Case):
    op = "number_count"
    ids: Ids

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.ids.make(rng)]

    def oploom(self, ol: Module, ids: Tensor, out: Tensor = None) -> Results:
        return ol.number_count(ids, self.ids.high, out=out)

    def torch(self, torch: Module, ids: Tensor) -> Results:
        return torch.bincount(ids, minlength=self.ids.high)

    def numpy(self, np: Module, ids: Tensor) -> Results:
        return np.bincount(ids, minlength=self.ids.high)

    def jax(self, jax: Module, ids: Tensor) -> Results:
        return jax.numpy.bincount(ids, length=self.ids.high)

    def paddle(self, paddle: Module, ids: Tensor) -> Results:
        return paddle.bincount(ids, minlength=self.ids.high)


def _stable_order(ids: Array, high: int) -> Array:
    """NumPy sorts 8-bit and 16-bit keys by radix."""
    return np.argsort(ids.astype(np.min_scalar_type(high - 1)), kind="stable")


@dataclass(frozen=True)
class AssignPos(Case):
    op = "assign_pos"
    ids: Ids

    def inputs(self, rng: Rng) -> list[Array]:
        ids = self.ids.make(rng)
        return [ids, np.bincount(ids, minlength=self.ids.high).cumsum()]

    def oploom(self, ol: Module, ids: Tensor, cum_count: Tensor) -> Results:
        return ol.assign_pos(ids, cum_count)

    def torch(self, torch: Module, ids: Tensor, _: Tensor) -> Results:
        narrow = torch.uint8 if self.ids.high <= 256 else torch.int32
        return torch.argsort(ids.to(narrow), stable=True)

    def numpy(self, np: Module, ids: Tensor, _: Tensor) -> Results:
        return _stable_order(ids, self.ids.high)

    def jax(self, jax: Module, ids: Tensor, _: Tensor) -> Results:
        return jax.numpy.argsort(ids, stable=True)

    def paddle(self, paddle: Module, ids: Tensor, _: Tensor) -> Results:
        return paddle.argsort(ids, stable=True)


@dataclass(frozen=True)
class LimitByCapacity(Case):
    op = "limit_by_capacity"
    workers: int
    experts: int

    def inputs(self, rng: Rng) -> list[Array]:
        counts = rng.integers(64, size=self.workers * self.experts)
        return [counts, np.full(self.experts, 24 * self.workers)]

    def oploom(self, ol: Module, counts: Tensor, capacity: Tensor, out: Tensor = None) -> Results:
        return ol.limit_by_capacity(counts, capacity, self.workers, out=out)

    def numpy(self, np: Module, counts: Tensor, capacity: Tensor) -> Results:
        counts = counts.reshape(self.workers, -1)
        return np.minimum((capacity - counts.cumsum(0) + counts).clip(0), counts).reshape(-1)

    def torch(self, torch: Module, counts: Tensor, capacity: Tensor) -> Results:
        return self.numpy(torch, counts, capacity)

    def jax(self, jax: Module, counts: Tensor, capacity: Tensor) -> Results:
        return self.numpy(jax.numpy, counts, capacity)


@dataclass(frozen=True)
class PruneGate(Case):
    op = "prune_gate_by_capacity"
    ids: Ids

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.ids.make(rng), np.full(self.ids.high, self.ids.shape[0] // self.ids.high)]

    def oploom(self, ol: Module, ids: Tensor, capacity: Tensor, out: Tensor = None) -> Results:
        return ol.prune_gate_by_capacity(ids, capacity, out=out)

    def numpy(self, np: Module, ids: Tensor, capacity: Tensor) -> Results:
        counts = np.bincount(ids, minlength=self.ids.high)
        ends = counts.cumsum() - counts + capacity
        over = np.arange(len(ids)) >= ends.repeat(counts)
        result = ids.copy()
        result[_stable_order(ids, self.ids.high)[over]] = -1
        return result

    def torch(self, torch: Module, ids: Tensor, capacity: Tensor) -> Results:
        counts = torch.bincount(ids, minlength=self.ids.high)
        experts, order = torch.sort(ids, stable=True)
        over = torch.arange(len(ids)) >= (counts.cumsum(0) - counts + capacity)[experts]
        return ids.index_fill(0, order[over], -1)


FIXED = [
    *(
        kind(Ids((count,), experts))
        for kind in (NumberCount, AssignPos, PruneGate)
        for count, experts in ((8, 4), (32768, 64), (2**20, 256))
    ),
    LimitByCapacity(8, 64),
    LimitByCapacity(256, 1024),
]


def draw(rng: Rng) -> Iterator[Case]:
    ids = draw_ids(rng, (size_between(rng, 2e4, 2e6),), size_between(rng, 2, 4096))
    yield from (NumberCount(ids), AssignPos(ids), PruneGate(ids))
