"""Random numbers, from explicit keys or from each thread's global one."""

from ._core import array as _array
from ._core.random import *
from ._core.random import _global_key


class _RandomState:
    """The calling thread's global key, as a sequence of one array.

    `compile` follows that key by itself, so naming this among its inputs or outputs is allowed and changes nothing.
    """

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int, /) -> _array:
        if index not in (0, -1):
            raise IndexError(f"the random state holds one key, so it has no index {index}")
        return _global_key()


state = _RandomState()
