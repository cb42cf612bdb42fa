"""Derivatives, batching, checkpoints and compile, for functions of trees."""

from __future__ import annotations

from . import _core
from ._core import _flatten, _rebuild, _skeleton, array
from ._trees import FlatCall, Transformed, named_after, only_arrays, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, ParamSpec, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R")

__all__ = ["checkpoint", "compile", "grad", "jvp", "value_and_grad", "vjp", "vmap"]


class _Gradient:
    """Which arguments to differentiate by."""

    def __init__(self, op: str, argnums: int | Sequence[int] | None, argnames: str | Sequence[str]) -> None:
        self._op = op
        self._names = [argnames] if isinstance(argnames, str) else list(dict.fromkeys(argnames))
        if argnums is None:
            argnums = [] if self._names else [0]
        self._numbers = [argnums] if isinstance(argnums, int) else sorted(argnums)
        if not self._numbers and not self._names:
            raise ValueError(f"[{op}] needs an argument to differentiate by, got no argnums or argnames")
        if min(self._numbers, default=0) < 0 or len(set(self._numbers)) < len(self._numbers):
            raise ValueError(f"[{op}] argnums cannot be negative or repeated, got {argnums}")

    def _choose(self, args: Sequence[object], kwargs: dict[str, object]) -> list[object]:
        if self._numbers and self._numbers[-1] >= len(args):
            raise ValueError(f"[{self._op}] argnums has {self._numbers[-1]}, but there are {len(args)} arguments")
        for name in self._names:
            if name not in kwargs:
                raise ValueError(f"[{self._op}] argnames has {name!r}, but the keyword arguments are {list(kwargs)}")
        chosen: list[object] = []
        for tree in [args[i] for i in self._numbers] + [kwargs[name] for name in self._names]:
            is_repeat = any(tree is earlier for earlier in chosen)  # Each place needs tracers of its own.
            chosen.append(_rebuild(tree, _flatten(tree)) if is_repeat else tree)
        return chosen

    def _check(self, value: object) -> None:
        has_extras = self._op == "value_and_grad" and isinstance(value, tuple) and value
        loss = value[0] if has_extras else value  # type: ignore[index]
        if not isinstance(loss, array):
            raise ValueError(f"[{self._op}] the function must return a scalar array, got {type(loss).__name__}")

    def _arrange(self, gradients: list[object]) -> object:
        count = len(self._numbers)
        positional = tuple(gradients[:count]) if count > 1 else gradients[0] if count else None
        return (positional, dict(zip(self._names, gradients[count:], strict=True))) if self._names else positional

    def compute(self, fun: Callable[..., Any], args: list[object], kwargs: dict[str, object]) -> tuple[Any, Any]:
        chosen = self._choose(args, kwargs)
        primals = only_arrays(self._op, chosen)
        shape = _skeleton(chosen)
        has_containers = not all(isinstance(tree, array) for tree in chosen)
        returned = None

        def traced(tracers: list[array]) -> object:
            nonlocal returned
            if has_containers:
                _core._fill_with_proxies(chosen, tracers)
            trees = chosen if has_containers else tracers
            for number, tree in zip(self._numbers, trees, strict=False):
                args[number] = tree
            kwargs.update(zip(self._names, trees[len(self._numbers) :], strict=True))
            value = fun(*args, **kwargs)
            self._check(value)
            returned = _skeleton(value)
            return value

        def differentiate() -> tuple[list[array], list[array]]:
            return _core._value_and_grad(traced, primals)

        # The proxies last as long as the trace does, since a model may keep them.
        values, gradients = _core._with_proxies(differentiate) if has_containers else differentiate()
        return _rebuild(returned, values), self._arrange(_rebuild(shape, gradients))


def value_and_grad(
    fun: Callable[P, R], argnums: int | Sequence[int] | None = None, argnames: str | Sequence[str] = ()
) -> Callable[P, tuple[R, Any]]:
    """Like `grad`, but the returned function gives a pair: the result of `fun`, and the gradient.

    `fun` returns a scalar array, or a tuple that starts with one. Only that scalar is differentiated.
    """
    gradient = _Gradient("value_and_grad", argnums, argnames)
    return Transformed(fun, lambda *args, **kwargs: gradient.compute(fun, list(args), kwargs))


def grad(
    fun: Callable[P, Any], argnums: int | Sequence[int] | None = None, argnames: str | Sequence[str] = ()
) -> Callable[P, Any]:
    """Return a function that computes the gradient of `fun`, which must return a scalar array.

    `argnums` and `argnames` select the positional and keyword arguments to differentiate with respect to. The default
    is the first argument. Each may be a tree of arrays, and its gradient has the same structure.

    Several `argnums` give a tuple of gradients, in ascending order of position. With `argnames`, the result is a pair:
    the positional gradients (or None), and a dict of the keyword gradients.
    """
    gradient = _Gradient("grad", argnums, argnames)
    return Transformed(fun, lambda *args, **kwargs: gradient.compute(fun, list(args), kwargs)[1])


