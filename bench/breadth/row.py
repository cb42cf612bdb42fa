"""What a row of the benchmark says, and the shape, dtype and layout that a seed draws for it.

A row lists its operands with commas between them. Each is an array or, after `=`, a static number.

    r c                 a matrix of normal values, with the extents that are called r and c
    positive ...        another kind of values (see operands.py), in the shape that is drawn for the row
    below:r 2*n 3       indices less than r
    =axis               an axis of `...`; also =shape, or any extent

Every row has `...`, its extents `along` the axis and `last`, its size n, and r and c whose product is about n.
`extents` adds others, or replaces these: "k=64-512" draws k from that range in a large row, and a few in a small one.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

Function = Callable[..., Any]

# A dtype is listed as often as it should be drawn.
SINGLE = ("float32",)
WIDE = ("float32", "float32", "float64")
FLOATS = (*WIDE, "float32", "float16", "bfloat16")
INTEGERS = ("int32", "int32", "int64", "int16", "uint8")
NUMBERS = (*FLOATS, "int32", "int64")
LAYOUTS = ("dense", "dense", "dense", "dense", "transposed", "stepped")

SMALL_SIZES, LARGE_SIZES = (16, 1 << 12), (1 << 16, 1 << 21)
SMALL_EXTENTS = (6, 16)
EVERY_OPERAND = 1000
FROM_C = "c/"


@dataclass(frozen=True)
class Row:
    name: str  # A public name, then perhaps a colon and a variant.
    operands: str
    function: Function | None = None  # Of a library's names and the operands. By default, the op that `name` names.
    extents: str = ""
    dtypes: tuple[str, ...] = FLOATS
    differentiable: int = EVERY_OPERAND  # How many of the first operands have a gradient, if they are floats.
    check: str = "close"  # See checks.py.
    canonical: Function | None = None  # Of NumPy and the results: removes what libraries may choose, such as signs.
    before: Function | None = None  # Of a library's names and the operands: converts the arrays, untimed.
    layer: Function | None = None  # Of mlx.nn and the static operands: what braze runs in place of `function`.
    call: Function | None = None  # Of the layer and its inputs, if it takes more than those.
    weights: str = ""  # The layer's names for the last arrays.
    compiles: bool = True
    with_gradient: bool = False

    @property
    def public_name(self) -> str:
        return self.name.removesuffix("/grad").partition(":")[0]

    @property
    def from_c(self) -> bool:
        return self.name.startswith(FROM_C)

    def matches(self, word: str) -> bool:
        return word.lower() in self.name.lower()

    def and_gradient(self) -> list["Row"]:
        """Gradients are not drawn in half precision, where ties are common and each library breaks them its own way."""
        dtypes = tuple(dtype for dtype in self.dtypes if dtype in WIDE)
        gradient = replace(self, name=f"{self.name}/grad", dtypes=dtypes, with_gradient=True)
        return [self, gradient] if self.differentiable and dtypes else [self]


def each(names: str, operands: str, around: Function | None = None, **settings: Any) -> list[Row]:
    """A row for each op that is named. `around` takes the op, and then what a row's function takes."""

    def function(name: str) -> Function | None:
        op = attrgetter(name.partition(":")[0])
        return (lambda m, *operands: around(op(m), m, *operands)) if around else None

    return [Row(name, operands, function(name), **settings) for name in names.split()]


class Draw:
    """Depends on the seed and the row's name alone, so a row can be run again by itself."""

    def __init__(self, row: Row, seed: int) -> None:
        self.random = random.Random(f"{seed} {row.name}")
        self.large = self.random.random() < 0.5
        self.dtype = self.random.choice(row.dtypes)
        self.layout = "dense" if row.from_c else self.random.choice(LAYOUTS)
        size = self.between(*(LARGE_SIZES if self.large else SMALL_SIZES))
        self.shape = self.factors(size, self.random.choice((1, 2, 2, 3, 4)))
        axis = self.random.randrange(len(self.shape))
        rows, columns = self.factors(size, 2)
        self.extents = {"n": size, "r": rows, "c": columns, "axis": axis}
        self.extents |= {"along": self.shape[axis], "last": self.shape[-1]}
        for name, _, limits in (entry.partition("=") for entry in row.extents.split()):
            low, high = map(int, limits.split("-"))
            if not self.large:
                low, high = min(low, SMALL_EXTENTS[0]), min(high, SMALL_EXTENTS[1])
            self.extents[name] = self.between(low, high)
        self.values_seed = self.random.getrandbits(31)

    def between(self, low: int, high: int) -> int:
        """Uniform in the logarithm. A third are rounded to a power of two, as people like to choose."""
        value = math.exp(self.random.uniform(math.log(low), math.log(high + 1)))
        if self.random.random() < 1 / 3:
            value = 2 ** round(math.log2(value))
        return max(low, min(high, int(value)))

    def factors(self, size: int, count: int) -> tuple[int, ...]:
        extents = []
        for later in range(count - 1, 0, -1):
            extents.append(self.between(2, max(2, size >> later)))
            size //= extents[-1]
        extents.append(max(2, size))
        self.random.shuffle(extents)
        return tuple(extents)

    def extent(self, product: str) -> int:
        return math.prod(int(factor) if factor.isdigit() else self.extents[factor] for factor in product.split("*"))

    def dimensions(self, words: list[str]) -> tuple[int, ...]:
        return tuple(extent for word in words for extent in (self.shape if word == "..." else [self.extent(word)]))

    def static(self, name: str) -> int | tuple[int, ...]:
        return self.shape if name == "shape" else self.extent(name)
