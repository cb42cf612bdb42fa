"""Files of arrays and of functions."""

import io
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import braze as mx
from cases import cases
from oracle import assert_same, describe, outcome

SETUP = """
import io, pathlib
x = mx.arange(6.0).reshape(2, 3)
arrays, notes = {"a": x, "b/é": x.T.astype(mx.float16), "c": mx.array([7], mx.int8)}, {"note": "text"}
buffer, path = io.BytesIO(), f"{folder}/{mx.__name__}"
in_order = lambda found: sorted(found.items())
"""

AS_IN_MLX = """
mx.save(path, x); found = mx.load(path + ".npy")
  found
mx.save(pathlib.Path(path + ".npy"), x.T)
  mx.load(pathlib.Path(path + ".npy"))
mx.save(buffer, x); buffer.seek(0)
  mx.load(buffer, "npy")
with open(path + ".npy", "wb") as file: mx.save(file, x)
  mx.load(open(path + ".npy", "rb"))
mx.savez(path, x, x.T, **arrays)
  in_order(mx.load(path + ".npz"))
mx.savez_compressed(buffer, **arrays); buffer.seek(0)
  in_order(mx.load(buffer, format="npz"))
mx.save_safetensors(path, arrays, notes); found, text = mx.load(path + ".safetensors", return_metadata=True)
  in_order(found), text
mx.save_safetensors(buffer, arrays); buffer.seek(0)
  in_order(mx.load(buffer, "safetensors"))
mx.save_gguf(path, arrays, notes | {"list": ["p", "q"], "number": mx.array(3), "vector": x[0]})
  [in_order(part) for part in mx.load(path + ".gguf", return_metadata=True)]
mx.load(path + ".npy")
mx.load(path + ".npz")
mx.load(path + ".safetensors")
mx.load(path + ".gguf")
mx.load(path + ".txt")
mx.load(buffer)
mx.load(3, "npy")
mx.load(io.BytesIO(b"x" * 99), "npy")
mx.load(io.BytesIO(b"x" * 99), "npz")
mx.load(io.BytesIO(b"x" * 99), "safetensors")
mx.load(buffer, "gguf")
mx.save(path, x)
  mx.load(path + ".npy", return_metadata=True)
mx.save(3, x)
mx.save(path, 3)
mx.save(path + "/missing/file", x)
mx.savez(path + "/missing/file", x)
mx.savez(path, x, arr_0=x)
mx.save_safetensors(path, arrays, {"note": 3})
mx.save_safetensors(path, {"a": 3})
mx.save_gguf(buffer, arrays)
mx.export_function(path, lambda a, b: a * b + x, x, b=x[0]); f = mx.import_function(path)
  f(x + 1, b=x[1]), f([x], {"b": x[0]}), mx.import_function(path, True)[1]
mx.export_function(path, lambda a: [a.sum(), -a], (x,), shapeless=True, metadata="é")
  f, text = mx.import_function(path, True)
  f(mx.ones((4, 1))), text
with mx.exporter(path, lambda a, b=x: a + b) as export: export(x); export(x[0], b=x[1])
  f = mx.import_function(path)
  f(x), f(x[1], b=x[1]), mx.grad(lambda a: f(a)[0].square().sum())(x)
mx.export_function(path, mx.exp, x)
  mx.import_function(path)(x[0])
mx.export_function(path, mx.exp, 1.0)
mx.export_function(path, lambda a: {"a": a}, x)
mx.export_function(path, lambda a: {}["missing"], x)
mx.export_function(path + "/missing/file", mx.exp, x)
export = mx.exporter(path, mx.exp); export(x)
  export(x)
export = mx.exporter(path, mx.exp); export.close()
  export(x)
mx.import_function(path)
text = io.StringIO(); mx.export_to_dot(text, x + 1, start=x); mx.export_to_dot(path, x + 1, start=x)
  [(dot[:7], '"start"' in dot) for dot in (text.getvalue(), open(path).read())]
mx.export_to_dot(3, x)
"""


@pytest.mark.parametrize("source", cases(AS_IN_MLX))
def test_as_in_mlx(oracle, tmp_path, source):
    oracle.check(SETUP + source, folder=str(tmp_path))


