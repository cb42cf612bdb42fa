"""The second names of some ops, and the rule of broadcasting for bare shapes."""

from __future__ import annotations

from . import _core
from ._core.linalg import norm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_left_shift", "bitwise_right_shift",
    "broadcast_shapes", "concat", "cumulative_prod", "cumulative_sum", "empty", "empty_like", "matrix_norm",
    "permute_dims", "pow",
]  # fmt: skip

acos, acosh, asin, asinh = _core.arccos, _core.arccosh, _core.arcsin, _core.arcsinh
atan, atan2, atanh = _core.arctan, _core.arctan2, _core.arctanh
bitwise_left_shift, bitwise_right_shift = _core.left_shift, _core.right_shift
cumulative_prod, cumulative_sum = _core.cumprod, _core.cumsum
empty, empty_like = _core.zeros, _core.zeros_like
concat, matrix_norm, permute_dims, pow = _core.concatenate, norm, _core.transpose, _core.power


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    if not shapes:
        raise ValueError("[broadcast_shapes] needs at least one shape")
    return _core.broadcast_arrays(*(_core.broadcast_to(0, shape) for shape in shapes))[0].shape
