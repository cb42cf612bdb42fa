"""The models, in each engine's format. Every matrix is quantized, the embedding too, to the same bits a weight."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download

import braze as mx

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BILLION = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}


def download(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def mlx_lm(*arguments: str | int | Path) -> str:
    """Runs mlx-lm's command line on braze, and gives what it printed."""
    command = [sys.executable, "-m", "braze", "-m", "mlx_lm", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"mlx_lm failed: {done.stdout[-2000:]}")
    return done.stdout


def layer_shapes(config: dict[str, int]) -> dict[str, tuple[int, ...]]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    return {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, width),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }


def write_small(folder: Path) -> None:
    """A copy, since ollama does not follow the links in the download's folder."""
    shutil.copytree(download(SMALL), folder, dirs_exist_ok=True)


def write_billion(folder: Path) -> None:
    """A Llama with the layers of Llama 3.2 1B, random weights, and the small model's tokenizer."""
    shutil.copytree(download(SMALL), folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    config = {**json.loads((folder / "config.json").read_text()), **BILLION}
    (folder / "config.json").write_text(json.dumps(config))
    shapes = {"embed_tokens": (config["vocab_size"], config["hidden_size"]), "norm": (config["hidden_size"],)}
    for layer in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in layer_shapes(config).items()}
    mx.random.seed(0)
    drawn = {
        name: mx.random.normal(shape, scale=0.02) if len(shape) > 1 else mx.ones(shape)
        for name, shape in shapes.items()
    }
    mx.save_safetensors(
        folder / "model.safetensors", {f"model.{name}.weight": x.astype(mx.bfloat16) for name, x in drawn.items()}
    )


def requantize(source: Path, target: Path, bits: int) -> None:
    """ollama cannot write Q4_0 itself. Its Q4_K_M has more bits."""
    kind = {8: gguf.GGMLQuantizationType.Q8_0, 4: gguf.GGMLQuantizationType.Q4_0}[bits]
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(target, "llama")
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name not in ("general.architecture", "general.file_type"):
            writer.add_key_value(
                name, field.contents(), field.types[0], field.types[-1] if len(field.types) > 1 else None
            )
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind.name}"])
    for tensor in reader.tensors:
        if tensor.data.ndim == 2:
            writer.add_tensor(
                tensor.name, gguf.quantize(gguf.dequantize(tensor.data, tensor.tensor_type), kind), raw_dtype=kind
            )
        else:
            writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
