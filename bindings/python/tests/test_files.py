"""Files of arrays and of functions."""

import io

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
mx.export_function(path, mx.exp, x)
  mx.import_function(path)(any_name=x)
mx.export_function(path, lambda a: -a, a=x)
  mx.import_function(path)(x)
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


def test_a_keyword_is_never_guessed_to_be_one_of_two_like_arguments(tmp_path):
    five, two, row = mx.array(5.0), mx.array(2.0), mx.array([1.0, 2.0])
    mx.export_function(path := tmp_path / "f", lambda b, a: b - a, five, two)
    for args, kwargs in ((), {"b": five, "a": two}), ((two,), {"b": five}):
        with pytest.raises(ValueError, match="Pass by position"):
            mx.import_function(path)(*args, **kwargs)
    mx.export_function(path, lambda b, a, scale: (b - a) * scale, five, row, scale=two)
    assert mx.import_function(path)(scale=two, b=five, a=row)[0].tolist() == [8, 6]
    assert mx.import_function(path)(five, scale=two, a=row)[0].tolist() == [8, 6]


def test_the_keyword_of_one_signature_does_not_stand_for_a_position_in_another(tmp_path):
    with mx.exporter(path := tmp_path / "f", lambda a=0, b=0: a - b) as export:
        export(mx.array(1.0))
        export(b=mx.array([1.0]))
    with pytest.raises(ValueError, match="no signature"):
        mx.import_function(path)(b=mx.array(1.0))
