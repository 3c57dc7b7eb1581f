"""Clips as the renderers are trained on them: encoded on first use, and kept on disk."""

import hashlib
import random
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from replate.engines.precision import fast_precision
from replate.engines.protocol import RenderWindow, WindowKey
from replate.engines.vrgbx import vae
from replate.engines.vrgbx.conditioning import MID_GREY, forward_condition, interleave
from replate.engines.vrgbx.folder import VAE_FILE, read_config
from replate.engines.vrgbx.layout import Direction
from replate.engines.vrgbx.storing import write_tensors
from replate.files import digest
from replate.passes import PASSES
from replate.training.clips import Clip, varied_clip

VERSION = 1  # of how a clip becomes latents; part of each file's name
EDIT_SHARE = 0.5


class Latents:
    def __init__(self, weights: Path, folder: Path, direction: Direction, seed: int, device: torch.device) -> None:
        config = read_config(weights)
        self.size, self.window, self.device = config.work_size, config.window, device
        self._folder, self._direction, self._seed = folder, direction, seed
        self._vae = vae.channels_last(vae.load_vae(load_file(weights / VAE_FILE), torch.float32).to(device))
        self._recipe = VERSION, direction, self.size, self.window, seed, digest(weights / VAE_FILE)
        self._turn = threading.Lock()  # the VAE keeps state from chunk to chunk

    def get(self, clip: Path, variant: int) -> Mapping[str, Tensor]:
        """`rgb`, with each pass for the inverse renderer, or `keyed` and `unkeyed` for the forward one."""
        content = digest(clip)
        name = hashlib.sha256(repr((*self._recipe, content, variant)).encode()).hexdigest()
        path = self._folder / name[:2] / f"{name[2:32]}.safetensors"
        try:
            return load_file(path)
        except (FileNotFoundError, SafetensorError):
            rng = np.random.default_rng([self._seed, int(content[:15], 16), variant])
            latents = self._encoded(varied_clip(clip, self.size, self.window, rng), rng)
            stored = {name: latent.to("cpu", torch.float16) for name, latent in latents.items()}
            write_tensors(stored, path)
            return stored

    def encode(self, clip: Tensor) -> Tensor:
        with self._turn, torch.no_grad(), fast_precision(self.device):
            return vae.encode(self._vae, clip)

    def decode(self, latent: Tensor) -> Tensor:
        with self._turn:
            return vae.decode(self._vae, latent.to(self.device))

    def _encoded(self, clip: Clip, rng: np.random.Generator) -> dict[str, Tensor]:
        if self._direction == "inverse":
            return {name: self.encode(frames) for name, frames in clip.items()}
        window = staged_window(clip, rng)
        mixed, names = interleave(window, random.Random(int(rng.integers(2**62))))
        keys = {key.index: clip["rgb"][key.index] for key in window.keys}
        keyed = forward_condition(self.encode, mixed, names, keys)
        known = iter((keyed[: len(self._grey)], self._grey))  # spares encoding the interleaved clip again
        unkeyed = forward_condition(lambda _: next(known), mixed, names, {})
        return {"rgb": self.encode(clip["rgb"]), "keyed": keyed, "unkeyed": unkeyed}

    @cached_property
    def _grey(self) -> Tensor:
        return self.encode(torch.full((self.window, 3, *self.size[::-1]), MID_GREY))


def staged_window(clip: Clip, rng: np.random.Generator) -> RenderWindow:
    """Keys mostly where the pipeline puts them. Half the windows are laid out as an edit: some passes only on keys."""
    length = len(clip["rgb"])
    anywhere = rng.choice(length, rng.integers(1, 4), replace=False).tolist()
    frames = ([0], [0, length - 1], anywhere)[rng.choice(3, p=(0.65, 0.15, 0.2))]
    edited = rng.choice(PASSES, rng.choice((1, 2), p=(0.7, 0.3)), replace=False) if rng.random() < EDIT_SHARE else ()
    keys = [WindowKey(at, clip["rgb"][at], {name: clip[name][at] for name in edited}) for at in frames]
    return RenderWindow(length, {name: clip[name] for name in PASSES if name not in edited}, keys)
