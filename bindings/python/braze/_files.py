"""Loading and saving arrays, by path or through a binary file object."""

from __future__ import annotations

import _thread
import os

from . import _core
from ._core import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import IO, Any
    from zipfile import ZipFile, ZipInfo

    from ._streams import StreamOrDevice

    File = str | os.PathLike[str] | IO[bytes]

__all__ = ["load", "save", "save_gguf", "save_safetensors", "savez", "savez_compressed"]


class _Channel:
    """Moves data for the library, on any thread. The file's own exception is kept, and raised on leaving a `with`."""

    def __init__(self, move: Callable[[memoryview, int], None]) -> None:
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

    def __enter__(self) -> _Channel:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._error:
            raise self._error from None


# The file gets copies in pieces of this size, since it might keep a view of the library's memory for too long.
_PIECE = 1 << 22


def _is_path(op: str, file: object, method: str) -> bool:
    if isinstance(file, str | os.PathLike):
        return True
    if not hasattr(file, method):
        raise ValueError(f"[{op}] expected a path or a binary file with {method}(), got {type(file).__name__}")
    return False


def _read(loader: Callable[..., Any], file: Any, size: int | None = None) -> Any:
    """A path is read when its arrays are needed. A file object is read at once, and left after what was read."""
    if _is_path("load", file, "read"):
        return loader(os.fsencode(file))
    start = end = file.tell()

    def fill(buffer: memoryview, offset: int) -> None:
        nonlocal end
        file.seek(start + offset)
        done = 0
        while done < len(buffer):
            piece = file.read(min(len(buffer) - done, _PIECE))
            if not piece:
                raise RuntimeError(f"[load] the file ends {len(buffer) - done} bytes early")
            buffer[done : done + len(piece)] = piece
            done += len(piece)
        end = max(end, start + offset + done)

    if size is None:
        file.seek(0, os.SEEK_END)
        size = max(file.tell() - start, 0)
    with _Channel(fill) as channel:
        loaded = loader(channel, size)
        _core.eval(loaded)
    file.seek(end)
    return loaded


def _write(op: str, saver: Callable[..., None], file: Any, *contents: object) -> None:
    if _is_path(op, file, "write"):
        _core.eval(contents)
        return saver(os.fsencode(file), *contents)

    def drain(buffer: memoryview, offset: int) -> None:
        done = 0
        while done < len(buffer):
            piece = bytes(buffer[done : done + _PIECE])
            done += file.write(piece) or len(piece)  # A raw file may take only a part.

    _core.eval(contents)
    with _Channel(drain) as channel:
        return saver(channel, *contents)


def _check_sizes(archive: ZipFile, size: int) -> None:
    """Keeps time and memory in proportion to the archive's size, whatever its directory claims."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile

    greatest_ratios = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
    if (total := sum(member.compress_size for member in archive.infolist())) > size:
        raise BadZipFile(f"its members take {total} bytes, but it has only {size}")
    for member in archive.infolist():
        ratio = greatest_ratios.get(member.compress_type)
        if ratio and member.file_size > ratio * member.compress_size:
            raise BadZipFile(f"{member.filename!r} cannot hold {member.file_size} bytes in {member.compress_size}")
        if not 0 <= member.header_offset < size:
            raise BadZipFile(f"{member.filename!r} starts outside it, at {member.header_offset}")
        if member.flag_bits & 1:
            raise BadZipFile(f"{member.filename!r} is encrypted")


def _load_member(archive: ZipFile, member: ZipInfo) -> Any:
    with archive.open(member) as file:
        loaded = _read(_core._load_npy, file, member.file_size)
        while file.read(_PIECE):  # Only its end compares the checksum.
            pass
    return loaded


def _load_npz(file: Any) -> dict[str, array]:
    import struct
    import zipfile
    import zlib

    if _is_path("load", file, "read") and os.path.isfile(file):
        with open(file, "rb") as opened:
            return _load_npz(opened)
    try:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"[load] {getattr(file, 'name', file)!r} is not a zip archive")
        with zipfile.ZipFile(file) as archive:
            file.seek(0, os.SEEK_END)
            _check_sizes(archive, file.tell())
            return {item.filename.removesuffix(".npy"): _load_member(archive, item) for item in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, UnicodeError) as error:
        cause = str(error) or "it is truncated"
        raise RuntimeError(f"[load] cannot load {getattr(file, 'name', file)!r}: {cause}") from error


def _format_of(file: Any) -> str:
    name = os.fspath(file) if _is_path("load", file, "read") else file.name
    if not isinstance(name, str) or "." not in name:
        raise ValueError(f"[load] needs a format, since {file!r} has no extension to tell it")
    return name.rpartition(".")[2]


def load(
    file: File, /, format: str | None = None, return_metadata: bool = False, *, stream: StreamOrDevice = None
) -> Any:
    """The array of an "npy" file, or a dict of the arrays of an "npz", "safetensors" or "gguf" file.

    The format is by default the file's extension. With `return_metadata`, the last two give a pair of dicts: the arrays
    and the metadata. GGUF needs a path.
    """
    format = _format_of(file) if format is None else format
    if format in ("npy", "npz"):
        if return_metadata:
            raise ValueError(f"[load] the format {format} has no metadata")
        return _read(_core._load_npy, file) if format == "npy" else _load_npz(file)
    if format == "safetensors":
        loaded = _read(_core._load_safetensors, file)
    elif format == "gguf":
        loaded = _core._load_gguf(_gguf_path("load", file))
    else:
        raise ValueError(f"[load] the format must be npy, npz, safetensors or gguf, got {format!r}")
    return loaded if return_metadata else loaded[0]


def save(file: File, arr: array) -> None:
    """Write an array in NumPy's format. A path gets the extension .npy if it lacks it."""
    _write("save", _core._save_npy, file, arr)


