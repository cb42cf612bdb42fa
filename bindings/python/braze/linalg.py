"""Linear algebra. Functions of matrices take the last two axes, and work on any batch of them."""

from __future__ import annotations

from . import _core
from ._core.linalg import *
from ._core.linalg import cross, slogdet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import array
    from ._streams import StreamOrDevice


def det(a: array, *, stream: StreamOrDevice = None) -> array:
    """The determinant of each square matrix."""
    sign, log_magnitude = slogdet(a, stream=stream)
    if not 0 < a.shape[-1] <= 3:
        return sign * _core.exp(log_magnitude)
    # The formulas for small matrices are exact on small integers, and have derivatives at singular matrices too.
    rows = _core.moveaxis(a.astype(sign.dtype), -2, 0)
    if len(rows) == 3:
        return (rows[0] * cross(rows[1], rows[2])).sum(-1)
    return rows[0, ..., 0] * rows[1, ..., 1] - rows[0, ..., 1] * rows[1, ..., 0] if len(rows) == 2 else rows[0, ..., 0]
