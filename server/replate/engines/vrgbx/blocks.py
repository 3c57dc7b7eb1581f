"""A Wan block for inference, in two halves around its self-attention. Tokens are (N,width), with no batch."""

from typing import NamedTuple

import torch
from diffusers.models.transformers.transformer_wan import WanAttention, WanTransformerBlock
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from replate.engines.vrgbx.renderer import prompt_bias

# torch takes the first of these that the GPU, its cuDNN and the tensors allow.
CUDNN_FIRST = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
ALIGNED_ROWS = 16
IGNORED = -1e9


class Words(NamedTuple):
    """A prompt as one block attends to it, which is the same at every step."""

    key: Tensor  # (rows,heads,D)
    value: Tensor
    bias: Tensor | None


def read_prompt(block: WanTransformerBlock, text: Tensor) -> Words:
    attention, bias = block.attn2, prompt_bias(text)
    if bias is not None:  # a GPU's attention kernels want a bias whose rows are aligned, which 11 is not
        spare = -len(text) % ALIGNED_ROWS
        text, bias = pad(text, (0, 0, 0, spare)), pad(bias, (0, spare), value=IGNORED)
    key, value = attention.norm_k(attention.to_k(text)), attention.to_v(text)
    return Words(_heads(key, attention), _heads(value, attention), bias)


def signed_rotary(cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """diffusers' (1,N,1,D) tables, in the form that `before_attention` takes."""
    return cos[0], (sin[0].unflatten(-1, (-1, 2)) * sin.new_tensor([-1, 1])).flatten(-2)


def before_attention(
    block: WanTransformerBlock, time: Tensor, tokens: Tensor, cos: Tensor, sin: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value, each (N,heads,D)."""
    attention, (shift, scale, *_) = block.attn1, block.scale_shift_table[0] + time
    query, key, value = attention.to_qkv(modulated(block.norm1, tokens, shift, scale)).chunk(3, dim=-1)
    query, key = _heads(attention.norm_q(query), attention), _heads(attention.norm_k(key), attention)
    return _rotated(query, cos, sin), _rotated(key, cos, sin), _heads(value, attention)


def self_attend(query: Tensor, key: Tensor, value: Tensor, cudnn: bool) -> Tensor:
    if not cudnn:
        return _attend(query, key, value)
    with sdpa_kernel(CUDNN_FIRST, set_priority=True):
        return _attend(query, key, value)


def after_attention(block: WanTransformerBlock, time: Tensor, words: Words, tokens: Tensor, attended: Tensor) -> Tensor:
    _, _, attention_gate, shift, scale, gate = block.scale_shift_table[0] + time
    tokens = (tokens + block.attn1.to_out[0](attended) * attention_gate).type_as(tokens)
    cross = block.attn2
    query = cross.norm_q(cross.to_q(block.norm2(tokens)))
    tokens = tokens + cross.to_out[0](_attend(_heads(query, cross), *words))
    return (tokens + block.ffn(modulated(block.norm3, tokens, shift, scale)) * gate).type_as(tokens)


def modulated(norm: nn.Module, tokens: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return (norm(tokens.float()) * (1 + scale) + shift).type_as(tokens)


def _heads(tokens: Tensor, attention: WanAttention) -> Tensor:
    return tokens.unflatten(-1, (attention.heads, -1))


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """One expression for every channel, so that it compiles into the kernel of the norm before it."""
    partners = torch.flip(heads.unflatten(-1, (-1, 2)), [-1]).flatten(-2)
    return (heads * cos + partners * sin).type_as(heads)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    by_head = [part[None].transpose(1, 2) for part in (query, key, value)]
    return scaled_dot_product_attention(by_head[0], by_head[1], by_head[2], bias).transpose(1, 2)[0].flatten(1)
