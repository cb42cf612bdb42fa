"""Running the library's loaders and savers on a path or on a binary file object."""

from __future__ import annotations

import _thread
import io
import os

from . import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Channel:
    """Moves data for the library, on any thread. The file's own exception is kept, and raised on leaving a `with`."""

    def __init__(self, file: object, move: Callable[[memoryview, int], None]) -> None:
        name = getattr(file, "name", None)
        self.name = os.fsencode(name) if isinstance(name, str | bytes | os.PathLike) else None
        self._move = move
        self._lock = _thread.allocate_lock()
        self._error: BaseException | None = None

    def __call__(self, buffer: memoryview, offset: int) -> bool:
        try:
            with self._lock, buffer:
                self._move(buffer, offset)
        except BaseException as error:
            self._error = self._error or error
        return self._error is None

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._error:
            raise self._error from None


# The file gets copies in pieces of this size, since it might keep a view of the library's memory for too long.
PIECE = 1 << 22


def is_path(op: str, file: object, method: str) -> bool:
    if isinstance(file, str | os.PathLike):
        return True
    if not hasattr(file, method):
        raise ValueError(f"[{op}] expected a path or a binary file with {method}(), got {type(file).__name__}")
    return False


def read(loader: Callable[..., Any], file: Any) -> Any:
    """A path is read when its arrays are needed. A file object is read at once, and left after what was read."""
    if is_path("load", file, "read"):
        return loader(os.fsencode(file))
    start = end = file.tell()

    def fill(buffer: memoryview, offset: int) -> None:
        nonlocal end
        file.seek(start + offset)
        done = 0
        while done < len(buffer):
            piece = file.read(min(len(buffer) - done, PIECE))
            if not piece:
                raise RuntimeError(f"[load] the file ends {len(buffer) - done} bytes early")
            buffer[done : done + len(piece)] = piece
            done += len(piece)
        end = max(end, start + offset + done)

    file.seek(0, os.SEEK_END)
    size = max(file.tell() - start, 0)
    with Channel(file, fill) as channel:
        loaded = loader(channel, size)
        _core.eval(loaded)
    file.seek(end)
    return loaded


def _write_some(op: str, file: Any, piece: bytes) -> int:
    """A raw file may take only a part, and gives None for nothing. Other objects may give None for everything."""
    count = file.write(piece)
    if count is None and not isinstance(file, io.RawIOBase):
        return len(piece)
    if not count:
        raise BlockingIOError(f"[{op}] the file took none of {len(piece)} bytes")
    return int(count)


def write(op: str, saver: Callable[..., None], file: Any, *contents: object) -> None:
    _core.eval(contents)
    if is_path(op, file, "write"):
        return saver(os.fsencode(file), *contents)

    def drain(buffer: memoryview, offset: int) -> None:
        done, size = 0, PIECE
        while done < len(buffer):
            count = _write_some(op, file, bytes(buffer[done : done + size]))
            done, size = done + count, min(2 * count, PIECE)  # So that short writes do not copy the rest each time.

    with Channel(file, drain) as channel:
        return saver(channel, *contents)
