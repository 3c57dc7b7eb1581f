"""Trains a small VAE of Wan's design, for renderers that are trained from scratch at a low resolution."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from replate.engines.protocol import Size
from replate.engines.vrgbx import vae
from replate.engines.vrgbx.folder import VAE_FILE
from replate.passes import PASSES
from replate.training.clips import Clip, plain_clip, varied_clip
from replate.training.dataset import Split
from replate.training.vrgbx.export import export_vae
from replate.training.vrgbx.footage import Footage
from replate.training.vrgbx.fresh_vae import fresh_vae
from replate.training.vrgbx.loop import OnStep, Plan, Sample, Task, fit
from replate.training.vrgbx.output import claimed, renderers_begun
from replate.training.vrgbx.processes import once, start_processes
from replate.training.vrgbx.record import Record

FRAMES = 13
# Count, frames, height, width. Many small crops teach fastest; the large ones keep it right away from the borders.
CROPS = ((8, 5, 32, 32), (8, 5, 32, 32), (8, 5, 32, 32), (3, 9, 32, 48), (3, 13, 32, 32), (2, 5, 64, 64))
SHARES = {"rgb": 0.44, **{str(name): 0.1 for name in PASSES}, "interleaved": 0.16}
LATENT_NOISE = 0.15  # teaches the decoder to forgive a renderer's errors
DIVERGENCE_WEIGHT = 0.003


class Autoencoding(Task):
    fresh = True

    def __init__(self, footage: Footage, size: Size, base: int, path: Path) -> None:
        super().__init__()
        self.footage, self.size, self.path, self.splits = footage, size, path, list(footage.clips)
        self.vae = vae.channels_last(fresh_vae(base))
        self._clip = lru_cache(32)(partial(_clip, footage, size))

    def sample(self, split: Split, number: int) -> Sample:
        rng = np.random.default_rng([self.footage.seed, number])
        count, *shape = CROPS[number % len(CROPS)]
        # Reading a clip costs as much as learning from a crop, so neighbouring samples share their clips.
        crops = torch.stack([_crop(self._clip(split, number // 2 + index), shape, rng) for index in range(count)])
        return {"crops": crops, "seed": torch.tensor(rng.integers(2**62))}

    def forward(self, batch: Sample) -> Tensor:
        crops = batch["crops"][0]
        latent = vae.encode(self.vae, crops)
        noise = torch.randn(latent.shape, generator=torch.Generator().manual_seed(int(batch["seed"][0]))).to(latent)
        error = vae.decode(self.vae, latent + LATENT_NOISE * noise) - crops
        # With noise of a fixed size, this is the KL term: it holds latents at the scale that flow matching expects.
        divergence = latent.square().mean()
        return error.square().mean((1, 2, 3, 4)).add(1e-6).sqrt().mean() + DIVERGENCE_WEIGHT * divergence

    def sheet(self) -> list[list[Tensor]]:
        clips = list(plain_clip(self.footage.to_show(), self.size, 5).values())
        coded = [vae.decode(self.vae, vae.encode(self.vae, clip)) for clip in clips]
        return [
            [clip[len(clip_back) - 1] for clip, clip_back in zip(row, coded, strict=True)] for row in (clips, coded)
        ]

    def export(self) -> None:
        export_vae(self.vae, self.path)


def _clip(footage: Footage, size: Size, split: Split, number: int) -> Clip:
    return varied_clip(footage.pick(split, number)[0], size, FRAMES, np.random.default_rng([footage.seed, number, 1]))


def _crop(clip: Clip, shape: Sequence[int], rng: np.random.Generator) -> Tensor:
    frames, _, height, width = clip["rgb"].shape
    lengths = [(min(wanted, whole), whole) for wanted, whole in zip(shape, (frames, height, width), strict=True)]
    times, rows, columns = (slice(start := rng.integers(whole - part + 1), start + part) for part, whole in lengths)
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    names = rng.choice(PASSES, frames) if kind == "interleaved" else [kind] * frames
    return torch.stack([clip[names[frame]][frame, :, rows, columns] for frame in range(frames)[times]])


def train_vae(data: Sequence[Path], output: Path, plan: Plan, size: Size, base: int, on_step: OnStep) -> Record:
    footage, accelerator = Footage(data, plan.seed), start_processes(plan.batch)
    with claimed(accelerator, output, "vae", VAE_FILE) as folder:
        torch.manual_seed(plan.seed)
        task = Autoencoding(footage, size, base, output / VAE_FILE)
        if once(accelerator, lambda: renderers_begun(output)):
            task.refusal = f"the renderers in {output} work only with its VAE as it is: train another in a new folder"
        settings = {"data sets": once(accelerator, footage.describe), "--size": "{}x{}".format(*size), "--base": base}
        return fit(accelerator, task, plan, folder, settings, on_step)
