"""The second names of some ops, and the rule of broadcasting for bare shapes."""

from __future__ import annotations

from . import _core
from ._core import array
from ._core.linalg import norm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ._streams import StreamOrDevice

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_left_shift", "bitwise_right_shift",
    "broadcast_shapes", "concat", "cumulative_prod", "cumulative_sum", "empty", "empty_like", "gather_qqmm",
    "matrix_norm", "permute_dims", "pow",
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


def gather_qqmm(
    x: array,
    w: array,
    /,
    scales: array | None = None,
    lhs_indices: array | None = None,
    rhs_indices: array | None = None,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "nvfp4",
    global_scale_x: array | None = None,
    global_scale_w: array | None = None,
    *,
    sorted_indices: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """As qqmm, for the matrices that the indices choose, as in gather_mm."""
    if mode == "affine":
        raise ValueError("[gather_qqmm] needs one of the float modes, got 'affine'")
    layout = group_size, bits, mode

    def quantized(a: array, global_scale: array | None) -> list[array]:
        widens = global_scale is not None and a.dtype in (_core.float16, _core.bfloat16)  # As in qqmm.
        return _core.quantize(a.astype(_core.float32) if widens else a, *layout, global_scale=global_scale)

    if scales is None:
        w, scales = quantized(w, global_scale_w)
    codes, steps = quantized(_core.stop_gradient(x), global_scale_x)
    rounded = _core.dequantize(codes, steps, None, *layout, global_scale_x, x.dtype)
    rounded = rounded + (x - _core.stop_gradient(x))  # Derivatives pass straight through the rounding, as in qqmm.

    options: dict[str, Any] = {"global_scale": global_scale_w, "sorted_indices": sorted_indices, "stream": stream}
    return _core.gather_qmm(rounded, w, scales, None, lhs_indices, rhs_indices, True, *layout, **options)
