"""Branches and loops that are part of the graph, for functions of trees."""

from __future__ import annotations

from . import _core
from ._core import _flatten, _rebuild, _skeleton, array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    R = TypeVar("R")

__all__ = ["cond", "scan", "while_loop"]


def _is_number(leaf: object) -> bool:
    return type(leaf) in (bool, int, float, complex)


def _as_array(op: str, place: str, leaf: Any) -> array:
    if isinstance(leaf, array):
        return leaf
    if not _is_number(leaf) and not hasattr(leaf, "__array__"):
        raise TypeError(f"[{op}] {place} must be an array or a number, got {type(leaf).__name__}")
    return array(leaf)


def _dtype_beside(number: complex, dtype: _core.Dtype) -> _core.Dtype:
    """The dtype that the number takes in arithmetic with an array."""
    return (_core.zeros((), dtype) + number).dtype


def _map_leaves(function: Callable[[str, Any], object], place: str, tree: Any) -> Any:
    """`function` is also told where each leaf is. None is a tree without leaves."""
    if isinstance(tree, dict):
        return {key: _map_leaves(function, f"{place}[{key!r}]", child) for key, child in dict.items(tree)}
    if isinstance(tree, list | tuple):
        children = [_map_leaves(function, f"{place}[{i}]", child) for i, child in enumerate(tree)]
        return children if isinstance(tree, list) else getattr(tree, "_make", tuple)(children)
    return None if tree is None else function(place, tree)


def _as_arrays(op: str, name: str, tree: object) -> Any:
    return _map_leaves(lambda place, leaf: _as_array(op, place, leaf), name, tree)


def _outline(tree: object) -> str:
    if isinstance(tree, dict):
        return f"a dict with keys {list(dict.keys(tree))}"
    if isinstance(tree, list | tuple):
        return f"a {type(tree).__name__} of {len(tree)}"
    return "None" if tree is None else "a single value"


class _Retrace(Exception):  # noqa: N818
    """A number was given the wrong dtype, and the right one is now known."""


