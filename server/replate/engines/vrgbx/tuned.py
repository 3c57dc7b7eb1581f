"""The renderer's calls for one run of the sampler, with no work done twice. `renderer.velocity` is the plain form."""

from collections.abc import Sequence
from itertools import groupby

import torch
from diffusers import WanTransformer3DModel
from einops import rearrange
from torch import Tensor, nn

from replate.engines.vrgbx import blocks
from replate.engines.vrgbx.kernels import Compiled
from replate.engines.vrgbx.sampling import Branch


class Kernels:
    def __init__(self, compiled: bool) -> None:
        self.before = Compiled(blocks.before_attention, per_token=3) if compiled else blocks.before_attention
        self.after = Compiled(blocks.after_attention, per_token=2) if compiled else blocks.after_attention


class Run:
    """`model` has fused projections."""

    def __init__(self, model: WanTransformer3DModel, branches: Sequence[Branch], kernels: Kernels, cudnn: bool) -> None:
        self._model, self._branches, self._kernels, self._cudnn = model, branches, kernels, cudnn
        self._dtype = model.patch_embedding.weight.dtype
        self._rotary = blocks.signed_rotary(*model.rope(branches[0].condition[None]))
        texts = (model.condition_embedder.text_embedder(branch.prompt.to(self._dtype)) for branch in branches)
        self._words = [[blocks.read_prompt(block, text) for block in model.blocks] for text in texts]

    def velocities(self, latent: Tensor, timestep: Tensor, count: int) -> list[Tensor]:
        """Of the first `count` branches. Those with one condition are the same until they first meet their prompts."""
        embedder, found = self._model.condition_embedder, []
        moment = embedder.time_embedder(embedder.timesteps_proj(timestep)).to(self._dtype)
        time = embedder.time_proj(embedder.act_fn(moment)).float().view(6, -1)
        for _, group in groupby(range(count), lambda index: id(self._branches[index].condition)):
            indices = list(group)
            tokens = self._embed(latent, self._branches[indices[0]].condition)
            attended = self._attend(self._model.blocks[0], time, tokens)
            for index in indices:
                last = self._through_blocks(time, self._words[index], tokens, attended)
                found.append(self._unembed(last, moment, latent.shape))
        return found

    def _embed(self, latent: Tensor, condition: Tensor) -> Tensor:
        patches = self._model.patch_embedding(torch.cat([latent, condition])[None].to(self._dtype))
        return rearrange(patches, "1 width t h w -> (t h w) width").contiguous()

    def _attend(self, block: nn.Module, time: Tensor, tokens: Tensor) -> Tensor:
        query, key, value = self._kernels.before(block, time, tokens, *self._rotary)
        return blocks.self_attend(query, key, value, self._cudnn)

    def _through_blocks(self, time: Tensor, words: Sequence[blocks.Words], tokens: Tensor, attended: Tensor) -> Tensor:
        for depth, block in enumerate(self._model.blocks):
            if depth:
                attended = self._attend(block, time, tokens)
            tokens = self._kernels.after(block, time, words[depth], tokens, attended)
        return tokens

    def _unembed(self, tokens: Tensor, moment: Tensor, shape: Sequence[int]) -> Tensor:
        shift, scale = self._model.scale_shift_table[0] + moment
        patches = self._model.proj_out(blocks.modulated(self._model.norm_out, tokens, shift, scale))
        grid = {"t": shape[1], "h": shape[2] // 2, "y": 2, "x": 2}
        return rearrange(patches, "(t h w) (y x c) -> c t (h y) (w x)", **grid).float()
