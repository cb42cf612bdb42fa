"""What NumPy, safetensors, gguf and MLX write, braze reads, and the reverse."""

import gguf
import numpy as np
import pytest
import safetensors.numpy

import braze as mx
from oracle import Raised, Value, assert_same, describe, outcome

NUMPY_DTYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8"]
GGUF_DTYPES = ["i1", "i2", "i4", "i8", "f2", "f4", "f8"]
SHAPES = [(), (3,), (0,), (2, 0, 3), (2, 3, 4)]
TEXTS = ["café", "重み 🙂", 'a"b\\c', "line\r\nbreak", "%s", " "]
AFFINE_BITS = {"Q4_0": 4, "Q4_1": 4, "Q8_0": 8}
DECODED_TYPES = ["Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "TQ2_0", "MXFP4"]


def sample(dtype, shape):
    real, imaginary = np.random.default_rng(0).uniform(0, 100, (2, *shape))
    values = {"b": real > 50, "c": real + 1j * imaginary}.get(np.dtype(dtype).kind, real)
    return np.asarray(values).astype(dtype)


def samples(dtypes, shapes):
    return {f"é {dtype} {shape}": sample(dtype, shape) for dtype in dtypes for shape in shapes}


def to_braze(x):
    """Keeps float64, which mx.array would narrow."""
    return mx.array(x, mx.float64 if x.dtype == np.float64 else None)


def assert_equal(got, expected):
    np.testing.assert_array_equal(np.array(got), expected, strict=True)


def assert_all_equal(got, expected):
    assert got.keys() == expected.keys()
    for name in expected:
        assert_equal(got[name], expected[name])


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


# ---- NumPy ----


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_reads_numpy(tmp_path, version, byte_order, order):
    for name, x in samples(NUMPY_DTYPES, SHAPES).items():
        path = tmp_path / f"{name}.npy"
        with path.open("wb") as file:
            np.lib.format.write_array(file, x.astype(x.dtype.newbyteorder(byte_order), order=order), version)
        assert_equal(mx.load(path), x)


def test_numpy_reads(tmp_path):
    path = tmp_path / "a.npy"
    for x in samples(NUMPY_DTYPES, SHAPES).values():
        mx.save(path, to_braze(x))
        assert_equal(np.load(path), x)
        mx.save(path, to_braze(x).T)
        assert_equal(np.load(path), x.T)


# ---- safetensors ----


def test_reads_safetensors(tmp_path):
    path, tensors, metadata = tmp_path / "a.safetensors", samples(NUMPY_DTYPES, SHAPES), {text: text for text in TEXTS}
    safetensors.numpy.save_file(tensors, path, metadata)
    got, got_metadata = mx.load(path, return_metadata=True)
    assert_all_equal(got, tensors)
    assert got_metadata == metadata


@pytest.mark.parametrize("metadata", [None, {text: text for text in TEXTS}])
def test_safetensors_reads(tmp_path, metadata):
    path, tensors = tmp_path / "a.safetensors", samples(NUMPY_DTYPES, SHAPES)
    mx.save_safetensors(path, {name: to_braze(x) for name, x in tensors.items()}, metadata)
    assert_all_equal(safetensors.numpy.load_file(path), tensors)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == metadata


# ---- gguf ----


@pytest.mark.parametrize("alignment", [8, 32, 256])
def test_reads_gguf(tmp_path, alignment):
    path, tensors = tmp_path / "a.gguf", samples(GGUF_DTYPES, SHAPES)
    writer = gguf.GGUFWriter(path, "café")
    writer.add_custom_alignment(alignment)
    writer.add_array("texts", TEXTS)
    writer.add_array("numbers", [1, -2])
    writer.add_float64("third", 1 / 3)
    writer.add_bool("flag", True)
    for name, x in tensors.items():
        writer.add_tensor(name, x)
    finish(writer)
    got, metadata = mx.load(path, return_metadata=True)
    assert_all_equal(got, tensors)
    assert (metadata["general.architecture"], metadata["texts"]) == ("café", TEXTS)
    assert_equal(metadata["numbers"], np.int32([1, -2]))
    assert_equal(metadata["third"], np.float64(1 / 3))
    assert_equal(metadata["flag"], np.True_)


def test_gguf_reads(tmp_path):
    path, tensors = tmp_path / "a.gguf", samples(GGUF_DTYPES, SHAPES)
    metadata = {"text": "café", "texts": TEXTS, "number": mx.array(7), "numbers": mx.array([0.5, 2.0])}
    mx.save_gguf(path, {name: to_braze(x) for name, x in tensors.items()}, metadata)
    reader = gguf.GGUFReader(path)
    assert_all_equal({tensor.name: tensor.data for tensor in reader.tensors}, tensors)
    assert [reader.fields[key].contents() for key in metadata] == ["café", TEXTS, 7, [0.5, 2.0]]


def load_quantized(path, name, blocks):
    """What braze loads, and the values that the gguf package gives."""
    kind = gguf.GGMLQuantizationType[name]
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tensor("a.weight", blocks, raw_dtype=kind)
    finish(writer)
    return mx.load(path), gguf.dequantize(blocks, kind)


@pytest.mark.parametrize("name", DECODED_TYPES)
def test_decodes_any_block(tmp_path, name):
    _, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    rows = 1_200_000 // (2 * block_bytes)  # More than is read at a time.
    blocks = np.random.default_rng(0).integers(0, 256, (rows, 2 * block_bytes), np.uint8)
    with np.errstate(all="ignore"):
        got, values = load_quantized(tmp_path / "a.gguf", name, blocks)
        assert_all_equal(got, {"a.weight": values.astype(np.float16)})


@pytest.mark.parametrize(("name", "bits"), AFFINE_BITS.items())
def test_affine_blocks_keep_their_values(tmp_path, oracle, name, bits):
    x = (sample("f4", (8, 64)) - 50) * np.logspace(-7, 1, 8, dtype="f4")[:, None]  # Some scales are subnormal.
    got, values = load_quantized(tmp_path / "a.gguf", name, gguf.quantize(x, gguf.GGMLQuantizationType[name]))
    scales, biases = (got[part].astype(mx.float32) for part in ("a.scales", "a.biases"))
    assert_equal(mx.dequantize(got["a.weight"], scales, biases, group_size=32, bits=bits), values)
    oracle.check("sorted(mx.load(path).items())", rtol=0, atol=0, path=str(tmp_path / "a.gguf"))


def test_reads_bfloat16_from_gguf(tmp_path):
    x = np.float32([[1e30, -1e-30, 1.5]])
    got, values = load_quantized(tmp_path / "a.gguf", "BF16", gguf.quantize(x, gguf.GGMLQuantizationType.BF16))
    assert_same(describe(mx, got["a.weight"]), Value("bfloat16", values), rtol=0, atol=0)


# ---- MLX ----

MLX_DTYPES = ["bool", *(np.dtype(dtype).name for dtype in NUMPY_DTYPES if dtype not in ("?", "f8")), "bfloat16"]


@pytest.mark.parametrize(
    ("suffix", "save", "dtypes"),
    [
        ("npy", "mx.save(path, x)", MLX_DTYPES),
        ("npy", "mx.save(path, x.T)", MLX_DTYPES),
        ("safetensors", "mx.save_safetensors(path, {'é': x.T}, {'k': '重'})", MLX_DTYPES),
        ("gguf", "mx.save_gguf(path, {'é': x.T}, {'k': ['重']})", ["int8", "int16", "int32", "float16", "float32"]),
    ],
)
def test_mlx_and_braze_read_each_other(tmp_path, oracle, suffix, save, dtypes):
    ours, theirs = str(tmp_path / f"ours.{suffix}"), str(tmp_path / f"theirs.{suffix}")
    load = f"mx.load(path, return_metadata={suffix != 'npy'})"
    for dtype in dtypes:
        x = Value(dtype, sample("f4" if dtype == "bfloat16" else dtype, (2, 3)))
        assert outcome(mx, save, {"path": ours, "x": x}) is None
        assert oracle.run(save, path=theirs, x=x) is None
        got, expected = (oracle.check(load, rtol=0, atol=0, path=path) for path in (ours, theirs))
        assert not isinstance(expected, Raised)
        assert_same(got, expected, rtol=0, atol=0)