class _Pattern:
    """Makes a second tree agree with a first: a loop's next state with its start, or one branch with the other.

    A number in either takes the dtype of what stands in its place in the other. The library compares the arrays.
    """

    def __init__(self, op: str, name: str, first: str, second: str) -> None:
        self._op, self._name, self._first, self._second = op, name, first, second
        self._skeleton: Any = None
        self._numbers: dict[str, complex] = {}  # Those of the first tree, by place.
        self._dtypes: dict[str, _core.Dtype] = {}
        self._retraces = 0

    def _first_leaf(self, place: str, leaf: Any) -> array:
        if _is_number(leaf):
            self._numbers[place] = leaf
            leaf = array(leaf, self._dtypes.get(place))
        result = _as_array(self._op, place, leaf)
        self._dtypes[place] = result.dtype
        return result

    def begin(self, tree: object) -> list[array]:
        """The arrays of the first tree."""
        arrays = _map_leaves(self._first_leaf, self._name, tree)
        self._skeleton = _skeleton(arrays)
        return _flatten(arrays)

    def _align(self, place: str, model: Any, tree: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(model, dict) and isinstance(tree, dict) and model.keys() == dict.keys(tree):
            for key, child in model.items():
                yield from self._align(f"{place}[{key!r}]", child, tree[key])
        elif isinstance(model, list | tuple) and isinstance(tree, list | tuple) and len(model) == len(tree):
            for i, child in enumerate(model):
                yield from self._align(f"{place}[{i}]", child, tree[i])
        elif _outline(model) != _outline(tree):
            raise ValueError(
                f"[{self._op}] {place} is {_outline(model)} in {self._first}, but {_outline(tree)} from {self._second}"
            )
        elif model is not None:
            yield place, tree

    def match(self, tree: object) -> list[array]:
        """The arrays of the second tree, in the order of the first."""
        arrays, better = [], {}
        for place, leaf in self._align(self._name, self._skeleton, tree):
            dtype = self._dtypes[place]
            given = array(leaf, _dtype_beside(leaf, dtype)) if _is_number(leaf) else _as_array(self._op, place, leaf)
            may_change = place in self._numbers and given.dtype != dtype
            if may_change and _dtype_beside(self._numbers[place], given.dtype) == given.dtype:
                better[place] = given.dtype
            arrays.append(given)
        # A dtype may pass from one number to the next, and a number may be an int, then a float, then complex.
        if better and self._retraces < 3 * len(self._numbers):
            self._dtypes |= better
            self._retraces += 1
            raise _Retrace
        return arrays

    def rebuild(self, arrays: list[array]) -> Any:
        return _rebuild(self._skeleton, arrays)


def _until_settled(trace: Callable[[], R]) -> R:
    while True:
        try:
            return trace()
        except _Retrace:
            pass


def cond(pred: array | bool, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: object) -> Any:
    """Return `true_fun(*operands)` if the scalar `pred` is nonzero, and otherwise `false_fun(*operands)`.

    Both functions are traced, but only one runs, so `pred` may depend on the inputs of `compile` or `vmap`. They must
    return trees with the same structure, dtypes and shapes. Operands that are not arrays are passed on unchanged. Not
    in MLX.
    """
    result = _Pattern("cond", "result", "true_fun", "false_fun")
    given = _skeleton(operands)
    predicate = _as_array("cond", "pred", pred)

    def on_true(arrays: list[array]) -> list[array]:
        return result.begin(true_fun(*_rebuild(given, arrays)))

    def on_false(arrays: list[array]) -> list[array]:
        return result.match(false_fun(*_rebuild(given, arrays)))

    return result.rebuild(_until_settled(lambda: _core._cond(predicate, on_true, on_false, _flatten(operands))))


def while_loop(cond_fun: Callable[[Any], array | bool], body_fun: Callable[[Any], Any], init: object) -> Any:
    """Starting from `init`, run `state = body_fun(state)` while `cond_fun(state)` is nonzero. Returns the last state.

    The state is a tree of arrays and numbers, and must keep its structure, dtypes and shapes. The functions are traced,
    and are not called at each step. `grad` and `vjp` do not work through it: use `scan` for that. Not in MLX.
    """
    state = _Pattern("while_loop", "state", "init", "body_fun")

    def test(arrays: list[array]) -> array:
        return _as_array("while_loop", "the result of cond_fun", cond_fun(state.rebuild(arrays)))

    def step(arrays: list[array]) -> list[array]:
        return state.match(body_fun(state.rebuild(arrays)))

    return state.rebuild(_until_settled(lambda: _core._while_loop(test, step, state.begin(init))))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: object,
    xs: object = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `state, y = f(state, x)` for each `x` along the first axis of `xs`.

    Returns the last state, and every `y` stacked. The state starts as `init`, and must keep its structure, dtypes and
    shapes. The state, `xs` and `y` may be trees, or None. `length` is needed only if `xs` has no arrays. With
    `reverse`, the steps run from the end of `xs`, and each `y` still has the index of its `x`. `f` is traced, and is
    not called at each step. Not in MLX.
    """
    state = _Pattern("scan", "state", "init", "f")
    xs = _as_arrays("scan", "xs", xs)
    arguments = outputs = None

    def step(arrays: list[array]) -> object:
        nonlocal outputs
        pair = f(*_rebuild(arguments, arrays))
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError(f"[scan] f must return a pair of the state and an output, got {_outline(pair)}")
        y = _as_arrays("scan", "y", pair[1])
        outputs = _skeleton(y)
        return state.match(pair[0]), y

    def trace() -> tuple[list[array], list[array]]:
        nonlocal arguments
        start = state.begin(init)
        arguments = _skeleton((state.rebuild(start), xs))
        return _core._scan(step, start, _flatten(xs), length, reverse)

    final, ys = _until_settled(trace)
    return state.rebuild(final), _rebuild(outputs, ys)
