"""Loading and saving arrays, by path or through a binary file object."""

from __future__ import annotations

import os

from . import _core
from ._channels import is_path, read, write
from ._core import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import IO, Any

    from ._streams import StreamOrDevice

    File = str | os.PathLike[str] | IO[bytes]

__all__ = ["load", "save", "save_gguf", "save_safetensors", "savez", "savez_compressed"]


def _format_of(file: Any) -> str:
    name = os.fspath(file) if is_path("load", file, "read") else file.name
    if not isinstance(name, str) or "." not in name:
        raise ValueError(f"[load] needs a format, since {file!r} has no extension to tell it")
    return name.rpartition(".")[2]


def _load_npz(file: Any) -> Any:
    if not is_path("load", file, "read"):
        file.seek(0)  # An archive is found from the end of the whole file, as NumPy and MLX find it.
    return read(_core._load_npz, file)


def load(
    file: File, /, format: str | None = None, return_metadata: bool = False, *, stream: StreamOrDevice = None
) -> Any:
    """Load an array from an "npy" file, or a dict of arrays from an "npz", "safetensors" or "gguf" file.

    `format` defaults to the file's extension. For safetensors and GGUF, `return_metadata` makes the result a pair of
    dicts: the arrays and the metadata. GGUF needs a path, and not a file object.
    """
    format = _format_of(file) if format is None else format
    if format in ("npy", "npz"):
        if return_metadata:
            raise ValueError(f"[load] the format {format} has no metadata")
        return read(_core._load_npy, file) if format == "npy" else _load_npz(file)
    if format == "safetensors":
        loaded = read(_core._load_safetensors, file)
    elif format == "gguf":
        loaded = _core._load_gguf(_gguf_path("load", file))
    else:
        raise ValueError(f"[load] the format must be npy, npz, safetensors or gguf, got {format!r}")
    return loaded if return_metadata else loaded[0]


def save(file: File, arr: array) -> None:
    """Write an array in NumPy's format. A path gets the extension .npy if it lacks it."""
    write("save", _core._save_npy, file, arr)


def _checked(op: str, entries: Any, kinds: type | tuple[type, ...], error: type[Exception]) -> dict[str, Any]:
    if not isinstance(entries, dict):
        raise TypeError(f"[{op}] expected a dict, got {type(entries).__name__}")
    for name, value in entries.items():
        if not isinstance(name, str) or not isinstance(value, kinds):
            raise error(f"[{op}] cannot save an object of type {type(value).__name__} under the name {name!r}")
    return dict(entries)


def _save_npz(file: Any, unnamed: tuple[array, ...], named: dict[str, array], compressed: bool) -> None:
    numbered = {f"arr_{i}": value for i, value in enumerate(unnamed)}
    if clashes := numbered.keys() & named.keys():
        raise ValueError(f"[savez] the names {sorted(clashes)} belong to arrays that were given without names")
    arrays = _checked("savez", numbered | named, array, RuntimeError)
    write("savez", _core._save_npz, file, arrays, compressed)
    if hasattr(file, "flush"):
        file.flush()


def savez(file: File, *args: array, **kwargs: array) -> None:
    """Write arrays to an npz archive. Each is named by its keyword, or else arr_0, arr_1 and so on."""
    _save_npz(file, args, kwargs, compressed=False)


def savez_compressed(file: File, *args: array, **kwargs: array) -> None:
    """Like `savez`, with compression."""
    _save_npz(file, args, kwargs, compressed=True)


def save_safetensors(file: File, arrays: Mapping[str, array], metadata: Mapping[str, str] | None = None) -> None:
    """Write named arrays and string metadata as safetensors. A path gets the extension .safetensors if it lacks it."""
    op = "save_safetensors"
    contents = _checked(op, arrays, array, RuntimeError), _checked(op, metadata or {}, str, ValueError)
    write(op, _core._save_safetensors, file, *contents)


def _gguf_path(op: str, file: Any) -> bytes:
    if not isinstance(file, str | os.PathLike):
        raise ValueError(f"[{op}] GGUF needs a path, got {type(file).__name__}")
    return os.fsencode(file)


def save_gguf(
    file: File, arrays: Mapping[str, array], metadata: Mapping[str, array | str | list[str]] | None = None
) -> None:
    """Write named arrays as GGUF. Each metadata value is a string, a list of strings, or an array of 0 or 1 axes."""
    op = "save_gguf"
    notes = _checked(op, metadata or {}, (array, str, list, tuple), RuntimeError)
    contents = _checked(op, arrays, array, RuntimeError), notes
    _core.eval(contents)
    _core._save_gguf(_gguf_path(op, file), *contents)
