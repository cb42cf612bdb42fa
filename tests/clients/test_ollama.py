import pytest
from transformers import AutoTokenizer

import reference
from ollama import serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("ollama")) as running:
        yield running


def test_a_plain_import_writes_what_transformers_does(server, llama, prompt):
    server.create("plain", llama, "--experimental")
    tokenizer = AutoTokenizer.from_pretrained(llama)
    wanted = tokenizer.decode(reference.greedy(llama, tokenizer.encode(prompt), 6))
    for _ in range(2):  # The second finds its prompt in ollama's cache.
        assert server.generate("plain", prompt, 6)["response"] == wanted
    assert "MLX engine initialized" in server.log.read_text()


@pytest.mark.parametrize("kind", ["int4", "int8", "mxfp4", "mxfp8", "nvfp4"])
def test_a_quantized_import_answers(server, llama, prompt, kind):
    server.create(kind, llama, "--experimental", "--quantize", kind)
    assert server.generate(kind, prompt, 3)["response"].startswith(" Rome")
    server.unload(kind)


def test_a_long_prompt_outgrows_the_cache(server, llama, prompt):
    server.create("long", llama, "--experimental")
    reply = server.generate("long", "Here is some filler text. " * 80 + prompt, 16)
    assert reply["prompt_eval_count"] + reply["eval_count"] > 512
    assert reply["response"].startswith(" Rome")
