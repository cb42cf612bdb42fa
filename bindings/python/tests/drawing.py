"""Drawing the arguments of an op's call: mostly sound ones, and now and then a wrong one."""

import itertools
from dataclasses import dataclass

import numpy as np

from oracle import Value

DTYPES = {
    "f": ["float32", "float16", "bfloat16", "float64"],
    "i": ["int32", "int8", "int16", "int64"],
    "u": ["uint32", "uint8", "uint16", "uint64"],
    "b": ["bool"],
    "c": ["complex64"],
}
ANY, REAL, INEXACT = "fiubc", "fiub", "fc"


@dataclass
class Dtype:
    """A dtype as an argument, which each library looks up for itself."""

    name: str

    def __repr__(self):
        return "mx.bool_" if self.name == "bool" else f"mx.{self.name}"


class Call:
    """The arguments of one call."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs

    def __repr__(self):
        return f"Call{self.args, self.kwargs}"

    def map(self, change):
        """The same call, with `change` applied to each argument, or to each item of one that is a list."""

        def visit(item):
            return [visit(part) for part in item] if isinstance(item, list) else change(item)

        return Call(*map(visit, self.args), **{name: visit(item) for name, item in self.kwargs.items()})

    def arrays(self):
        found = []
        self.map(lambda item: isinstance(item, Value) and found.append(item))
        return found

    def source(self, op):
        """Text that makes the call, and the variables that it needs."""
        variables = {}

        def text(item):
            if isinstance(item, Value):
                variables[name := f"v{len(variables)}"] = item
                return name
            if isinstance(item, list):
                return f"[{', '.join(map(text, item))}]"
            return f"float('{item}')" if isinstance(item, float) and not np.isfinite(item) else repr(item)

        written = [*map(text, self.args), *(f"{name}={text(item)}" for name, item in self.kwargs.items())]
        return f"mx.{op}({', '.join(written)})", variables


CASES = {}


def case(names, build=None):
    """Says how to draw a call of each of these ops. Without `build` it is a decorator."""

    def add(build):
        CASES.update(dict.fromkeys(names.split(), build))
        return build

    return add(build) if build else add


def value(data, dtype):
    return Value(dtype, np.asarray(data).astype("float32" if dtype == "bfloat16" else dtype))


def shape(x):
    return x.data.shape


def rank(x):
    return x.data.ndim


class Draw:
    """`pick` chooses an item of a list. Hypothesis shrinks toward the first.

    With `smooth`, nothing is wrong or empty, and floats are float64 and all different, so that derivatives exist.
    """

    def __init__(self, pick, smooth=False):
        self._pick, self.smooth = pick, smooth
        self._streams = itertools.count()

    def one(self, *choices):
        return self._pick(choices)

    def number(self, low, high):
        return self._pick(range(low, high + 1))

    def flag(self):
        return self.one(False, True)

    def rarely(self):
        return not self.smooth and self.number(0, 11) == 7

    def maybe(self, **options):
        """Some of these keyword arguments, so that the defaults are tested too."""
        return {name: option for name, option in options.items() if self.flag()}

    def usually(self, sound, *wrong):
        return self.one(*wrong) if self.rarely() else sound

    def rng(self):
        return np.random.default_rng([self.number(0, 9999), next(self._streams)])

    def dtype(self, kinds=ANY):
        if self.smooth and "f" in kinds:
            return "float64"
        return self.one(*(name for kind in (ANY if self.rarely() else kinds) for name in DTYPES[kind]))

    def narrow_float(self):
        return "float32" if self.smooth else self.one("float32", "float16", "bfloat16")

    def dtype_argument(self, kinds=ANY):
        return Dtype(self.dtype(kinds))

    def side(self):
        return self.one(3, 2, 4) if self.smooth else self.usually(self.one(2, 1, 3, 4, 5), 0, 0, 19)

    def shape(self, least=0, most=3):
        if self.smooth:
            least = max(least, min(2, most))
        return tuple(self.side() for _ in range(self.usually(self.number(least, most), 0, 1, most + 1)))

    def array(self, shape=None, dtype=None, special=False, low=-4, high=4):
        """Floats are multiples of 1/8, which every dtype holds exactly. `special` may add NaN and infinities."""
        shape = self.shape() if shape is None else shape
        dtype = dtype if dtype and dtype not in ANY and dtype != INEXACT else self.dtype(dtype or ANY)
        rng = self.rng()
        if dtype == "bool":
            return value(rng.random(shape) < 0.5, dtype)
        if "int" in dtype:
            return value(rng.integers(max(low, 0) if dtype[0] == "u" else low, high + 1, shape), dtype)
        parts = rng.uniform(low, high, (2, *shape))
        parts = parts if self.smooth else np.round(parts * 8) / 8 + 0.0
        if dtype == "complex64":
            return value(parts[0] + 1j * parts[1], dtype)
        if special and not self.smooth and self.flag():
            parts = np.where(
                rng.random(parts.shape) < 0.25, rng.choice([np.nan, np.inf, -np.inf, 0], parts.shape), parts
            )
        return value(parts[0], dtype)

    def partner(self, x, shape=None, **options):
        """An array that mostly has the dtype of `x`, and broadcasts with it."""
        if shape is None:
            kept = x.data.shape[self.one(0, 0, self.number(0, rank(x))) :]
            shape = tuple(self.one(side, side, 1) for side in kept)
        return self.array(
            self.usually(shape, (*shape, 7), (7, *shape)), self.one(x.dtype, x.dtype, self.dtype()), **options
        )

    def scalar(self):
        return self.one(2, 0.5, 3, 1.5) if self.smooth else self.one(2, 0.5, True, -1, 0, -1.5, 3, 1 + 2j)

    def operands(self, kinds=ANY, **options):
        """Two arrays, or an array and a Python number, in either order."""
        x = self.array(dtype=kinds, **options)
        other = self.scalar() if self.number(0, 3) == 3 else self.partner(x, **options)
        return (other, x) if self.flag() else (x, other)

    def axis(self, x, added=0):
        count = rank(x) + added
        return self.usually(self.number(-count, count - 1) if count else 0, count, -count - 1)

    def axes(self, x):
        """Distinct axes in any order, some of them counted from the end."""
        chosen = [int(axis) - self.one(0, rank(x)) for axis in self.rng().permutation(rank(x))]
        chosen = tuple(chosen[: self.number(self.smooth, rank(x))])
        return self.usually(chosen, (*chosen, rank(x)), (*chosen, *chosen))

    def over(self, x):
        return self.one(None, self.axis(x), self.axes(x))

    def indices(self, shape, limit, negative=True):
        """Positions that are in range, since MLX does not check them."""
        dtype = self.one("int32", "uint32", "int64", "uint8", "int16")
        low = -limit if negative and dtype[0] == "i" else 0
        return value(self.rng().integers(low, max(limit, 1), shape if limit else (0,) * max(len(shape), 1)), dtype)

    def matrices(self, rows=None, columns=None, definite=False):
        """A batch of matrices that are far from singular, and whose eigenvalues and singular values lie apart."""
        rows = rows or self.one(3, 2, 4, 1)
        columns = columns or self.usually(rows, rows + 1)
        dtype = (
            "float64" if self.smooth else self.usually(self.one("float32", "float64", "complex64"), "int32", "float16")
        )
        data = (
            self.array((*self.shape(0, 1), rows, columns), "complex64" if dtype == "complex64" else "float64").data / 8
        )
        if definite and rows == columns:
            data = (data + data.conj().swapaxes(-1, -2)) / 2
        return value(data + np.eye(rows, columns) * 3 * np.arange(1, columns + 1), dtype)

    def key(self):
        return value(self.rng().integers(0, 2**32, self.usually((2,), (3,))), self.usually("uint32", "int32"))
