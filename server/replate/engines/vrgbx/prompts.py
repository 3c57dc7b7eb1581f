"""Embed the six fixed prompts with umT5, which is then never needed again."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoTokenizer, UMT5Config, UMT5EncoderModel
from transformers.utils import logging

from replate.engines.vrgbx.checkpoints import CURE
from replate.engines.vrgbx.layout import PROMPT_ROWS, PROMPTS
from replate.engines.vrgbx.pickles import read_pickle
from replate.engines.vrgbx.release import TextModel
from replate.errors import ReplateError

TIED_TABLE = "encoder.embed_tokens.weight"
WAN_TO_TRANSFORMERS = {
    r"token_embedding\.": "shared.",
    r"norm\.": "encoder.final_layer_norm.",
    r"blocks\.(\d+)\.norm1\.": r"encoder.block.\1.layer.0.layer_norm.",
    r"blocks\.(\d+)\.attn\.": r"encoder.block.\1.layer.0.SelfAttention.",
    r"blocks\.(\d+)\.pos_embedding\.embedding\.": r"encoder.block.\1.layer.0.SelfAttention.relative_attention_bias.",
    r"blocks\.(\d+)\.norm2\.": r"encoder.block.\1.layer.1.layer_norm.",
    r"blocks\.(\d+)\.ffn\.gate\.0\.": r"encoder.block.\1.layer.1.DenseReluDense.wi_0.",
    r"blocks\.(\d+)\.ffn\.fc1\.": r"encoder.block.\1.layer.1.DenseReluDense.wi_1.",
    r"blocks\.(\d+)\.ffn\.fc2\.": r"encoder.block.\1.layer.1.DenseReluDense.wo.",
}


@torch.no_grad()
def embed_prompts(source: TextModel, width: int) -> dict[str, Tensor]:
    """Each prompt with its end token, then zeros up to 512 rows. So few tokens need no GPU."""
    tokens = _tokenize(source.tokenizer)
    encoder = _load_encoder(source.encoder)
    if encoder.config.d_model != width:
        raise ReplateError(f"{source.encoder} is {encoder.config.d_model} wide; the renderers need {width}: {CURE}")
    prompts = {}
    for name, ids in tokens.items():
        rows = encoder(input_ids=torch.tensor([ids])).last_hidden_state[0]
        if not rows.isfinite().all() or not rows.any(dim=1).all():
            raise ReplateError(f"{source.encoder} embeds the prompt {PROMPTS[name]!r} as zeros or NaN: {CURE}")
        prompts[name] = torch.cat([rows, rows.new_zeros(PROMPT_ROWS - len(rows), width)])
    return prompts


def _tokenize(folder: Path) -> dict[str, list[int]]:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
    except Exception:  # tokenizers raises the base class
        raise ReplateError(f"{folder} is cut short, or is not a tokenizer: {CURE}") from None
    tokens = {name: tokenizer(text).input_ids for name, text in PROMPTS.items()}
    if tokens["empty"] != [tokenizer.eos_token_id] or any(tokenizer.unk_token_id in ids for ids in tokens.values()):
        raise ReplateError(f"{folder} is not umT5's tokenizer: {CURE}")
    return tokens


def _load_encoder(path: Path) -> UMT5EncoderModel:
    logging.set_verbosity_error()  # its load report warns of the table that is tied below
    try:
        source = {"pretrained_model_name_or_path": path} if path.is_dir() else _from_wan_names(read_pickle(path))
        encoder, report = UMT5EncoderModel.from_pretrained(
            **source, dtype=torch.bfloat16, local_files_only=True, output_loading_info=True
        )
    except (OSError, RuntimeError, ValueError, KeyError, SafetensorError):
        raise ReplateError(f"{path} is cut short, or is not a umT5 encoder: {CURE}") from None
    if missing := set(report["missing_keys"]) - {TIED_TABLE}:
        raise ReplateError(f"{path} is not a umT5 encoder ({min(missing)} is missing): {CURE}")
    # Wan stores the table once, and some releases of transformers leave the encoder's own copy unfilled.
    encoder.set_input_embeddings(encoder.shared)
    return encoder.eval()


def _from_wan_names(tensors: dict[str, Tensor]) -> dict[str, Any]:
    vocabulary, width = tensors["token_embedding.weight"].shape
    buckets, heads = tensors["blocks.0.pos_embedding.embedding.weight"].shape
    config = UMT5Config(
        vocab_size=vocabulary,
        d_model=width,
        d_kv=len(tensors["blocks.0.attn.q.weight"]) // heads,
        d_ff=len(tensors["blocks.0.ffn.fc1.weight"]),
        num_layers=sum(name.endswith(".norm1.weight") for name in tensors),
        num_heads=heads,
        relative_attention_num_buckets=buckets,
    )
    for pattern, replacement in WAN_TO_TRANSFORMERS.items():
        tensors = {re.sub(f"^{pattern}", replacement, name): tensor for name, tensor in tensors.items()}
    return {"pretrained_model_name_or_path": None, "config": config, "state_dict": tensors}
