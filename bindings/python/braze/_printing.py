"""The text form of arrays."""

from __future__ import annotations

import math
import operator

from ._core import _corners, array
from ._dtypes import name_of

__all__ = ["PrintOptions", "get_printoptions", "printoptions", "set_printoptions"]

_OPENING = "array("
_EDGE_ITEMS = 3


class PrintOptions:
    """How arrays are printed. `precision` is the number of decimal places, or -1 for six significant digits."""

    def __init__(self, precision: int = -1) -> None:
        self.precision = precision


_options = PrintOptions()


def get_printoptions() -> PrintOptions:
    """A copy of the current print options."""
    return PrintOptions(_options.precision)


def set_printoptions(precision: int = -1) -> None:
    """Print floats with `precision` decimal places, or with six significant digits if it is -1."""
    _options.precision = operator.index(precision)


class _PrintOptionsContext:
    def __init__(self, options: PrintOptions, /) -> None:
        self._inner = options

    def __enter__(self) -> _PrintOptionsContext:
        self._outer = get_printoptions()
        set_printoptions(self._inner.precision)
        return self

    def __exit__(self, *exception: object) -> None:
        set_printoptions(self._outer.precision)


def printoptions(precision: int = -1) -> _PrintOptionsContext:
    """A context manager that sets the print options inside a `with` block."""
    return _PrintOptionsContext(PrintOptions(precision))


def _text(item: object, indent: int, axes: int) -> str:
    match item:
        case list():
            separator = ", " if axes == 1 else ",\n" + " " * (indent + 1)
            return "[" + separator.join(_text(part, indent + 1, axes - 1) for part in item) + "]"
        case float():
            return format(item, "g" if _options.precision < 0 else f".{_options.precision}f")
        case complex():
            return f"{_text(item.real, 0, 0)}{'-' if item.imag < 0 else '+'}{_text(math.fabs(item.imag), 0, 0)}j"
        case _:
            return "..." if item is ... else str(item)


def array_text(a: array) -> str:
    """What repr gives. A long axis shows only its ends."""
    items = _text(_corners(a, _EDGE_ITEMS), len(_OPENING), a.ndim)
    return f"{_OPENING}{items}, dtype={name_of(a.dtype)})"