@pytest.mark.parametrize("format", ["npz", "safetensors", "gguf"])
def test_each_library_reads_the_files_of_the_other(oracle, tmp_path, format):
    save = "mx.savez(path, **arrays)" if format == "npz" else f"mx.save_{format}(path, arrays)"
    where = {"folder": str(tmp_path)}
    expected = oracle.check(f"{SETUP}{save}\nin_order(arrays)", **where)
    assert_same(oracle.run(f"{SETUP}in_order(mx.load(folder + '/braze.{format}'))", **where), expected)
    assert_same(outcome(mx, f"{SETUP}in_order(mx.load(folder + '/mlx.core.{format}'))", where), expected)


def test_arrays_follow_each_other_in_one_file():
    file, arrays = io.BytesIO(), [np.arange(3_000_000, dtype=np.int32), np.eye(2), np.zeros((0, 2), bool)]
    for x in arrays:
        np.save(file, x)
    file.seek(0)
    for x in arrays:
        np.testing.assert_array_equal(describe(mx, mx.load(file, "npy")).data, x, strict=True)
    assert file.read() == b""


def test_the_exception_of_a_file_comes_out():
    class Broken(io.BytesIO):
        def read(self, size=-1):
            raise ConnectionError

        write = read

    with pytest.raises(ConnectionError):
        mx.save(Broken(), mx.ones(3))
    with pytest.raises(ConnectionError):
        mx.load(Broken(b"x" * 99), "safetensors")


def test_a_short_file_is_an_error():
    file = io.BytesIO()
    mx.save(file, mx.ones(100))
    with pytest.raises(RuntimeError):
        mx.load(io.BytesIO(file.getvalue()[:-1]), "npy")


def archive_of(contents, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("a.npy", contents)
    return bytearray(file.getvalue())


def npy_of(x):
    file = io.BytesIO()
    mx.save(file, x)
    return file.getvalue()


@pytest.mark.parametrize(
    ("place", "layout", "value", "words"),
    [
        (8, "<H", 1, "'a.npy' is encrypted"),
        (10, "<H", 77, "compression method"),
        (16, "<I", 0, "CRC-32"),
        (20, "<I", 1 << 30, "members take 1073741824 bytes"),
        (20, "<I", 9, "CRC-32|early"),
        (24, "<I", 1 << 31, "cannot hold 2147483648 bytes"),
        (42, "<I", 1 << 31, "starts outside"),
    ],
)
def test_a_damaged_directory_of_an_archive_is_refused(tmp_path, place, layout, value, words):
    data = archive_of(npy_of(mx.arange(99)))
    struct.pack_into(layout, data, data.rindex(b"PK\1\2") + place, value)
    (tmp_path / "bad.npz").write_bytes(data)
    with pytest.raises(RuntimeError, match=words):
        mx.load(tmp_path / "bad.npz")


def test_a_member_of_an_archive_is_never_held_whole():
    data = archive_of(npy_of(mx.array(7)) + bytes(40 << 20))
    tracemalloc.start()
    loaded = mx.load(io.BytesIO(data), "npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loaded["a"].item() == 7
    assert peak < 20 << 20


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_archive_may_be_compressed_in_other_ways(method):
    assert mx.load(io.BytesIO(archive_of(npy_of(mx.arange(3)), method)), "npz")["a"].tolist() == [0, 1, 2]


def test_a_failed_savez_keeps_the_old_file(tmp_path):
    mx.savez(tmp_path / "old", a=mx.array(1))
    with pytest.raises(IndexError):
        mx.savez(tmp_path / "old", a=mx.take(mx.ones(2), mx.array(5)))
    assert [path.name for path in tmp_path.iterdir()] == ["old.npz"]
    assert np.load(tmp_path / "old.npz")["a"] == 1


@pytest.mark.parametrize("name", ["a] out of memory", "it is out of range for a"])
def test_a_name_does_not_choose_the_exception(tmp_path, name):
    with pytest.raises(RuntimeError, match=name):
        mx.load(tmp_path / f"{name}.safetensors")
