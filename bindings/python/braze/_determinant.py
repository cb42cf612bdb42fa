"""The determinant, whose derivative exists at singular matrices, where that of its logarithm does not."""

from __future__ import annotations

from . import _core
from ._core.linalg import cross, lu, slogdet, tri_inv
from ._custom import custom_function
from ._dtypes import finfo, result_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import array
    from ._streams import StreamOrDevice


def _cofactors(a: array) -> array:
    """det(a) inv(a).T, from the factors of `a`. A tiny number stands in for a zero pivot, and cancels."""
    order, lower, upper = lu(a.astype(result_type(a.dtype, _core.float32)))
    pivots = upper.diagonal(0, -2, -1)
    sizes = _core.where(pivots == 0, 1, _core.stop_gradient(pivots).abs())
    pivots = _core.where(pivots == 0, finfo(sizes.dtype).eps * sizes.min(-1, keepdims=True), pivots)
    # With the pivots taken out of U, no intermediate value is the determinant, which may overflow or vanish alone.
    unit = _core.triu(upper / pivots[..., None], 1) + _core.eye(a.shape[-1], dtype=upper.dtype)
    others = _core.cumprod(pivots, -1, inclusive=False) * _core.cumprod(pivots, -1, reverse=True, inclusive=False)
    adjugate = (tri_inv(unit, upper=True) * others[..., None, :]) @ tri_inv(lower)
    swaps = _core.triu(order[..., None] > order[..., None, :]).sum((-2, -1), keepdims=True)
    cofactors = _core.take_along_axis(adjugate.mT, order[..., None], -2)
    return _core.where(swaps % 2, -cofactors, cofactors).astype(a.dtype)


@custom_function
def _factored(a: array) -> array:
    sign, log_magnitude = slogdet(a)
    return sign * _core.exp(log_magnitude)


_factored.vjp(lambda a, cotangent, _: cotangent[..., None, None] * _cofactors(a).conj())
_factored.jvp(lambda a, tangent: (tangent * _cofactors(a)).sum((-2, -1)))
_factored.vmap(lambda a, axis: (_factored(_core.moveaxis(a, axis, 0)), 0))


def det(a: array, *, stream: StreamOrDevice = None) -> array:
    """The determinant of each square matrix."""
    sign, _ = slogdet(a, stream=stream)  # Checks the arguments. It is lazy, so it costs little.
    a = a.astype(sign.dtype)
    if not a.shape[-1]:
        return sign
    if a.shape[-1] > 3:
        result: array = _factored(a)
        return result
    # The formulas for small matrices are exact on small integers.
    rows = _core.moveaxis(a, -2, 0)
    if len(rows) == 3:
        return (rows[0] * cross(rows[1], rows[2])).sum(-1)
    return rows[0, ..., 0] * rows[1, ..., 1] - rows[0, ..., 1] * rows[1, ..., 0] if len(rows) == 2 else rows[0, ..., 0]
