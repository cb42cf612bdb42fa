"""Tracing a compiled function with state: undoing its writes to lists and dicts. src/capture.c does the rest."""

from __future__ import annotations

from ._core import _put_back, array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Snapshot:
    """What the lists and dicts of a tree hold now."""

    def __init__(self, tree: object) -> None:
        self.containers: dict[int, tuple[Any, dict[Any, Any]]] = {}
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
                container[len(children) :] = [None] * (len(children) - len(container))
            else:
                for key in container.keys() - children.keys():
                    del container[key]
                for key in children:
                    container.setdefault(key, None)
            for key, child in children.items():
                _put_back(container, key, child)

    def restore_arrays(self, but: Snapshot) -> None:
        """Puts back only arrays and trees, and only in containers that `but` lacks."""
        for identity in self.containers.keys() - but.containers.keys():
            container, children = self.containers[identity]
            for key in children.keys() & _children(container).keys():
                if isinstance(children[key], array | tuple | list | dict):
                    _put_back(container, key, children[key])


def _children(branch: Any) -> dict[Any, Any]:
    return dict(dict.items(branch) if isinstance(branch, dict) else enumerate(branch))


def run_traced(
    fun: Callable[..., object], values: tuple[object, ...], names: tuple[str, ...] | None, state: tuple[object, object]
) -> tuple[object, Callable[[], None]]:
    """Gives the result, and a function that puts the lists and dicts of the inputs and outputs back as they were.

    `values` are the arguments, of which the last have `names`.
    """
    names = names or ()
    count = len(values) - len(names)
    before = Snapshot(state)
    try:
        result = fun(*values[:count], **dict(zip(names, values[count:], strict=True)))
        before.restore_arrays(but=Snapshot(state[1]))
    except BaseException:
        before.restore()
        raise
    return result, before.restore
