"""Pieces that the transforms share. A tree is lists, tuples and dicts nested in any way."""

from __future__ import annotations

import functools

from ._core import _flatten, _hole, _rebuild, _skeleton, array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    Wrapper = TypeVar("Wrapper")


def named_after(fun: object, wrapper: Wrapper) -> Wrapper:
    """Gives `wrapper` the name, docstring and signature of `fun`."""
    if not callable(fun):
        raise TypeError(f"expected a function to transform, got {type(fun).__name__}")
    functools.update_wrapper(wrapper, fun, updated=())  # type: ignore[arg-type]
    return wrapper


class Transformed:
    """What a transform returns. Like MLX's, and unlike a Python function, it does not bind as a method."""

    def __init__(self, fun: object, call: Callable[..., Any]) -> None:
        self._call = call
        self.__qualname__ = call.__qualname__
        named_after(fun, self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        """Like any function, it is copied by reference and pickled by name."""
        return self.__qualname__


def leaves(tree: object) -> Iterator[object]:
    if isinstance(tree, list | tuple | dict):
        for child in dict.values(tree) if isinstance(tree, dict) else tree:
            yield from leaves(child)
    else:
        yield tree


def only_arrays(op: str, tree: object) -> list[array]:
    """The tree's leaves, which must all be arrays."""
    if isinstance(tree, array):
        return [tree]
    for leaf in leaves(tree):
        if not isinstance(leaf, array):
            raise ValueError(f"[{op}] expected only arrays, got an object of type {type(leaf).__name__}")
    return _flatten(tree)


def spread(op: str, prefix: object, tree: object) -> Iterator[tuple[object, object]]:
    """Each leaf of `tree`, after the leaf of `prefix` that lies at it or above it."""
    if isinstance(tree, array) or not isinstance(prefix, list | tuple | dict):
        yield from ((prefix, leaf) for leaf in leaves(tree))
    elif isinstance(prefix, dict) and isinstance(tree, dict) and prefix.keys() == tree.keys():
        for key, child in dict.items(tree):
            yield from spread(op, prefix[key], child)
    elif isinstance(prefix, list | tuple) and isinstance(tree, list | tuple) and len(prefix) == len(tree):
        for part, child in zip(prefix, tree, strict=True):
            yield from spread(op, part, child)
    else:
        raise ValueError(f"[{op}] the axes {prefix!r} do not match the structure of a {type(tree).__name__}")


def _has_arrays(tree: object) -> bool:
    return any(leaf is _hole() or isinstance(leaf, array) for leaf in leaves(tree))


def in_order_of(model: object, tree: object) -> object:
    """A tree of the same arrays, in which each dict's items have the order that they have in `model`.

    Either tree may wrap a part in a list or tuple, or leave out one with no arrays. Where the two differ in another
    way, such as a dict with keys of its own, the order stays.
    """
    if isinstance(model, dict) and isinstance(tree, dict) and dict.keys(tree) <= dict.keys(model):
        return {key: in_order_of(part, tree[key]) for key, part in dict.items(model) if key in tree}
    if not isinstance(model, list | tuple) and not isinstance(tree, list | tuple):
        return tree
    parts, children = ([*filter(_has_arrays, t if isinstance(t, list | tuple) else [t])] for t in (model, tree))
    if len(parts) == len(children):
        return [*map(in_order_of, parts, children)]
    if len(parts) == 1 and parts[0] is not model:
        return in_order_of(parts[0], tree)
    return in_order_of(model, children[0]) if len(children) == 1 and children[0] is not tree else tree


class FlatCall:
    """One call of a function on trees, as a function of the arrays in them. It keeps none of those arrays alive."""

    def __init__(self, fun: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._fun = fun
        self._arguments = _skeleton((args, kwargs))
        self._result: object = None

    def __call__(self, arrays: list[array]) -> object:
        args, kwargs = self.arguments(arrays)
        result = self._fun(*args, **kwargs)
        self._result = _skeleton(result)
        return result

    def in_result_order(self, tree: object) -> object:
        return in_order_of(self._result, tree)

    def arguments(self, arrays: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = _rebuild(self._arguments, arrays)
        return args, kwargs

    def result(self, arrays: list[Any]) -> Any:
        """What the function returned, with these in place of its arrays."""
        return _rebuild(self._result, arrays)