def _differentiate(
    op: str, transform: Callable[..., R], fun: Callable[..., Any], primals: Sequence[array], seeds: Sequence[array]
) -> R:
    def traced(tracers: list[array]) -> list[array]:
        _core._fill_with_proxies(list(primals), tracers)  # The function may put them in a model that threads share.
        return only_arrays(op, fun(*tracers))

    result: R = _core._with_proxies(lambda: transform(traced, primals, seeds))
    return result


def jvp(
    fun: Callable[..., Any], primals: Sequence[array], tangents: Sequence[array]
) -> tuple[list[array], list[array]]:
    """The Jacobian-vector product, or forward-mode derivative.

    `tangents` has one array for each primal. Returns the outputs of `fun(*primals)`, and a tangent for each output.
    """
    return _differentiate("jvp", _core._jvp, fun, primals, tangents)


def vjp(
    fun: Callable[..., Any], primals: Sequence[array], cotangents: Sequence[array]
) -> tuple[list[array], list[array]]:
    """The vector-Jacobian product, or reverse-mode derivative.

    `cotangents` has one array for each output. Returns the outputs of `fun(*primals)`, and a cotangent for each primal.
    """
    return _differentiate("vjp", _core._vjp, fun, primals, cotangents)


def _batch_axes(axes: object, tree: object, added: int) -> list[int]:
    """An axis for each array of the tree, or -1 for None. Each array will have `added` more axes."""
    if isinstance(axes, tuple) and len(axes) == 1 and not (isinstance(tree, tuple) and len(tree) == 1):
        axes = axes[0]
    found = []
    for axis, leaf in spread("vmap", axes, tree):
        if axis is None:
            found += [-1] * isinstance(leaf, array)
        elif not isinstance(axis, int):
            raise ValueError(f"[vmap] an axis is an int or None, got {axis!r}")
        elif not isinstance(leaf, array):
            raise ValueError(f"[vmap] can map only arrays, got an object of type {type(leaf).__name__}")
        elif not -(leaf.ndim + added) <= axis < leaf.ndim + added:
            raise IndexError(f"[vmap] axis {axis} is out of range for an array with {leaf.ndim + added} axes")
        else:
            found.append(axis % (leaf.ndim + added))
    return found


def vmap(fun: Callable[P, R], in_axes: object = 0, out_axes: object = 0) -> Callable[P, R]:
    """Return a vectorized function that applies `fun` to every item of a batch at once.

    `in_axes` gives the batch axis of each argument, or None for an argument that is not batched. `out_axes` gives the
    position of the batch axis in each result. Each is one axis for everything, or a tree of axes that matches the outer
    structure of the arguments or results.
    """

    def mapped(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise TypeError(f"[vmap] takes no keyword arguments, got {list(kwargs)}")
        inputs = _flatten(args)
        sources = _batch_axes(in_axes, args[0] if len(args) == 1 else args, 0)
        call = FlatCall(fun, args, {})
        placeholders, outputs = _core._vmap_trace(call, inputs, sources)
        targets = _batch_axes(out_axes, call.result(outputs), 1)
        return call.result(_core._vmap_replace(inputs, placeholders, outputs, sources, targets))

    return Transformed(fun, mapped)


def checkpoint(fun: Callable[P, R]) -> Callable[P, R]:
    """Return a function like `fun` whose gradient recomputes its intermediate values, to save memory."""

    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        call, inputs = FlatCall(fun, args, kwargs), _flatten((args, kwargs))

        # The function may put its arguments in a model that other threads use, as mlx.nn's checkpoint does.
        def run(arrays: list[array]) -> object:
            _core._make_aliases(arrays, inputs)
            return call(arrays)

        return call.result(_core._checkpoint(run, inputs))

    return Transformed(fun, checkpointed)


def compile(
    fun: Callable[P, R], inputs: object = None, outputs: object = None, shapeless: bool = False
) -> Callable[P, R]:
    """Return a function that traces `fun` once for each set of shapes, dtypes and constants, and replays the trace.

    Arguments are trees of arrays and constants (numbers, strings, dtypes and None). Arrays that `fun` captures are
    frozen at their values during the trace, unless they are in the lists and dicts of `inputs`, which each call reads
    again. Each call updates the arrays in the lists and dicts of `outputs`. The global random key needs neither.

    With `shapeless`, one trace serves all shapes of the same ranks, unless `fun` has read the length of an axis that
    changes.
    """
    compiled: Callable[P, R] = _core._compile(fun, inputs, outputs, shapeless)
    return named_after(fun, compiled)
