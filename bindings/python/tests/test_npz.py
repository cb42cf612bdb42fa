"""npz archives, as other programs write and read them."""

import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import braze as mx

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def npy_of(x):
    np.save(file := io.BytesIO(), x)
    return file.getvalue()


def archive_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return bytearray(file.getvalue())


def lists_in(data):
    return {name: x.tolist() for name, x in mx.load(io.BytesIO(data), "npz").items()}


class Pipe(io.RawIOBase):
    """Cannot seek, and takes at most `most` bytes at a time."""

    def __init__(self, most=1 << 30):
        self.most, self.data = most, bytearray()

    def writable(self):
        return True

    def write(self, piece):
        self.data += piece[: self.most]
        return min(len(piece), self.most)


@pytest.mark.parametrize("save", [mx.savez, mx.savez_compressed])
def test_numpy_reads_what_went_through_short_writes(save):
    arrays = {"large": np.random.default_rng(0).random((700, 500), np.float32).T, "small": np.arange(3)}
    save(pipe := Pipe(4096), **{name: mx.array(x.T).T for name, x in arrays.items()})
    np.testing.assert_equal(dict(np.load(io.BytesIO(pipe.data))), arrays)


@pytest.mark.parametrize("count", [0, None])
@pytest.mark.parametrize("save", [mx.save, mx.savez])
def test_a_file_that_takes_nothing_is_an_error(save, count):
    pipe = Pipe()
    pipe.write = lambda piece: count
    with pytest.raises(BlockingIOError, match="took none"):
        save(pipe, mx.ones(3))


def test_an_archive_may_follow_other_data_and_be_appended(tmp_path):
    (path := tmp_path / "a.npz").write_bytes(archive_of({"a.npy": npy_of([0])}, zipfile.ZIP_STORED))
    with open(path, "ab") as file:
        mx.savez(file, a=mx.array([1]))
        assert np.load(path)["a"] == mx.load(path)["a"].item() == 1
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("a.npy", npy_of([2]))
    assert np.load(path)["a"] == mx.load(path)["a"].item() == 2


@pytest.mark.parametrize("method", METHODS)
def test_a_streamed_archive_loads_however_well_it_compresses(method):
    x = np.zeros(3_000_000, np.int8)
    x[-1] = 1
    with (
        zipfile.ZipFile(pipe := Pipe(), "w", method) as archive,
        archive.open("x.npy", "w", force_zip64=True) as member,
    ):
        np.save(member, x)
    np.testing.assert_array_equal(mx.load(io.BytesIO(pipe.data), "npz")["x"], x, strict=True)


@pytest.mark.parametrize("count", [0, 70_000])
def test_no_members_or_more_than_plain_zip_can_count(count):
    mx.savez(file := io.BytesIO(), *[mx.array(7)] * count)
    assert len(np.load(io.BytesIO(file.getvalue())).files) == count
    assert len(mx.load(io.BytesIO(b"prefix" + file.getvalue()), "npz")) == count


@pytest.mark.parametrize("name", ["", "重み 🙂\n", "a\1\x7f", "../a/", "a.npy", " %s "])
def test_names_come_back(name):
    mx.savez(file := io.BytesIO(), **{name: mx.array(1)})
    assert zipfile.ZipFile(file).namelist() == [f"{name}.npy"]
    assert lists_in(file.getvalue()) == {name: 1}


@pytest.mark.parametrize(
    ("name", "words"),
    [("a\0b", "zero byte"), ("é\1", "control"), ("a" * 70_000, "longer")],
    ids=["zero", "control", "long"],
)
def test_a_name_that_would_not_come_back_is_refused(tmp_path, name, words):
    with pytest.raises(RuntimeError, match=words):
        mx.savez(tmp_path / "a", **{name: mx.array(1)})
    assert not list(tmp_path.iterdir())


def test_the_names_of_other_archivers():
    one = npy_of(1)
    data = archive_of({"é\1.npy": one, "caf?.npy": one, "dir/": b"", "dir/a": one, "__MACOSX/dir/._a": b"junk"})
    assert lists_in(data.replace(b"caf?", "café".encode("cp437"))) == {"é\1": 1, "café": 1, "dir/a": 1}
    with pytest.raises(RuntimeError, match="zero byte"):
        lists_in(data.replace(b"caf?", b"caf\0"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("place", "layout", "value", "words"),
    [
        (8, "<H", 1, "encrypted"),
        (10, "<H", 77, "method not supported"),
        (16, "<I", 0, "CRC"),
        (20, "<I", 1 << 30, "takes 1073741824 bytes"),
        (20, "<I", 9, ""),
        (24, "<I", 200, "truncated"),
        (24, "<I", 1000, ""),
        (24, "<I", (1 << 32) - 2, "cannot hold 4294967294 bytes"),
        (42, "<I", 1 << 31, ""),
    ],
)
def test_a_damaged_entry_is_refused_by_name(tmp_path, method, place, layout, value, words):
    data = archive_of({"a.npy": npy_of(np.arange(99))}, method)
    struct.pack_into(layout, data, data.rindex(b"PK\1\2") + place, value)
    (path := tmp_path / "bad.npz").write_bytes(data)
    with open(path, "rb") as opened:
        for file in path, opened:
            with pytest.raises(RuntimeError, match=f"'a.npy' in '.*bad.npz': .*{words}"):
                mx.load(file)


LOAD_AND_MEASURE = """
import sys, braze as mx
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
try:
    print(mx.load(sys.argv[1])["a"].item())
except RuntimeError as error:
    print(error)
assert peak() - before < 30_000
"""


@pytest.mark.parametrize("admits_size", [True, False])
@pytest.mark.parametrize("method", METHODS[1:])
def test_a_member_expands_no_further_than_its_array_needs(tmp_path, method, admits_size):
    data = archive_of({"a.npy": npy_of(7) + bytes(60 << 20)}, method)
    if not admits_size:
        struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, len(npy_of(7)))
    (path := tmp_path / "a.npz").write_bytes(data)
    printed = subprocess.check_output([sys.executable, "-c", LOAD_AND_MEASURE, path], text=True)
    assert printed == "7\n" if admits_size and method == zipfile.ZIP_DEFLATED else "'a.npy' in" in printed
