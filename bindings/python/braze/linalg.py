"""Linear algebra. Functions of matrices take the last two axes, and work on any batch of them."""

from __future__ import annotations

from . import _core
from ._core.linalg import *
from ._core.linalg import slogdet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import array
    from ._streams import StreamOrDevice


def det(a: array, *, stream: StreamOrDevice = None) -> array:
    """The determinant of each square matrix."""
    sign, log_magnitude = slogdet(a, stream=stream)
    return sign * _core.exp(log_magnitude)
