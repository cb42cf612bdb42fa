"""What hardware there is, and what memory arrays occupy."""

from __future__ import annotations

from ._core import _device_info, _flatten, _has_gpu, _memory_span
from ._streams import Device, DeviceType, as_device, cpu, default_device, gpu

__all__ = ["ArrayLike", "device_count", "device_info", "get_array_buffer_size", "is_available"]


class ArrayLike:
    """For type annotations: an object that converts to an array through its `__mlx_array__` method."""

    def __init__(self, wrapped: object, /) -> None:
        self._wrapped = wrapped

    def __mlx_array__(self) -> object:
        return self._wrapped.__mlx_array__()  # type: ignore[attr-defined]


def is_available(device: Device | DeviceType) -> bool:
    """Whether the device exists. Only the first GPU counts."""
    device = as_device(device)
    return device.type is cpu or (device == gpu and _has_gpu())


def device_count(device_type: DeviceType) -> int:
    """How many devices of a kind there are."""
    return int(is_available(device_type))


def device_info(d: Device | DeviceType | None = None) -> dict[str, str | int]:
    """Information about a device, or about the default device. The dict is empty if the device does not exist."""
    device = default_device() if d is None else as_device(d)
    return dict(sorted(_device_info(device.type is gpu).items())) if is_available(device) else {}


def get_array_buffer_size(*args: object) -> int:
    """The bytes of memory that the evaluated arrays in these trees span. Shared memory is counted once."""
    total = reached = 0
    for low, high in sorted(map(_memory_span, _flatten(args))):
        total += max(high - max(low, reached), 0)
        reached = max(reached, high)
    return total
