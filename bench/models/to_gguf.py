"""A Llama as llama.cpp reads it. Every matrix is quantized, the embedding too, to as many bits a weight as in MLX."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np

import braze as mx

KINDS = {16: gguf.GGMLQuantizationType.BF16, 8: gguf.GGMLQuantizationType.Q8_0, 4: gguf.GGMLQuantizationType.Q4_0}


def add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_halves(weight: mx.array, head_width: int) -> mx.array:
    """RoPE turns adjacent features together in llama.cpp, and features half a head apart in transformers."""
    return weight.reshape(-1, 2, head_width // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def write_gguf(folder: Path, target: Path, bits: int) -> None:
    config = json.loads((folder / "config.json").read_text())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_sizes(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    arrays = mx.load(folder / "model.safetensors")
    assert isinstance(arrays, dict)
    for name, stored in arrays.items():
        weight = stored.astype(mx.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = interleave_halves(weight, config["hidden_size"] // config["num_attention_heads"])
        kind = KINDS[bits] if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(np.array(weight), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)
