"""Checks of arguments, for the ops that are written in Python."""

from ._core import array


def require_arrays(op: str, *given: object, optional: tuple[object, ...] = ()) -> None:
    for one in (*given, *(one for one in optional if one is not None)):
        if not isinstance(one, array):
            raise TypeError(f"[{op}] expected an array, got {type(one).__name__}")
