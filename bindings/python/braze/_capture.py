"""Tracing a compiled function: lending it placeholders for its captured state, and taking them back."""

from __future__ import annotations

from ._core import _flatten, _rebuild, _refill, array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Snapshot:
    """What the lists, dicts and arrays of a tree hold now."""

    def __init__(self, tree: object) -> None:
        self.containers: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._arrays = [(a, a.__copy__()) for a in _flatten(tree)]
        self._record(tree)

    def _record(self, tree: object) -> None:
        if not isinstance(tree, list | tuple | dict):
            return
        children = _children(tree)
        if not isinstance(tree, tuple):
            self.containers[id(tree)] = tree, children
        for child in children.values():
            self._record(child)

    def restore(self) -> None:
        for container, children in self.containers.values():
            if isinstance(container, list):
                container[:] = children.values()
                continue
            for key in container.keys() - children.keys():
                del container[key]
            for key, child in children.items():
                container[key] = child
        for a, value in self._arrays:
            array.__init__(a, value)

    def restore_arrays(self, but: Snapshot) -> None:
        """Puts back only arrays and tuples, and only in containers that `but` lacks."""
        for identity in self.containers.keys() - but.containers.keys():
            container, children = self.containers[identity]
            for key in children.keys() & _children(container).keys():
                if isinstance(children[key], array | tuple):
                    container[key] = children[key]


def _children(branch: Any) -> dict[Any, Any]:
    return dict(dict.items(branch) if isinstance(branch, dict) else enumerate(branch))


def run_traced(
    fun: Callable[..., object],
    values: tuple[object, ...],
    names: tuple[str, ...] | None,
    inputs: object,
    outputs: object,
    placeholders: list[array],
) -> tuple[object, list[array], Callable[[], None]]:
    """Gives the result, the arrays now in `outputs`, and a function that puts all the state back as it was.

    `values` are the arguments, of which the last have `names`. Their placeholders come before those of `inputs`.
    """
    names = names or ()
    arguments = _rebuild(values, placeholders)
    count = len(arguments) - len(names)
    args, kwargs = arguments[:count], dict(zip(names, arguments[count:], strict=True))
    read, written = Snapshot(inputs), Snapshot(outputs)

    def undo() -> None:
        read.restore()
        written.restore()

    try:
        _refill(inputs, placeholders[len(_flatten(values)) :])
        result = fun(*args, **kwargs)
        state = _flatten(outputs)
        read.restore_arrays(but=Snapshot(outputs))
    except BaseException:
        undo()
        raise
    return result, state, undo
