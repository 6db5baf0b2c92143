"""The supporting ops, beside PyTorch, whose times they aim to match."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from comparison.case import Case, Module, Results, Tensor
from comparison.data import FLOATS, Array, Rng, Values, draw_shape, pick


@dataclass(frozen=True)
class Binary(Case):
    op = "supporting"
    function: str
    x: Values
    y: Values

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.x.make(rng), replace(self.y, pattern="positive").make(rng)]

    def oploom(self, ol: Module, x: Tensor, y: Tensor, out: Tensor = None) -> Results:
        return getattr(ol, self.function)(x, y, out=out)

    def torch(self, torch: Module, x: Tensor, y: Tensor) -> Results:
        return getattr(torch, self.function)(x, y)


Formula = Callable[[Module, Tensor], Results]
# Ours, then PyTorch's where it is spelled differently.
FORMULAS: dict[str, tuple[Formula, ...]] = {
    "relu": (lambda lib, x: lib.relu(x),),
    "softmax": (lambda lib, x: lib.softmax(x, -1),),
    "softmax axis 0": (lambda lib, x: lib.softmax(x, 0),),
    "log_softmax": (lambda lib, x: lib.log_softmax(x, -1),),
    "sum": (lambda lib, x: lib.sum(x),),
    "sum axis 0": (lambda lib, x: lib.sum(x, 0),),
    "sum axis -1": (lambda lib, x: lib.sum(x, -1),),
    "mean": (lambda lib, x: lib.mean(x),),
    "mean axis -1": (lambda lib, x: lib.mean(x, -1),),
    "cast to bfloat16": (lambda ol, x: ol.cast(x, ol.bfloat16), lambda _, x: x.bfloat16()),
    "cast to int32": (lambda ol, x: ol.cast(x, ol.int32), lambda _, x: x.int()),
    "zeros_like": (lambda lib, x: lib.zeros_like(x),),
    "full": (lambda lib, x: lib.full(x.shape, 2.0),),
    "reshape": (lambda lib, x: lib.reshape(x, (-1,)),),
    "transpose": (lambda ol, x: ol.transpose(x), lambda _, x: x.t()),
    "slice": (lambda _, x: x[:, 1:],),
}
VIEWS = ("reshape", "transpose", "slice")


@dataclass(frozen=True)
class Unary(Case):
    op = "supporting"
    formula: str
    x: Values

    def inputs(self, rng: Rng) -> list[Array]:
        return [self.x.make(rng)]

    def bytes_read(self, inputs: list[Array], results: list[Array]) -> int:
        return 0 if self.formula in (*VIEWS, "zeros_like", "full") else inputs[0].nbytes

    def bytes_written(self, inputs: list[Array], results: list[Array]) -> int:
        return 0 if self.formula in VIEWS else results[0].nbytes

    def oploom(self, ol: Module, x: Tensor) -> Results:
        return FORMULAS[self.formula][0](ol, x)

    def torch(self, torch: Module, x: Tensor) -> Results:
        return FORMULAS[self.formula][-1](torch, x)


ARITHMETIC = ("add", "sub", "mul", "div")
TINY, MATRIX, ROW = Values((2, 4)), Values((1024, 1024)), Values((1024,))
FIXED = [
    *(Binary(function, x, x) for function in ARITHMETIC for x in (TINY, MATRIX)),
    Binary("add", MATRIX, ROW),
    Binary("add", MATRIX, Values((1024, 1))),
    Binary("matmul", MATRIX, ROW),
    Binary("matmul", Values((256, 256), "bfloat16"), Values((256, 256), "bfloat16")),
    Binary("matmul", Values((4096, 4096), "bfloat16"), Values((4096,), "bfloat16")),
    Binary("matmul", Values((8, 11)), Values((11, 11))),
    Binary("matmul", Values((512, 512)), Values((512, 512))),
    Binary("matmul", Values((32, 64, 64)), Values((32, 64, 64))),
    *(Unary(formula, x) for formula in FORMULAS for x in (TINY, MATRIX)),
    *(Binary(function, MATRIX, ROW, direction="backward") for function in ARITHMETIC),
    Binary("matmul", Values((512, 512)), Values((512, 512)), direction="backward"),
    *(
        Unary(formula, MATRIX, direction="backward")
        for formula in (
            "relu",
            "softmax",
            "log_softmax",
            "sum axis -1",
            "mean",
            "cast to bfloat16",
            *VIEWS,
        )
    ),
]


def draw(rng: Rng) -> Iterator[Case]:
    layout = pick(rng, ("contiguous",) * 4 + ("transposed", "stepped"))
    x = Values(draw_shape(rng), pick(rng, FLOATS), layout=layout)
    yield Binary(pick(rng, ARITHMETIC), x, Values(pick(rng, (x.shape, x.shape[-1:])), x.dtype))
    yield Unary(
        pick(rng, [f for f in FORMULAS if f.startswith(("relu", "s", "mean")) and f != "slice"]), x
    )
