"""Collectives among the processes that `mpirun` starts. A lone process is a group of one, and needs no MPI."""

from __future__ import annotations

from ._core.distributed import *
from ._core.distributed import _init, _place, _split

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Group:
    """Processes that communicate. `init` gives the group of them all."""

    def __init__(self, handle: object, /) -> None:
        self._handle = handle
        self._rank, self._size = _place(self)

    def rank(self) -> int:
        """This process's number in the group."""
        return self._rank

    def size(self) -> int:
        """How many processes the group has."""
        return self._size

    def split(self, color: int, key: int = -1) -> Group:
        """The group of the processes that give the same color, ranked by their keys, or by default as they are here."""
        return Group(_split(self, color, key))


def init(
    strict: bool = False,
    backend: str = "any",
    *,
    all_gather_factory: Callable[[int, int], Callable[[bytes, int], bytes]] | None = None,
) -> Group:
    """The group of all processes. Without a launcher that is this process alone, or with `strict` an error.

    A process that was launched as one of several, and cannot join them, always gets an error.

    `all_gather_factory` belongs to MLX's back end "jaccl", which braze lacks.
    """
    if all_gather_factory is not None:
        raise ValueError(f"[init] the back end {backend!r} takes no all_gather_factory")
    return Group(_init(strict, backend))
