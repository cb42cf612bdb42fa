"""ollama gives the log probability of each token that it writes, and mlx-lm scores that text on the same weights."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from mlx import nn
from mlx_lm import generate, load

import braze as mx
from ollama import serving
from weights import mlx_lm, write_small

# In nats. SmolLM2's logits are bfloat16, whose steps are 0.125 from 16 up.
IN_FLOAT32, IN_BFLOAT16 = 1e-4, 0.3
FORMATS = {
    "int4": ("affine", 4),
    "int8": ("affine", 8),
    "mxfp4": ("mxfp4", 4),
    "mxfp8": ("mxfp8", 8),
    "nvfp4": ("nvfp4", 4),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("ollama")) as running:
        yield running


@pytest.fixture(scope="module")
def smol(server, tmp_path_factory):
    """Imported as `smol`, with the template that the guide gives."""
    folder = tmp_path_factory.mktemp("smol")
    write_small(folder)
    guide = (Path(__file__).parents[2] / "docs/language-models.md").read_text()
    [template] = re.findall(r'^TEMPLATE """.*?"""', guide, re.MULTILINE | re.DOTALL)
    server.create("smol", folder, instructions=template + "\nPARAMETER temperature 0")
    return folder


def score(folder, prompt, reply):
    """mlx-lm's log probabilities for each step of the reply, as a row for each, and those of the tokens written."""
    model, tokenizer = load(folder)
    written = []
    for step in reply["logprobs"]:
        written += tokenizer.encode(step["token"] or "\0")  # ollama reports a NUL as no text.
    given = tokenizer.encode(prompt)
    assert (len(given), len(written)) == (reply["prompt_eval_count"], reply["eval_count"])
    logits = model(mx.array([given + written[:-1]]))[0, len(given) - 1 :]
    rows = np.array(nn.log_softmax(logits.astype(mx.float32)))
    return rows, rows[np.arange(len(written)), written]


def check_greedy(server, name, folder, prompt, tolerance, count=12):
    reply = server.generate(name, prompt, count, logprobs=True)
    assert reply["eval_count"] == count
    rows, chosen = score(folder, prompt, reply)
    assert [step["logprob"] for step in reply["logprobs"]] == pytest.approx(chosen.tolist(), abs=tolerance)
    assert chosen == pytest.approx(rows.max(-1), abs=tolerance)
    return reply


def dequantized(server, name, source, folder):
    """A copy of the model `source`, with the weights that ollama made of it."""
    weights, formats = {}, set()
    for file in server.tensor_files(name):
        arrays, about = mx.load(file, format="safetensors", return_metadata=True)
        key = min(arrays, key=len)
        weights[key] = arrays[key]
        if "quant_type" in about:
            formats.add(about["quant_type"])
            mode, bits = FORMATS[about["quant_type"]]
            parts = arrays[key], arrays[f"{key}.scale"], arrays.get(f"{key}.bias")
            weights[key] = mx.dequantize(*parts, int(about["group_size"]), bits, mode, dtype=mx.float32)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    mx.save_safetensors(folder / "model.safetensors", weights)
    return formats


def test_a_completion_agrees_with_mlx_lm(server, smol, prompt):
    for _ in range(2):  # The second finds its prompt in ollama's cache.
        assert check_greedy(server, "smol", smol, prompt, IN_BFLOAT16)["response"].startswith(" Rome")
    assert "MLX engine initialized" in server.log.read_text()


def test_a_long_prompt_outgrows_the_cache(server, smol, prompt):
    reply = check_greedy(server, "smol", smol, "Here is some filler text. " * 80 + prompt, IN_BFLOAT16, count=16)
    assert reply["prompt_eval_count"] + reply["eval_count"] > 512


def test_the_guides_chat_answers_as_mlx_lm_does(server, smol):
    question = "What is the capital of France?"
    model, tokenizer = load(smol)
    tokens = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    answer = server.run("run", "smol", "--nowordwrap", question).strip()
    assert "Paris" in answer
    assert answer == generate(model, tokenizer, tokens)


def test_a_folder_that_mlx_lm_quantized_agrees_with_it(server, llama, prompt, tmp_path):
    mlx_lm("convert", "--hf-path", llama, "--mlx-path", tmp_path / "model", "-q")
    server.create("converted", tmp_path / "model")
    check_greedy(server, "converted", tmp_path / "model", prompt, IN_BFLOAT16)


@pytest.mark.parametrize("name", ["gated_delta", "gated_delta_experts"])
def test_a_generated_model_agrees_with_mlx_lm(server, request, prompt, name):
    folder = request.getfixturevalue(name)
    server.create(name, folder)
    # Many tokens are sorted by expert, and a few are not. The last prompt goes on from a cached recurrent state.
    for text in ("Hi", prompt, prompt + " Rome."):
        check_greedy(server, name, folder, text, IN_FLOAT32)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_quantized_import_agrees_with_mlx_lm(server, gated_delta_experts, prompt, tmp_path, kind):
    server.create(kind, gated_delta_experts, "--quantize", kind)
    assert kind in dequantized(server, kind, gated_delta_experts, tmp_path)
    check_greedy(server, kind, tmp_path, prompt, IN_FLOAT32)


def test_top_p_draws_from_all_of_the_nucleus_and_nothing_else(server, gated_delta, prompt):
    server.create("sampled", gated_delta)

    def sample(seed):
        return server.generate("sampled", prompt, 200, logprobs=True, temperature=1, top_k=0, top_p=0.5, seed=seed)

    reply = sample(1)
    rows, chosen = score(gated_delta, prompt, reply)
    # The probability of all the tokens that were likelier than the one drawn.
    ahead = (np.exp(rows) * (rows > chosen[:, None])).sum(-1)
    assert 0.45 < ahead.max() < 0.5 + IN_FLOAT32
    assert 0.15 < ahead.mean() < 0.3
    assert sample(1)["response"] == reply["response"] != sample(2)["response"]
