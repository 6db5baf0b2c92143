"""The cases, at the sizes that matter on a GPU."""

from dataclasses import dataclass

from comparison.case import Case, Module, Results, Tensor
from comparison.data import Array, Ids, Rng, Values
from comparison.families.embeddings import ITEMS, WORDS, Embedding
from comparison.families.indexing import ROWS, SQUARE, Put, Take
from comparison.families.moe import Gate
from comparison.families.routing import AssignPos, NumberCount
from comparison.families.sampling import Sample
from comparison.families.scans import Cumsum
from comparison.families.selection import Sort, TopK


@dataclass(frozen=True)
class SizedAssignPos(AssignPos):
    """With the result's length given, so that nothing waits for the GPU."""

    def oploom(self, ol: Module, ids: Tensor, cum_count: Tensor) -> Results:
        return ol.assign_pos(ids, cum_count, self.ids.shape[0])


@dataclass(frozen=True)
class Dispatch(Case):
    """The peers make the rows alone, without offsets, slots or counts."""

    op = "moe_dispatch"
    x: Values
    experts: Ids

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.x.make(rng), self.experts.make(rng)]

    def oploom(self, ol: Module, x: Tensor, experts: Tensor) -> Results:
        return ol.moe_dispatch(x, experts, self.experts.high)[0]

    def torch(self, torch: Module, x: Tensor, experts: Tensor) -> Results:
        order = experts.view(-1).to(torch.int16).argsort(stable=True)
        return x.index_select(0, order // experts.shape[1])

    def jax(self, jax: Module, x: Tensor, experts: Tensor) -> Results:
        return x[experts.ravel().astype("int16").argsort(stable=True) // experts.shape[1]]


@dataclass(frozen=True)
class Combine(Case):
    op = "moe_combine"
    rows: Values
    k: int

    def inputs(self, rng: Rng) -> list[Array]:
        slots = rng.permutation(self.rows.shape[0]).reshape(-1, self.k)
        return [self.rows.make(rng), slots, Values(slots.shape, self.rows.dtype).make(rng)]

    def oploom(self, ol: Module, rows: Tensor, slots: Tensor, weights: Tensor) -> Results:
        return ol.moe_combine(rows, slots, weights)

    def torch(self, torch: Module, rows: Tensor, slots: Tensor, weights: Tensor) -> Results:
        return torch.nn.functional.embedding_bag(
            slots, rows, mode="sum", per_sample_weights=weights
        )

    def torch_indexed(self, _: Module, rows: Tensor, slots: Tensor, weights: Tensor) -> Results:
        return (rows[slots] * weights[..., None]).sum(1)

    def jax(self, jax: Module, rows: Tensor, slots: Tensor, weights: Tensor) -> Results:
        return self.torch_indexed(jax, rows, slots, weights)


FEW_ROWS = TopK(Values((4, 65536)), 512)
TOP_K = [
    TopK(Values((1, 32768)), 50),
    FEW_ROWS,
    TopK(Values((128, 131072)), 50),
    TopK(Values((128, 262144), "bfloat16"), 50),
    TopK(Values((8192, 256)), 8),
    TopK(Values((1, 10_000_000)), 1000),
]

LONG_SCAN = Cumsum(Values((2**28,)))
SCANS = [
    Cumsum(Values((262144, 16))),
    Cumsum(Values((4096, 1024))),
    Cumsum(Values((4, 2**20))),
    Cumsum(Values((4096, 4096)), axis=0),
    Cumsum(Values((2**20, 2)), axis=0),
]

UNIFORM_SUMS = [
    Put(Values((100000,)), Ids((2**22,), 100000), 0, "add"),
    Put(*ROWS, 0, "add"),
    Embedding(WORDS[0], Ids((8192,), 50257), direction="backward"),
]
SKEWED_SUMS = [
    Put(Values((100000,)), Ids((2**22,), 100000, "zipf"), 0, "add"),
    Put(ROWS[0], Ids((400000, 1), 50000, "zipf"), 0, "add"),
    Embedding(*WORDS, direction="backward"),
    Embedding(*ITEMS, direction="backward"),
]

LARGE_ROWS = [
    Embedding(Values((50257, 2048), "bfloat16"), Ids((32768,), 50257)),
    Take(Values((65536, 1024)), Ids((32768, 1), 65536), 0),
    Dispatch(Values((4096, 4096), "bfloat16"), Ids((4096, 8), 256)),
    Combine(Values((32768, 4096), "bfloat16"), 8),
]
GATHERS = [*LARGE_ROWS, Embedding(*ITEMS), Take(*ROWS, 0), Take(*SQUARE, 1)]

FEW_IDS = SizedAssignPos(Ids((32768,), 256))
PLACINGS = [FEW_IDS, SizedAssignPos(Ids((2**20,), 256))]
GATES = [Gate(8192, 256, 8), Gate(8192, 256, 8, 8)]
SAMPLES = [Sample(Values((128, 131072)), top_k, 0.9) for top_k in (50, 0)]

CASES: list[Case] = [
    *TOP_K,
    *SCANS,
    LONG_SCAN,
    *UNIFORM_SUMS,
    *SKEWED_SUMS,
    *GATHERS,
    *PLACINGS,
    *GATES,
    *SAMPLES,
    Sort(Values((256, 4096))),
    NumberCount(Ids((2**20,), 256)),
]
