"""What the array API standard lets a program ask about the namespace."""

from __future__ import annotations

from . import _core
from ._dtypes import isdtype, name_of
from ._streams import Device, cpu, default_device, gpu
from ._system import is_available

__array_api_version__ = "2025.12"

_INTEGERS = [getattr(_core, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
_STANDARD_DTYPES = [_core.bool_, *_INTEGERS, _core.float32, _core.complex64, _core.float64]


class ArrayNamespaceInfo:
    """The capabilities, devices and dtypes of braze."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        return (Device(cpu), Device(gpu)) if is_available(gpu) else (Device(cpu),)

    def default_dtypes(self, *, device: object = None) -> dict[str, _core.Dtype]:
        return {
            "real floating": _core.float32,
            "complex floating": _core.complex64,
            "integral": _core.int32,
            "indexing": _core.int32,
        }

    def dtypes(self, *, device: object = None, kind: str | tuple[str, ...] | None = None) -> dict[str, _core.Dtype]:
        return {name_of(dtype): dtype for dtype in _STANDARD_DTYPES if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> ArrayNamespaceInfo:  # noqa: N807
    """The array API standard's inspection object, which reports braze's capabilities, devices and dtypes."""
    return ArrayNamespaceInfo()
