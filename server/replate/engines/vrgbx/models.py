"""The networks of one weights folder, each read on first use and put on the device for its turn."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from safetensors.torch import load_file
from torch import Tensor

from replate.engines.protocol import EngineSettings
from replate.engines.vrgbx import memory, vae
from replate.engines.vrgbx.folder import PROMPTS_FILE, RENDERER_FILES, VAE_FILE, WeightsFolder
from replate.engines.vrgbx.layout import PIXELS_PER_LATENT, Direction
from replate.engines.vrgbx.renderer import fold_prompt, fuse_projections, load_renderer
from replate.errors import ReplateError

KEPT_LATENTS = 4  # 5 MB each; a plate's must outlast the key frames that are decomposed between its passes


class Models:
    def __init__(self, settings: EngineSettings, device: torch.device) -> None:
        self.folder = WeightsFolder.open(Path(str(settings.weights)))
        self.device = device
        self._digest = settings.weights_digest
        self._dtype: torch.dtype = getattr(torch, settings.precision)
        self._residence = memory.Residence(device, memory.free_bytes)
        self._renderers: dict[Direction, WanTransformer3DModel] = {}
        self._latents: OrderedDict[tuple[torch.Size, bytes], Tensor] = OrderedDict()
        self.vae = vae.load_vae(self._read(VAE_FILE), self._dtype)

    @cached_property
    def prompts(self) -> dict[str, Tensor]:
        return {name: fold_prompt(rows).to(self.device, copy=True) for name, rows in self._read(PROMPTS_FILE).items()}

    def renderer(self, direction: Direction, latent_shape: Sequence[int]) -> WanTransformer3DModel:
        if direction not in self._renderers:
            heads = self.folder.config.num_heads
            model = load_renderer(self._read(RENDERER_FILES[direction]), direction, heads, self._dtype)
            fuse_projections(model)
            self._renderers[direction] = model
        elements = memory.renderer_elements(latent_shape[-3:], self.folder.sizes.width)
        self._residence.admit(self._renderers[direction], elements * self._dtype.itemsize)
        return self._renderers[direction]

    def encode(self, clip: Tensor) -> Tensor:
        """Recent clips are remembered by their contents."""
        content = clip.shape, hashlib.sha256(clip.contiguous().numpy().data).digest()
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

    def _read(self, name: str) -> dict[str, Tensor]:
        if WeightsFolder.open(self.folder.path).digest() != self._digest:
            raise ReplateError(
                f"the weights in {self.folder.path} changed after the job was submitted: submit it again"
            )
        return load_file(self.folder.path / name)
