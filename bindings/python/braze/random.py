"""Random numbers.

A function that is given a `key` always draws the same numbers for that key. Without one, it uses and advances the
calling thread's global key, which `seed` sets.
"""

from ._core import array as _array
from ._core.random import *
from ._core.random import _global_key


class _RandomState:
    """The calling thread's global key, as a sequence of one array.

    `compile` tracks this key automatically. Listing it in `inputs` or `outputs` is allowed, and has no effect.
    """

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int, /) -> _array:
        if index not in (0, -1):
            raise IndexError(f"the random state holds one key, so it has no index {index}")
        return _global_key()


state = _RandomState()
