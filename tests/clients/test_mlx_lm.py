import json
import re

import numpy as np
import pytest
import torch
from mlx import nn
from mlx_lm import load
from mlx_lm.generate import generate_step
from mlx_lm.utils import load_model
from transformers import Qwen3MoeConfig, Qwen3MoeForCausalLM

import braze as mx
import reference
from weights import download, mlx_lm

# The greatest difference of any logit from float32's, over the greatest logit.
TOLERANCES = {mx.float32: 1e-4, mx.float16: 0.01, mx.bfloat16: 0.06}


def error(model, tokens, wanted):
    got = np.array(model(mx.array([tokens]))[0].astype(mx.float32))
    return np.abs(got - wanted).max() / np.abs(wanted).max()


def greedy(model, tokens, count):
    return [token for token, _ in generate_step(mx.array(tokens), model, max_tokens=count)]


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_a_llamas_logits_agree_with_transformers(llama, prompt, dtype):
    model, tokenizer = load(llama)
    model.set_dtype(dtype)
    tokens = tokenizer.encode(prompt)
    assert error(model, tokens, reference.logits(llama, tokens)) < TOLERANCES[dtype]


def test_a_llamas_greedy_text_agrees_in_float32(llama, prompt):
    model, tokenizer = load(llama)
    model.set_dtype(mx.float32)
    tokens = tokenizer.encode(prompt)
    assert greedy(model, tokens, 24) == reference.greedy(llama, tokens, 24)


def test_gpt2_agrees_with_transformers(prompt):
    folder = download("openai-community/gpt2")
    model, tokenizer = load(folder)
    tokens = tokenizer.encode(prompt)
    assert error(model, tokens, reference.logits(folder, tokens)) < TOLERANCES[mx.float32]
    assert greedy(model, tokens, 16) == reference.greedy(folder, tokens, 16)


@pytest.fixture(scope="module")
def experts(tmp_path_factory):
    """A mixture of experts with generated weights."""
    folder = tmp_path_factory.mktemp("experts")
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 256,
        "hidden_size": 128,
        "intermediate_size": 64,
        "moe_intermediate_size": 64,
        "head_dim": 32,
    }
    counts = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "num_experts": 8}
    config = Qwen3MoeConfig(**sizes, **counts, num_experts_per_tok=2, initializer_range=0.1, eos_token_id=None)
    Qwen3MoeForCausalLM(config).save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps({**saved, **counts, "rope_theta": saved["rope_parameters"]["rope_theta"]})
    )
    return folder


@pytest.mark.parametrize("length", [3, 70])  # mlx-lm sorts the tokens by expert when there are many.
def test_a_mixture_of_experts_agrees_with_transformers(experts, length):
    model, _ = load_model(experts)
    tokens = np.random.default_rng(0).integers(256, size=length).tolist()
    assert error(model, tokens, reference.logits(experts, tokens)) < TOLERANCES[mx.float32]
    assert greedy(model, tokens, 12) == reference.greedy(experts, tokens, 12)


@pytest.mark.parametrize("name", ["gated_delta", "gated_delta_experts"])
def test_a_gated_delta_model_agrees_with_transformers(request, name):
    """ollama is checked against mlx-lm on these, and both run on braze."""
    folder = request.getfixturevalue(name)
    tokens = np.random.default_rng(0).integers(128, size=70).tolist()
    assert error(load_model(folder)[0], tokens, reference.logits(folder, tokens)) < TOLERANCES[mx.float32]


@pytest.mark.parametrize("mode", ["affine", "mxfp4", "nvfp4", "mxfp8"])
def test_quantized_experts_agree_with_their_dequantized_weights(experts, mode):
    quantized, plain = load_model(experts)[0], load_model(experts)[0]
    nn.quantize(quantized, mode=mode, class_predicate=lambda path, layer: "switch_mlp." in path and "weight" in layer)
    for path, layer in plain.named_modules():
        if "switch_mlp." in path and "weight" in layer:
            layer.weight = mx.dequantize(*mx.quantize(layer.weight, mode=mode), mode=mode, dtype=mx.float32)
    tokens = list(range(70))
    assert error(quantized, tokens, np.array(plain(mx.array([tokens]))[0])) < TOLERANCES[mx.float32]


def test_the_command_line_converts_generates_and_fine_tunes(llama, tmp_path):
    model, question = tmp_path / "model", "What is the capital of France?"
    mlx_lm("convert", "--hf-path", llama, "--mlx-path", model, "-q")
    for folder in (llama, model):
        assert "Paris" in mlx_lm("generate", "--model", folder, "--prompt", question, "--max-tokens", 12)

    lines = "".join(json.dumps({"text": f"Widget {i} is kept in the amber cupboard."}) + "\n" for i in range(8))
    for part in ("train", "valid"):
        (tmp_path / f"{part}.jsonl").write_text(lines)
    settings = ["--iters", 20, "--batch-size", 2, "--num-layers", 4, "--learning-rate", "3e-4", "--val-batches", 1]
    printed = mlx_lm(
        "lora", "--model", model, "--train", "--data", tmp_path, "--adapter-path", tmp_path / "adapters", *settings
    )
    before, after = map(float, re.findall(r"val (\d+\.\d+)", re.sub(r"\x1b\[[\d;]*m", "", printed)))
    assert after < before / 2
