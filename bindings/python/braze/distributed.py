"""Communication among the processes that `mpirun` starts. A single process is a group of one, and needs no MPI.

An op that is given no `group` uses the group of all processes.
"""

from __future__ import annotations

from ._core.distributed import *
from ._core.distributed import _init, _place, _split

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Group:
    """A group of processes that communicate. `init` returns the group of all processes."""

    def __init__(self, handle: object, /) -> None:
        self._handle = handle
        self._rank, self._size = _place(self)

    def rank(self) -> int:
        """This process's index in the group, from 0."""
        return self._rank

    def size(self) -> int:
        """How many processes the group has."""
        return self._size

    def split(self, color: int, key: int = -1) -> Group:
        """Split the group, and return the group of the processes that passed the same `color` as this one.

        They are ranked by `key`, or by default in their present order.
        """
        return Group(_split(self, color, key))


def init(
    strict: bool = False,
    backend: str = "any",
    *,
    all_gather_factory: Callable[[int, int], Callable[[bytes, int], bytes]] | None = None,
) -> Group:
    """Return the group of all processes.

    Without a launcher, the group is this process alone, and `strict` makes that an error. A process that was launched
    as one of several, and cannot join the others, always gets an error.

    `all_gather_factory` must be None. It belongs to MLX's back end "jaccl", which braze lacks.
    """
    if all_gather_factory is not None:
        raise ValueError(f"[init] the back end {backend!r} takes no all_gather_factory")
    return Group(_init(strict, backend))
