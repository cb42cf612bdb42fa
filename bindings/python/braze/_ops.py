"""The ops that are short compositions of others, and the second names of some."""

from __future__ import annotations

from . import _core
from ._checks import require_arrays
from ._core import array
from ._core.linalg import norm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ._streams import StreamOrDevice
    from ._types import Ints, Operand

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_left_shift", "bitwise_right_shift",
    "broadcast_shapes", "concat", "convolve", "cumulative_prod", "cumulative_sum", "diff", "empty", "empty_like",
    "flip", "gather_qqmm", "matrix_norm", "permute_dims", "pow", "unique", "unstack", "vecdot",
]  # fmt: skip

acos, acosh, asin, asinh = _core.arccos, _core.arccosh, _core.arcsin, _core.arcsinh
atan, atan2, atanh = _core.arctan, _core.arctan2, _core.arctanh
bitwise_left_shift, bitwise_right_shift = _core.left_shift, _core.right_shift
cumulative_prod, cumulative_sum = _core.cumprod, _core.cumsum
empty, empty_like = _core.zeros, _core.zeros_like
concat, matrix_norm, permute_dims, pow = _core.concatenate, norm, _core.transpose, _core.power


def _axis(op: str, axis: Any, a: array) -> int:
    number: int = _core._integers(axis)[0]
    if not -a.ndim <= number < a.ndim:
        raise IndexError(f"[{op}] axis {number} is out of range for an array with {a.ndim} axes")
    return number % a.ndim


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    if not shapes:
        raise ValueError("[broadcast_shapes] needs at least one shape")
    return _core.broadcast_arrays(*(_core.broadcast_to(0, shape) for shape in shapes))[0].shape


def flip(a: array, /, axis: Ints | None = None, *, stream: StreamOrDevice = None) -> array:
    """Reverse the given axes, or all."""
    require_arrays("flip", a)
    axes = range(a.ndim) if axis is None else [_axis("flip", one, a) for one in _core._integers(axis)]
    return a[tuple(slice(None, None, -1 if i in axes else 1) for i in range(a.ndim))]


def unstack(x: array, /, *, axis: int = 0, stream: StreamOrDevice = None) -> tuple[array, ...]:
    """The entries of an axis, each as an array without that axis."""
    require_arrays("unstack", x)
    return tuple(_core.moveaxis(x, _axis("unstack", axis, x), 0, stream=stream))


def diff(a: array, /, n: int = 1, axis: int = -1, *, stream: StreamOrDevice = None) -> array:
    """The differences between neighbours along an axis, taken `n` times."""
    require_arrays("diff", a)
    axis, (n,) = _axis("diff", axis, a), _core._integers(n)
    if n < 0:
        raise ValueError(f"[diff] the order must not be negative, got {n}")
    for _ in range(min(n, a.shape[axis])):  # After that many nothing is left.
        a = _core.subtract(a[_along(axis, slice(1, None))], a[_along(axis, slice(-1))], stream=stream)
    return a


def vecdot(a: array, b: array, /, axis: int = -1, *, stream: StreamOrDevice = None) -> array:
    """The dot products of vectors along an axis, with those of `a` conjugated. The other axes broadcast."""
    require_arrays("vecdot", a, b)
    if not a.ndim or not b.ndim:
        raise ValueError(f"[vecdot] needs vectors, got shapes {a.shape} and {b.shape}")
    a, b = (_core.moveaxis(x, _axis("vecdot", axis, x), -1) for x in (a, b))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"[vecdot] the vectors must have one length, got {a.shape[-1]} and {b.shape[-1]}")
    return _core.sum(a.conj() * b, -1, stream=stream)


def convolve(a: array, v: array, /, mode: str = "full", *, stream: StreamOrDevice = None) -> array:
    """The convolution of two vectors.

    'full' keeps every overlap, 'valid' only the complete ones, and 'same' as many as the longer vector has elements.
    """
    require_arrays("convolve", a, v)
    if a.ndim != 1 or v.ndim != 1 or not a.size or not v.size:
        raise ValueError(f"[convolve] needs two vectors that are not empty, got shapes {a.shape} and {v.shape}")
    if a.size < v.size:
        a, v = v, a
    paddings = {"full": (v.size - 1, v.size - 1), "same": (v.size // 2, (v.size - 1) // 2), "valid": (0, 0)}
    if mode not in paddings:
        raise ValueError(f"[convolve] the mode must be one of {list(paddings)}, got {mode!r}")
    before, after = paddings[mode]
    signal, kernel = a[None, :, None], v[None, :, None]
    return _core.conv_general(signal, kernel, padding=([before], [after]), flip=True, stream=stream).flatten()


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


def _unique_to_size(a: array, size: int, fill_value: Operand | None) -> tuple[array, ...]:
    flat = a.flatten()
    order = _core.argsort(flat)
    ranked = flat[order]
    starts = _core.concatenate([_core.ones(1, _core.bool_), ranked[1:] != ranked[:-1]])[: flat.size]
    place = starts.astype(_core.int32).cumsum() - 1
    # Entry i covers the sorted positions from bounds[i] to bounds[i + 1].
    bounds = _core.searchsorted(place, _core.arange(size + 1)).astype(_core.int32)
    counts = bounds[1:] - bounds[:-1]
    inverse = _core.clip(place, None, max(size - 1, 0))[_core.argsort(order)].astype(_core.uint32).reshape(a.shape)
    if not flat.size:
        if size and fill_value is None:
            raise ValueError(f"[unique] needs a fill_value to make {size} entries from an empty array")
        flat, order = _core.zeros(1, a.dtype), _core.zeros(1, _core.uint32)
    index = order[_core.where(counts > 0, bounds[:-1], 0)]
    if fill_value is None:
        return flat[index], index, inverse, counts
    fill = array(fill_value, a.dtype)
    if fill.size != 1:
        raise ValueError(f"[unique] the fill_value must be one element, got shape {fill.shape}")
    return _core.where(counts > 0, flat[index], fill.reshape(())), index, inverse, counts


def unique(
    a: array,
    /,
    size: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    fill_value: Operand | None = None,
    *,
    stream: StreamOrDevice = None,
) -> Any:
    """The distinct elements in ascending order, or a tuple of those and of what else is asked for.

    That is each one's first position in the flattened array, each element's place among them, and each one's count.
    With a `size`, the largest are dropped, or entries of `fill_value` (by default the smallest) and count 0 are added,
    and every NaN is distinct. Without one, which MLX does not allow, `a` is evaluated and all NaNs count as one.
    """
    require_arrays("unique", a)
    if size is None:
        values, index, inverse, counts = _core._unique(a)
    elif (size := _core._integers(size)[0]) < 0:
        raise ValueError(f"[unique] the size must not be negative, got {size}")
    else:
        values, index, inverse, counts = _unique_to_size(a, size, fill_value)
    extras = [(return_index, index), (return_inverse, inverse), (return_counts, counts.astype(_core.int32))]
    wanted = [extra for is_wanted, extra in extras if is_wanted]
    return (values, *wanted) if wanted else values
