"""A row as a seed draws it, in each way that one library can compute it."""

from operator import attrgetter

import numpy as np

from breadth.checks import difference
from breadth.dialects import Names
from breadth.library import Library
from breadth.operands import Operand, lay_out, make_operands, normal
from breadth.row import Draw, Row
from libraries import Array, Function
from way import Way

BATCH_SECONDS = 0.002


def as_tuple(result: Array) -> tuple[Array, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def layer_function(row: Row, layer: Names) -> Function:
    """Takes the layer's inputs and then its weights, which it installs only if they have changed."""
    from mlx.utils import tree_unflatten

    names, call = row.weights.split(), row.call
    run = (lambda *inputs: call(layer, *inputs)) if call else layer
    installed = None

    def function(*arrays: Array) -> Array:
        nonlocal installed
        if arrays[-1] is not installed:
            installed = arrays[-1]
            layer.update(tree_unflatten(list(zip(names, arrays[-len(names) :], strict=True))))
        return run(*arrays[: -len(names)])

    return function if names else run


def through_view(function: Function, view: Function) -> Function:
    return lambda first, *rest: function(view(first), *rest)


class Case:
    def __init__(self, library: Library, row: Row, seed: int) -> None:
        self.library, self.row, self.draw = library, row, Draw(row, seed)
        library.allow_64_bits(self.draw.dtype.endswith("64"))
        operands, statics = make_operands(row, self.draw)
        shapes = ["x".join(map(str, operand.values.shape)) for operand in operands[:2] if operand.dtype != "key"]
        dtype = operands[0].dtype if operands[0].dtype not in ("index", "key") else self.draw.dtype
        operands[0], view = lay_out(operands[0], "dense" if row.before else self.draw.layout)
        self.description = " ".join([dtype, *([self.draw.layout] if view else []), *shapes, *map(str, statics)])
        arrays = [self.array(operand) for operand in operands]
        if row.before:
            arrays = list(row.before(library.names, *arrays, *statics))
        function = through_view(self.function(statics), view) if view else self.function(statics)
        if row.with_gradient:
            floats = [i for i, operand in enumerate(operands[: row.differentiable]) if "float" in operand.dtype]
            function = self.with_gradient(function, arrays, floats)
        library.force_all(arrays)
        ways = {name: make for name, make in library.ways.items() if row.compiles or name == "plain"}
        self.ways = {name: self.way(make(function), arrays) for name, make in (ways or library.ways).items()}

    def array(self, operand: Operand) -> Array:
        if operand.dtype == "key":
            return self.library.key(int(operand.values))
        if operand.dtype == "index":
            return self.library.labels(operand.values)
        return self.library.typed(operand.values, operand.dtype)

    def function(self, statics: list[Array]) -> Function:
        """Of the arrays alone."""
        row, names = self.row, self.library.names
        if row.layer and hasattr(names, "layers"):
            return layer_function(row, row.layer(names.layers, *statics))
        if written := row.function:
            return lambda *arrays: written(names, *arrays, *statics)
        op = attrgetter(row.public_name)(names)
        return lambda *arrays: op(*arrays, *statics)

    def with_gradient(self, function: Function, arrays: list[Array], varied: list[int]) -> Function:
        """Gives the first result and its vector-Jacobian products. Appends the cotangent to `arrays`."""
        vjp = self.library.vjp
        if not vjp:
            raise NotImplementedError("it has no gradients")
        result = as_tuple(self.library.outline(function, *arrays))[0]
        values = np.asarray(normal(np.random.default_rng(self.draw.values_seed + 1), tuple(result.shape)))
        arrays.append(self.library.typed(values, str(result.dtype).rpartition(".")[2]))

        def differentiated(*given: Array) -> Array:
            def of_varied(*values: Array) -> Array:
                inputs = list(given[:-1])
                for index, value in zip(varied, values, strict=True):
                    inputs[index] = value
                return as_tuple(function(*inputs))[0]

            return vjp(of_varied, [given[index] for index in varied], given[-1])

        return differentiated

    def way(self, function: Function, arrays: list[Array]) -> Way:
        """Makes the first call, which compiles."""
        result = function(*arrays)
        force = self.library.force if hasattr(result, "shape") else self.library.force_all
        force(result)
        return Way(function, [arrays], force)

    def time(self, name: str) -> float:
        """After a call that wakes the threads and fills the caches, which another library has just had."""
        way = self.ways[name]
        way.time_calls(way.input_sets)
        return way.time_batch(way.input_sets, BATCH_SECONDS)

    def results(self, name: str) -> list[Array]:
        way = self.ways[name]
        results = [self.library.to_numpy(x) for x in as_tuple(way.function(*way.input_sets[0]))]
        return list(as_tuple(self.row.canonical(np, *results))) if self.row.canonical else results

    def save(self, name: str, path: str) -> None:
        with open(path, "wb") as file:
            np.savez(file, *self.results(name))

    def difference(self, name: str, path: str) -> float:
        theirs = self.results(name)
        if self.row.from_c:
            ours, theirs = [np.fromfile(path, np.float32)], [theirs[0].ravel()]
        else:
            with np.load(path) as saved:
                ours = list(saved.values())
        return difference(self.row.check, ours, theirs, self.draw.dtype)
