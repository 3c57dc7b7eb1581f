"""The networks of one set of weights, each read on first use and put on the device for its turn."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from torch import Tensor

from replate.engines.vrgbx import memory, vae
from replate.engines.vrgbx.kernels import quantise
from replate.engines.vrgbx.layout import PIXELS_PER_LATENT, Direction
from replate.engines.vrgbx.renderer import fold_prompt, fuse_projections, load_renderer

KEPT_LATENTS = 4  # 5 MB each; a plate's must outlast the key frames that are decomposed between its passes

Part = Direction | Literal["vae", "prompts"]


@dataclass(frozen=True)
class Weights:
    name: str
    heads: int
    guidance: float
    timestep_dtype: str
    read: Callable[[Part], Mapping[str, Tensor]]  # with Wan's original tensor names


class Models:
    def __init__(self, weights: Weights, precision: str, device: torch.device) -> None:
        self.weights, self.device = weights, device
        self._dtype: torch.dtype = getattr(torch, precision)
        self._residence = memory.Residence(device, memory.free_bytes)
        self._renderers: dict[tuple[Direction, bool], WanTransformer3DModel] = {}
        self._latents: OrderedDict[tuple[object, ...], Tensor] = OrderedDict()
        self.vae = vae.channels_last(vae.load_vae(weights.read("vae"), self._dtype))

    @cached_property
    def prompts(self) -> dict[str, Tensor]:
        whole = self.weights.read("prompts")
        return {name: fold_prompt(rows).to(self.device, copy=True) for name, rows in whole.items()}

    def renderer(self, direction: Direction, latent_shape: Sequence[int], fp8: bool = False) -> WanTransformer3DModel:
        if (direction, fp8) not in self._renderers:
            model = load_renderer(self.weights.read(direction), direction, self.weights.heads, self._dtype)
            fuse_projections(model)
            if fp8:
                quantise(model)
            self._renderers[direction, fp8] = model
        model = self._renderers[direction, fp8]
        elements = memory.renderer_elements(latent_shape[-3:], model.patch_embedding.out_channels)
        self._residence.admit(model, elements * self._dtype.itemsize)
        return model

    def encode(self, clip: Tensor) -> Tensor:
        """Recent clips are remembered by their contents."""
        with ThreadPoolExecutor() as pool:  # the GPU waits meanwhile
            content = clip.shape, *pool.map(lambda frame: hashlib.sha256(frame).digest(), clip.contiguous().numpy())
        if content not in self._latents:
            self._latents[content] = vae.encode(self._vae_for(clip[0, 0].numel()), clip)
        self._latents.move_to_end(content)
        if len(self._latents) > KEPT_LATENTS:
            self._latents.popitem(last=False)
        return self._latents[content]

    def decode(self, latent: Tensor) -> Tensor:
        return vae.decode(self._vae_for(latent[0, 0].numel() * PIXELS_PER_LATENT**2), latent).cpu()

    def release(self) -> None:
        """Give the device's memory back, with whatever a failed call left in the VAE."""
        self.vae.clear_cache()
        self._latents.clear()
        self._residence.clear()

    def _vae_for(self, pixels: int) -> AutoencoderKLWan:
        elements = memory.vae_elements(pixels, self.vae.config.base_dim)
        self._residence.admit(self.vae, elements * self._dtype.itemsize)
        return self.vae