def _checked(op: str, entries: Any, kinds: type | tuple[type, ...], error: type[Exception]) -> dict[str, Any]:
    if not isinstance(entries, dict):
        raise TypeError(f"[{op}] expected a dict, got {type(entries).__name__}")
    for name, value in entries.items():
        if not isinstance(name, str) or not isinstance(value, kinds):
            raise error(f"[{op}] cannot save an object of type {type(value).__name__} under the name {name!r}")
    return dict(entries)


def _write_archive(file: Any, arrays: dict[str, array], compressed: bool) -> None:
    import zipfile

    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED) as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                save(member, value)


def _save_npz(file: Any, unnamed: tuple[array, ...], named: dict[str, array], compressed: bool) -> None:
    numbered = {f"arr_{i}": value for i, value in enumerate(unnamed)}
    if clashes := numbered.keys() & named.keys():
        raise ValueError(f"[savez] the names {sorted(clashes)} belong to arrays that were given without names")
    arrays = _checked("savez", numbered | named, array, RuntimeError)
    _core.eval(arrays)
    if not _is_path("savez", file, "write"):
        return _write_archive(file, arrays, compressed)

    from ._replacing import replacing

    with replacing(os.fspath(file).removesuffix(".npz") + ".npz") as output:
        return _write_archive(output, arrays, compressed)


def savez(file: File, *args: array, **kwargs: array) -> None:
    """Write arrays to an npz archive, under their keywords or else as arr_0, arr_1 and so on."""
    _save_npz(file, args, kwargs, compressed=False)


def savez_compressed(file: File, *args: array, **kwargs: array) -> None:
    """As savez, with compression."""
    _save_npz(file, args, kwargs, compressed=True)


def save_safetensors(file: File, arrays: Mapping[str, array], metadata: Mapping[str, str] | None = None) -> None:
    """Write named arrays and text in the safetensors format. A path gets that extension if it lacks it."""
    op = "save_safetensors"
    contents = _checked(op, arrays, array, RuntimeError), _checked(op, metadata or {}, str, ValueError)
    _write(op, _core._save_safetensors, file, *contents)


def _gguf_path(op: str, file: Any) -> bytes:
    if not isinstance(file, str | os.PathLike):
        raise ValueError(f"[{op}] GGUF needs a path, got {type(file).__name__}")
    return os.fsencode(file)


def save_gguf(
    file: File, arrays: Mapping[str, array], metadata: Mapping[str, array | str | list[str]] | None = None
) -> None:
    """Write named arrays as GGUF. Each item of metadata is a string, a list of them, a scalar array or a vector."""
    op = "save_gguf"
    notes = _checked(op, metadata or {}, (array, str, list, tuple), RuntimeError)
    contents = _checked(op, arrays, array, RuntimeError), notes
    _core.eval(contents)
    _core._save_gguf(_gguf_path(op, file), *contents)
