"""The models, as folders of safetensors."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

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
    """A copy that ollama accepts. Saved again, the tokenizer loses its `Digits` step, which ollama refuses."""
    shutil.copytree(download(SMALL), folder, dirs_exist_ok=True)
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)


def write_billion(folder: Path) -> None:
    """A Llama with the layers of Llama 3.2 1B, random weights, and the small model's tokenizer."""
    write_small(folder)
    (folder / "model.safetensors").unlink()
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
