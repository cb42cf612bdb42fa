"""Small models of the Qwen3.5 family with random weights, in float32. Token n is the ASCII character n."""

import json

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen3_5MoeTextConfig, Qwen3_5TextConfig

END = 128
SHARED = {
    "vocab_size": END + 1,
    "eos_token_id": END,
    "hidden_size": 128,
    "num_hidden_layers": 4,  # Three with a gated-delta rule, and then one with attention.
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "initializer_range": 0.1,
}


def write_tokenizer(folder):
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = Tokenizer(models.BPE({bytewise.pre_tokenize_str(chr(n))[0][0]: n for n in range(END)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = bytewise, decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>").save_pretrained(folder)


@torch.no_grad()
def write(folder, config):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    model.lm_head.weight[END] = 0  # So that the text does not end early.
    for name, values in model.named_parameters():
        if name.endswith("A_log"):
            values.uniform_(-4, -1)  # A slow decay, so that early tokens still count in the recurrent state.
        if name.endswith("conv1d.weight"):
            values *= 30  # Long queries and keys, since ollama normalizes them with a larger epsilon than mlx-lm.
    model.save_pretrained(folder, save_original_format=False)
    # Published models nest the text model's settings, and mlx-lm knows only that form.
    text = json.loads((folder / "config.json").read_text()) | {"full_attention_interval": 4}
    whole = {"model_type": config.model_type.removesuffix("_text"), "architectures": text["architectures"]}
    (folder / "config.json").write_text(json.dumps(whole | {"text_config": text}))
    write_tokenizer(folder)
    return folder


def write_gated_delta(folder):
    return write(folder, Qwen3_5TextConfig(**SHARED, intermediate_size=128))


def write_experts(folder):
    sizes = {"moe_intermediate_size": 64, "shared_expert_intermediate_size": 64}
    return write(folder, Qwen3_5MoeTextConfig(**SHARED, **sizes, num_experts=8, num_experts_per_tok=2))
