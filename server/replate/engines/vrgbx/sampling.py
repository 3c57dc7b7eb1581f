"""Euler flow matching with guidance, as the released checkpoints were sampled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanTransformer3DModel
from torch import Tensor

from replate.engines.vrgbx.layout import LATENT_CHANNELS
from replate.engines.vrgbx.renderer import velocity

SHIFT = 5.0


class Branch(NamedTuple):
    """One call a step. The guided velocity is the weighted sum of all branches."""

    weight: float
    condition: Tensor  # (C,t,h,w)
    prompt: Tensor  # (rows,D)


def schedule(steps: int) -> FlowMatchEulerDiscreteScheduler:
    scheduler = FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    # Left to itself, the scheduler would shift its last sigma twice and end above the released schedule.
    scheduler.set_timesteps(sigmas=torch.linspace(1, 0, steps + 1)[:-1].tolist())
    scheduler.set_begin_index(0)
    return scheduler


def seeded_noise(frames_height_width: Sequence[int], seed: int) -> Tensor:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(LATENT_CHANNELS, *frames_height_width, generator=torch.Generator().manual_seed(seed))


def text_guided(weight: float, condition: Tensor, prompt: Tensor, empty: Tensor, guidance: float) -> list[Branch]:
    """weight × (v(empty) + guidance × (v(prompt) - v(empty))), less any branch that would count for nothing."""
    branches = Branch(weight * guidance, condition, prompt), Branch(weight * (1 - guidance), condition, empty)
    return [branch for branch in branches if branch.weight]


def denoise(
    model: WanTransformer3DModel, latent: Tensor, branches: Sequence[Branch], steps: int, timestep_dtype: torch.dtype
) -> Iterator[Tensor]:
    """Start from noise, and yield the float32 latent after each step."""
    scheduler = schedule(steps)
    for timestep in scheduler.timesteps:
        rounded = timestep.to(timestep_dtype).to(latent)[None]
        guided = sum(
            weight * velocity(model, latent[None], condition[None], rounded, prompt[None])[0]
            for weight, condition, prompt in branches
        )
        latent = scheduler.step(guided, timestep, latent).prev_sample
        yield latent
