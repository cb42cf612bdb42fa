"""Writing a file so that the old one survives any failure, by the same rules as the library's own saves."""

from __future__ import annotations

import contextlib
import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import IO


def _copy_permissions(descriptor: int, old: os.stat_result) -> None:
    """As far as this user and this file system allow. A group that cannot be kept gets the rights of everyone else."""
    for owner in (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
            break
    mode = old.st_mode & 0o777
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, mode if os.fstat(descriptor).st_gid == old.st_gid else mode & 0o707 | (mode & 7) << 3)


@contextlib.contextmanager
def _beside(target: str, old: os.stat_result | None) -> Iterator[IO[bytes]]:
    draft = os.path.join(os.path.dirname(target), f".braze-{os.getpid()}-{int.from_bytes(os.urandom(8))}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as output:
            if old:
                _copy_permissions(output.fileno(), old)
            yield output
            if old:  # Otherwise a power cut could keep the rename and lose the data.
                output.flush()
                os.fsync(output.fileno())
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise


def replacing(path: str | os.PathLike[str]) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A file that takes the place of `path` at the end of a `with` block. A device or a pipe is written directly."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        return open(path, "wb")
    if old and not os.access(path, os.W_OK, effective_ids=True):  # A rename would not ask.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    return _beside(os.path.realpath(path), old)
