"""Names and metadata come back whole, and a safetensors header that its own library reads is read."""

import struct

import numpy as np
import pytest

import braze as mx

TEXTS = ["", "\0", "a\0b", "a\0c", 'é\1\x7f"\\/\u2028🙂']
TENSOR = '{"dtype":"U8","shape":[2],"data_offsets":[0,2]}'


def test_safetensors_keeps_zero_bytes(tmp_path):
    safetensors = pytest.importorskip("safetensors")
    path, notes = tmp_path / "a.safetensors", {text: text for text in TEXTS}
    mx.save_safetensors(path, {text: mx.array(i) for i, text in enumerate(TEXTS)}, notes)
    arrays, found = mx.load(path, return_metadata=True)
    with safetensors.safe_open(path, "np") as file:
        assert found == file.metadata() == notes
        assert [arrays[text].item() for text in TEXTS] == [file.get_tensor(text) for text in TEXTS] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "header",
    [
        '{"__metadata__":null,"a":T}',
        '{"a":T,"__metadata__":{}}',
        '{"__metadata__":{"k":"first","j":"","k":"last"},"a":T}',
        r'{"\u005f_metadata__":{"\ud83d\uDE42\/":"\\ud800\uffff\b\f"},"a":T}',
        ' \n{ "a" : T }\t\r\n    ',
        '{"a":{"dtype":"I8","shape":[4],"data_offsets":[5,9]},"a":T}',
        '{"a":["U8",[2],[0,2]]}',
        '{"a":{"dtype":{"U8":null},"shape":[2],"data_offsets":[0,2]}}',
        '{"a":{"x":1e99,"x":123456789012345678901234567890,"y":' + "[" * 120 + "]" * 120 + "," + TENSOR[1:] + "}",
    ],
    ids=lambda header: header[:40],
)
def test_a_header_reads_as_in_the_safetensors_library(tmp_path, header):
    safetensors = pytest.importorskip("safetensors")
    text = header.replace("T", TENSOR).encode()
    (path := tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + b"\1\2")
    arrays, notes = mx.load(path, return_metadata=True)
    with safetensors.safe_open(path, "np") as file:
        assert notes == (file.metadata() or {})
        assert list(arrays) == file.keys()
        np.testing.assert_array_equal(arrays["a"], file.get_tensor("a"), strict=True)


def test_gguf_values_keep_zeros_and_parts_of_characters(tmp_path):
    gguf = pytest.importorskip("gguf")
    tokens = [text.encode() for text in TEXTS[1:]] + [b"\xe2\x82", b"\xff"]
    writer = gguf.GGUFWriter(tmp_path / "theirs.gguf", "llama")
    writer.add_token_list(tokens)
    writer.add_string("note", "a\0b")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    arrays, notes = mx.load(tmp_path / "theirs.gguf", return_metadata=True)
    assert [token.encode(errors="surrogateescape") for token in notes["tokenizer.ggml.tokens"]] == tokens
    assert notes["note"] == "a\0b"
    mx.save_gguf(tmp_path / "ours.gguf", arrays, notes)
    assert (tmp_path / "ours.gguf").read_bytes().startswith((tmp_path / "theirs.gguf").read_bytes())


@pytest.mark.parametrize(
    "save",
    [
        lambda path, x: mx.save_gguf(path, {"a\0b": x}),
        lambda path, x: mx.save_gguf(path, {}, {"a\0b": "text"}),
        lambda path, x: mx.save(f"{path}\0b", x),
        lambda path, x: mx.export_function(path, lambda **named: x, **{"a\0b": x}),
        lambda path, x: mx.export_function(path, mx.exp, x, metadata="a\0b"),
        lambda path, x: mx.export_to_dot(path, **{"a\0b": x + 1}),
    ],
)
def test_a_zero_byte_is_refused_where_it_cannot_be_kept(tmp_path, save):
    with pytest.raises((TypeError, ValueError), match=r"null|zero"):
        save(tmp_path / "a", mx.array(1.0))
    assert not list(tmp_path.iterdir())
