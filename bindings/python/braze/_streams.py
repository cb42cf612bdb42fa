"""Devices and streams. A stream says only which device computes: work is ordered by what depends on what."""

from __future__ import annotations

import enum
import itertools
import operator
import threading

from . import _core

__all__ = [
    "Device",
    "DeviceType",
    "Stream",
    "StreamContext",
    "ThreadLocalStream",
    "clear_streams",
    "cpu",
    "default_device",
    "default_stream",
    "gpu",
    "new_stream",
    "new_thread_local_stream",
    "new_thread_unsafe_stream",
    "set_default_device",
    "set_default_stream",
    "stream",
]


class DeviceType(enum.Enum):
    """A kind of device. Where a `Device` is expected, it means the first device of that kind."""

    cpu = 0
    gpu = 1

    def __repr__(self) -> str:
        return str(self)


cpu = DeviceType.cpu
gpu = DeviceType.gpu


class Device:
    """A device to compute on. If the machine has no GPU, a GPU device computes on the CPU."""

    def __init__(self, type: DeviceType, index: int = 0) -> None:
        if not isinstance(type, DeviceType):
            raise TypeError(f"expected a Device or a DeviceType, got {type!r}")
        self._type = type
        self._index = operator.index(index)

    @property
    def type(self) -> DeviceType:
        """The kind of device."""
        return self._type

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Device | DeviceType):
            return NotImplemented
        return vars(self) == vars(as_device(other))

    def __hash__(self) -> int:
        return hash(self._type)

    def __repr__(self) -> str:
        return f"Device({self._type.name}, {self._index})"


def as_device(device: Device | DeviceType) -> Device:
    return device if isinstance(device, Device) else Device(device)


class _Label:
    """A numbered thing on a device. Each has one object, so identity is equality."""

    _numbers: itertools.count[int]

    def __init__(self, device: Device | DeviceType) -> None:
        self._device = as_device(device)
        self._index = next(self._numbers)

    @property
    def device(self) -> Device:
        """The stream's device."""
        return self._device

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._device}, {self._index})"


class Stream(_Label):
    """A stream on a device. In braze it only selects the device, and any thread may use it."""

    _numbers = itertools.count()


class ThreadLocalStream(_Label):
    """A handle that refers to a different stream in each thread. `new_thread_local_stream` creates one."""

    _numbers = itertools.count()


StreamOrDevice = Stream | ThreadLocalStream | Device | DeviceType | None
STREAM_TYPES = (DeviceType, Stream, Device, ThreadLocalStream)


def type_number(s: object) -> int | None:
    """The number of the kind of device that an op's `stream` argument names, or None if it names none."""
    if isinstance(s, _Label):
        s = s.device
    if isinstance(s, Device):
        s = s.type
    return s.value if isinstance(s, DeviceType) else None


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.streams: dict[DeviceType | ThreadLocalStream, Stream] = {}

    def stream_for(self, key: DeviceType | ThreadLocalStream, device: Device) -> Stream:
        if key not in self.streams:
            self.streams[key] = Stream(device)
        return self.streams[key]


_this_thread = _ThreadState()
_default_device: Device | None = None


def default_device() -> Device:
    """The device of ops that are given no `stream`. Initially it is the GPU, if there is one."""
    return _default_device or Device(gpu if _core._has_gpu() else cpu)


def set_default_device(device: Device | DeviceType) -> None:
    """Choose the default device, for all threads."""
    global _default_device
    _default_device = as_device(device)
    _core._set_default_device(_default_device.type is gpu)


def default_stream(device: Device | DeviceType) -> Stream:
    """This thread's default stream on a device."""
    device = as_device(device)
    return _this_thread.stream_for(device.type, device)


def set_default_stream(stream: Stream) -> None:
    """Make a stream this thread's default on its device. The default device stays as it is."""
    if not isinstance(stream, Stream):
        raise TypeError(f"expected a Stream, got {stream!r}")
    _this_thread.streams[stream.device.type] = stream


def new_stream(device: Device | DeviceType) -> Stream:
    """A new stream on a device."""
    default_stream(device)  # The default has the lower number.
    return Stream(device)


def new_thread_unsafe_stream(device: Device | DeviceType) -> Stream:
    """The same as `new_stream`. In braze, any thread may use any stream."""
    return new_stream(device)


def new_thread_local_stream(device: Device | DeviceType) -> ThreadLocalStream:
    """A handle that refers to a different stream on this device in each thread."""
    return ThreadLocalStream(device)


def clear_streams() -> None:
    """Forget this thread's default and thread-local streams."""
    _this_thread.streams.clear()


class StreamContext:
    """Makes a stream and its device the defaults inside a `with` block."""

    def __init__(self, s: Stream | ThreadLocalStream | Device | DeviceType) -> None:
        if not isinstance(s, STREAM_TYPES):
            raise TypeError(f"expected a stream or a device, got {s!r}")
        self._target = s
        self._outer: list[tuple[Device, Stream]] = []

    def __enter__(self) -> None:
        target = self._target
        if isinstance(target, ThreadLocalStream):
            target = _this_thread.stream_for(target, target.device)
        elif not isinstance(target, Stream):
            target = default_stream(target)
        self._outer.append((default_device(), default_stream(target.device)))
        set_default_device(target.device)
        set_default_stream(target)

    def __exit__(self, exc_type: object = None, exc_value: object = None, traceback: object = None) -> None:
        device, previous = self._outer.pop()
        set_default_device(device)
        set_default_stream(previous)


def stream(s: Stream | ThreadLocalStream | Device | DeviceType) -> StreamContext:
    """A context manager that makes a stream and its device the defaults, as in `with mx.stream(mx.cpu):`."""
    return StreamContext(s)
