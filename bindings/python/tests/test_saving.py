"""Whatever happens to a save, the old file stays whole."""

import errno
import io
import os
import signal
import subprocess
import sys

import pytest

import braze as mx

SAVES = {
    "npy": "mx.save(path, x)",
    "npz": "mx.savez(path, x)",
    "compressed.npz": "mx.savez_compressed(path, x)",
    "safetensors": "mx.save_safetensors(path, {'x': x})",
    "gguf": "mx.save_gguf(path, {'x': x})",
    "mlxfn": "mx.export_function(path, lambda a: a + x, mx.array(0.0))",
}

SETUP = """
import ctypes, fcntl, os, resource, signal, sys
import braze as mx
path, x = sys.argv[1], mx.random.normal((10_000,))
"""

# The kernel kills the process as soon as it writes in the folder.
KILL = """
libc = ctypes.CDLL(None)
watch = libc.inotify_init()
libc.inotify_add_watch(watch, os.fsencode(os.path.dirname(path)), IN_MODIFY := 2)
for setting in (fcntl.F_SETFL, os.O_ASYNC), (fcntl.F_SETOWN, os.getpid()), (fcntl.F_SETSIG, signal.SIGKILL):
    fcntl.fcntl(watch, *setting)
"""

FILL = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"


def save_over_old(folder, format, trouble):
    path = folder / f"old.{format}"
    path.write_bytes(b"old")
    done = subprocess.run(
        [sys.executable, "-Bc", SETUP + trouble + SAVES[format], path], capture_output=True, check=False
    )
    assert path.read_bytes() == b"old"
    return done


@pytest.mark.parametrize("format", SAVES)
def test_a_killed_save(tmp_path, format):
    assert save_over_old(tmp_path, format, KILL).returncode == -signal.SIGKILL


@pytest.mark.parametrize("format", SAVES)
def test_a_save_that_runs_out_of_space(tmp_path, format):
    assert b"File too large" in save_over_old(tmp_path, format, FILL).stderr
    assert len(os.listdir(tmp_path)) == 1


def test_savez_follows_links_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.npz"
    target.touch()
    target.chmod(0o606)
    link.symlink_to(target)
    mx.savez(link, a=mx.array(1))
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o606
    assert mx.load(link)["a"].item() == 1
    if os.geteuid() != 0:
        target.chmod(0o444)
        with pytest.raises(PermissionError):
            mx.savez(link, a=mx.array(2))


def test_savez_writes_into_a_pipe(tmp_path):
    pipe = tmp_path / "pipe.npz"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        mx.savez(pipe, a=mx.array(1))
        assert reader.read().startswith(b"PK")
    assert pipe.is_fifo()


@pytest.mark.parametrize(("name", "code"), [("missing/a.npz", errno.ENOENT), ("folder.npz", errno.EISDIR)])
def test_savez_raises_the_error_of_the_system(tmp_path, name, code):
    (tmp_path / "folder.npz").mkdir()
    with pytest.raises(OSError) as raised:
        mx.savez(tmp_path / name, a=mx.array(1))
    assert (raised.value.errno, raised.value.filename) == (code, str(tmp_path / name))


def test_savez_writes_the_same_bytes_to_a_path_as_to_a_seekable_file(tmp_path):
    for target in (tmp_path / "a.npz", file := io.BytesIO()):
        mx.savez(target, a=mx.arange(5))
    assert (tmp_path / "a.npz").read_bytes() == file.getvalue()
