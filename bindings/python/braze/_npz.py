"""npz: a zip archive of npy files. It is imported on first need, since zipfile is slow to import."""

from __future__ import annotations

import os
import struct
import zlib
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo, is_zipfile

from . import _core
from ._channels import PIECE, is_path, read, write
from ._core import array


def _check_sizes(archive: ZipFile, size: int) -> None:
    """Keeps time and memory in proportion to the archive's size, whatever its directory claims."""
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
        loaded = read(_core._load_npy, file, member.file_size)
        while file.read(PIECE):  # Only its end compares the checksum.
            pass
    return loaded


def load(file: Any) -> dict[str, array]:
    if is_path("load", file, "read") and os.path.isfile(file):
        with open(file, "rb") as opened:
            return load(opened)
    try:
        if not is_zipfile(file):
            raise ValueError(f"[load] {getattr(file, 'name', file)!r} is not a zip archive")
        with ZipFile(file) as archive:
            file.seek(0, os.SEEK_END)
            _check_sizes(archive, file.tell())
            return {item.filename.removesuffix(".npy"): _load_member(archive, item) for item in archive.infolist()}
    except (BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, UnicodeError) as error:
        cause = str(error) or "it is truncated"
        raise RuntimeError(f"[load] cannot load {getattr(file, 'name', file)!r}: {cause}") from error


def _write_archive(file: Any, arrays: dict[str, array], compressed: bool) -> None:
    with ZipFile(file, "w", ZIP_DEFLATED if compressed else ZIP_STORED) as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write("save", _core._save_npy, member, value)


def save(file: Any, arrays: dict[str, array], compressed: bool) -> None:
    _core.eval(arrays)
    if not is_path("savez", file, "write"):
        return _write_archive(file, arrays, compressed)

    def fill(descriptor: int) -> None:
        with open(descriptor, "wb", closefd=False) as output:
            _write_archive(output, arrays, compressed)

    return _core._replace_file(os.fsencode(file).removesuffix(b".npz") + b".npz", fill)
