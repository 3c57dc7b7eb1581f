"""A V-RGBX renderer: diffusers' Wan transformer, with the type embedding and folded prompts."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from diffusers import WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from diffusers.models.transformers.transformer_wan import WanAttnProcessor, WanRotaryPosEmbed
from einops import rearrange
from torch import Tensor, nn

from replate.engines.vrgbx import layout
from replate.engines.vrgbx.layout import FRAMES_PER_LATENT, PROMPT_ROWS, Direction, RendererSizes
from replate.passes import PASSES

# A prompt's zero rows all give one key and value, so one row with a bias of log(count) stands for them.
# Of the counts that leave room for a prompt, 502 has the logarithm that bfloat16 holds best (to 0.00015).
FOLDED_COUNT = 502
WORD_ROWS = PROMPT_ROWS - FOLDED_COUNT


class TypedPatchEmbedding(nn.Conv3d):
    """Takes four more channels, the pass ids of each latent frame, and adds their embedding to its tokens."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width, kernel_size=(1, 2, 2), stride=(1, 2, 2))
        self.type_token = nn.Embedding(len(PASSES), width // FRAMES_PER_LATENT)
        nn.init.normal_(self.type_token.weight, std=0.02)

    def forward(self, input: Tensor) -> Tensor:
        latents, pass_ids = input.split([self.in_channels, FRAMES_PER_LATENT], dim=1)
        types = self.type_token(pass_ids[..., 0, 0].long())
        return super().forward(latents) + rearrange(types, "b run t part -> b (run part) t 1 1")


class FoldedPromptAttention(WanAttnProcessor):
    def __call__(self, attn: nn.Module, tokens: Tensor, prompt: Tensor, *_: Any) -> Tensor:
        return super().__call__(attn, tokens, prompt, prompt_bias(prompt))


def prompt_bias(prompt: Tensor) -> Tensor | None:
    """What attention adds to its scores for a (...,rows,D) prompt."""
    if prompt.shape[-2] != WORD_ROWS + 1:
        return None
    bias = prompt.new_zeros(1, 1, 1, WORD_ROWS + 1)
    bias[..., -1] = math.log(FOLDED_COUNT)
    return bias


def fold_prompt(prompt: Tensor) -> Tensor:
    """(512,D) to the (11,D) that a renderer treats the same. A longer prompt stays whole."""
    return prompt if prompt[WORD_ROWS:].any() else prompt[: WORD_ROWS + 1].clone()


def build_renderer(direction: Direction, sizes: RendererSizes, heads: int) -> WanTransformer3DModel:
    """A renderer with fresh weights."""
    model = WanTransformer3DModel(
        num_attention_heads=heads,
        attention_head_dim=sizes.width // heads,
        in_channels=layout.INPUT_CHANNELS[direction],
        out_channels=layout.LATENT_CHANNELS,
        text_dim=sizes.text_width,
        freq_dim=layout.TIME_FEATURES,
        ffn_dim=sizes.feed_forward,
        num_layers=sizes.layers,
    )
    if direction == "forward":
        model.patch_embedding = TypedPatchEmbedding(layout.INPUT_CHANNELS[direction], sizes.width)
    for block in model.blocks:
        block.attn2.set_processor(FoldedPromptAttention())
    return model


def load_renderer(
    tensors: Mapping[str, Tensor], direction: Direction, heads: int, dtype: torch.dtype
) -> WanTransformer3DModel:
    """A renderer that holds its own copy of a checkpoint with Wan's original tensor names."""
    sizes = RendererSizes.of({name: tensor.shape for name, tensor in tensors.items()})
    with torch.device("meta"):
        model = build_renderer(direction, sizes, heads)
    model.rope = WanRotaryPosEmbed(sizes.width // heads, model.rope.patch_size, model.rope.max_seq_len)
    state = {}
    for name, tensor in convert_wan_transformer_to_diffusers(dict(tensors)).items():
        delicate = any(part in model._keep_in_fp32_modules for part in name.split("."))
        place = name.replace("type_token", "patch_embedding.type_token")
        state[place] = tensor.to(torch.float32 if delicate else dtype, copy=True)
    model.load_state_dict(state, assign=True)
    return model.eval()


def fuse_projections(model: WanTransformer3DModel) -> None:
    """One product for query, key and value. For inference only: the separate weights are dropped to save memory."""
    for block in model.blocks:
        block.attn1.fuse_projections()
        del block.attn1.to_q, block.attn1.to_k, block.attn1.to_v


def velocity(
    model: WanTransformer3DModel, noisy: Tensor, condition: Tensor, timestep: Tensor, prompt: Tensor
) -> Tensor:
    """The float32 estimate of noise - x0, from (B,16,t,h,w), (B,C,t,h,w), (B,) and (B,rows,D)."""
    dtype = model.patch_embedding.weight.dtype
    inputs = torch.cat([noisy, condition], dim=1).to(dtype)
    return model(inputs, timestep, prompt.to(inputs), return_dict=False)[0].float()
