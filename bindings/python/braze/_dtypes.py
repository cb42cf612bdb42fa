"""Categories of dtypes, their limits, and promotion."""

from __future__ import annotations

import enum
import functools

from . import _core
from ._core import Dtype, array

__all__ = [
    "DtypeCategory",
    "can_cast",
    "complexfloating",
    "finfo",
    "floating",
    "generic",
    "iinfo",
    "inexact",
    "integer",
    "isdtype",
    "issubdtype",
    "number",
    "result_type",
    "signedinteger",
    "unsignedinteger",
]


class DtypeCategory(enum.Enum):
    """A category of dtypes, for use with `issubdtype`."""

    complexfloating = 0
    floating = 1
    inexact = 2
    signedinteger = 3
    unsignedinteger = 4
    integer = 5
    number = 6
    generic = 7

    def __repr__(self) -> str:
        return str(self)


complexfloating, floating, inexact, signedinteger, unsignedinteger, integer, number, generic = DtypeCategory

# The bits of each float type's exponent and stored fraction.
_FLOAT_BITS = {_core.float16: (5, 10), _core.bfloat16: (8, 7), _core.float32: (8, 23), _core.float64: (11, 52)}

_MEMBERS: dict[DtypeCategory, set[Dtype]] = {
    complexfloating: {_core.complex64},
    floating: set(_FLOAT_BITS),
    signedinteger: {_core.int8, _core.int16, _core.int32, _core.int64},
    unsignedinteger: {_core.uint8, _core.uint16, _core.uint32, _core.uint64},
}
_MEMBERS[inexact] = _MEMBERS[floating] | _MEMBERS[complexfloating]
_MEMBERS[integer] = _MEMBERS[signedinteger] | _MEMBERS[unsignedinteger]
_MEMBERS[number] = _MEMBERS[integer] | _MEMBERS[inexact]
_MEMBERS[generic] = _MEMBERS[number] | {_core.bool_}

_KINDS: dict[str, Dtype | DtypeCategory] = {
    "bool": _core.bool_,
    "signed integer": signedinteger,
    "unsigned integer": unsignedinteger,
    "integral": integer,
    "real floating": floating,
    "complex floating": complexfloating,
    "numeric": number,
}


def name_of(dtype: Dtype) -> str:
    return str(dtype).rpartition(".")[2]


def _dtype_of(op: str, given: object, error: type[Exception] = ValueError) -> Dtype:
    if isinstance(given, array):
        return given.dtype
    if not isinstance(given, Dtype):
        raise error(f"[{op}] expected an array or a dtype, got {given!r}")
    return given


def issubdtype(arg1: Dtype | DtypeCategory, arg2: Dtype | DtypeCategory) -> bool:
    """Whether the dtype or category `arg1` equals `arg2`, or is contained in it."""
    for given in (arg1, arg2):
        if not isinstance(given, Dtype | DtypeCategory):
            raise ValueError(f"[issubdtype] expected a dtype or a category, got {given!r}")
    if isinstance(arg2, Dtype):
        return arg1 is arg2
    return arg1 in _MEMBERS[arg2] if isinstance(arg1, Dtype) else _MEMBERS[arg1] <= _MEMBERS[arg2]


def isdtype(dtype: Dtype, kind: Dtype | str | tuple[Dtype | str, ...]) -> bool:
    """Whether `dtype` matches `kind`.

    `kind` is a dtype, one of the array API's names such as "integral" or "real floating", or a tuple of those, of which
    any may match.
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, Dtype):
        return dtype is kind
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(f"[isdtype] a kind is a dtype or one of {list(_KINDS)}, got {kind!r}")
    return issubdtype(dtype, _KINDS[kind])


@functools.cache
def _promote(a: Dtype, b: Dtype) -> Dtype:
    return (array([], a) + array([], b)).dtype


def result_type(*arrays_and_dtypes: array | Dtype) -> Dtype:
    """The dtype of the result of arithmetic on these arrays or dtypes."""
    if not arrays_and_dtypes:
        raise ValueError("[result_type] needs at least one array or dtype")
    return functools.reduce(_promote, [_dtype_of("result_type", given) for given in arrays_and_dtypes])


def can_cast(from_: array | Dtype, to: Dtype) -> bool:
    """Whether type promotion can convert `from_` to the dtype `to`."""
    return _promote(_dtype_of("can_cast", from_), to) is to


class finfo:  # noqa: N801
    """The limits of a float dtype. For a complex dtype, the limits of its real and imaginary parts.

    The attributes are `dtype`, `bits`, `min` and `max` (the finite extremes), `smallest_normal`, and `eps` (the gap
    between 1 and the next larger value).
    """

    def __init__(self, dtype: Dtype | array, /) -> None:
        dtype = _dtype_of("finfo", dtype, TypeError)
        if not issubdtype(dtype, inexact):
            raise ValueError(f"[finfo] needs a float or complex type, got {name_of(dtype)}")
        self.dtype = _core.float32 if dtype is _core.complex64 else dtype
        exponent_bits, fraction_bits = _FLOAT_BITS[self.dtype]
        bias = (1 << exponent_bits - 1) - 1
        self.bits = 8 * self.dtype.size
        self.eps = 2.0**-fraction_bits
        self.max = (2 - self.eps) * 2.0**bias
        self.min = -self.max
        self.smallest_normal = 2.0 ** (1 - bias)

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, dtype={name_of(self.dtype)})"


class iinfo:  # noqa: N801
    """The limits of an integer dtype. The attributes are `dtype`, `bits`, `min` and `max`."""

    def __init__(self, dtype: Dtype | array, /) -> None:
        self.dtype = _dtype_of("iinfo", dtype, TypeError)
        if not issubdtype(self.dtype, integer):
            raise ValueError(f"[iinfo] needs an integer type, got {name_of(self.dtype)}")
        self.bits = 8 * self.dtype.size
        self.min = -(1 << self.bits - 1) if issubdtype(self.dtype, signedinteger) else 0
        self.max = self.min + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={name_of(self.dtype)})"
