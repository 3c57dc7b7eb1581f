"""Flow matching with guidance. At the default quality it is Euler, as the released checkpoints were sampled."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, UniPCMultistepScheduler, WanTransformer3DModel
from torch import Tensor

from replate.engines.protocol import Quality
from replate.engines.vrgbx.layout import LATENT_CHANNELS
from replate.engines.vrgbx.quality import guided_steps
from replate.engines.vrgbx.renderer import velocity

SHIFT = 5.0
FEW_STEPS_SHIFT = 3.0  # at 5, the last of eight steps would leap from a sigma of 0.42

Velocities = Callable[[Tensor, Tensor, int], Sequence[Tensor]]  # latent, timestep, how many of the branches


class Branch(NamedTuple):
    """One call a step. The guided velocity is the weighted sum of all branches."""

    weight: float
    condition: Tensor  # (C,t,h,w)
    prompt: Tensor  # (rows,D)


def schedule(steps: int) -> FlowMatchEulerDiscreteScheduler:
    scheduler = FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    # Left to itself, the scheduler would shift its last sigma twice and end above the released schedule.
    scheduler.set_timesteps(sigmas=_even(steps).tolist())
    scheduler.set_begin_index(0)
    return scheduler


def seeded_noise(frames_height_width: Sequence[int], seed: int) -> Tensor:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(LATENT_CHANNELS, *frames_height_width, generator=torch.Generator().manual_seed(seed))


def text_guided(weight: float, condition: Tensor, prompt: Tensor, empty: Tensor, guidance: float) -> list[Branch]:
    """weight × (v(empty) + guidance × (v(prompt) - v(empty))), less any branch that would count for nothing."""
    branches = Branch(weight * guidance, condition, prompt), Branch(weight * (1 - guidance), condition, empty)
    return [branch for branch in branches if branch.weight]


def multistep_schedule(steps: int) -> UniPCMultistepScheduler:
    """A second-order solver, which needs no more calls a step."""
    scheduler = UniPCMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=FEW_STEPS_SHIFT
    )
    scheduler.set_timesteps(sigmas=_even(steps).double().numpy())
    scheduler.set_begin_index(0)
    return scheduler


def denoise(
    model: WanTransformer3DModel, latent: Tensor, branches: Sequence[Branch], steps: int, timestep_dtype: torch.dtype
) -> Iterator[Tensor]:
    """The plain path. Start from noise, and yield the float32 latent after each step."""

    def velocities(latent: Tensor, timestep: Tensor, count: int) -> list[Tensor]:
        return [
            velocity(model, latent[None], condition[None], timestep, prompt[None])[0]
            for _, condition, prompt in branches[:count]
        ]

    return solve(velocities, latent, [branch.weight for branch in branches], steps, timestep_dtype)


def solve(
    velocities: Velocities,
    latent: Tensor,
    weights: Sequence[float],
    steps: int,
    timestep_dtype: torch.dtype,
    quality: Quality = "default",
) -> Iterator[Tensor]:
    """A step without fresh guidance calls only the first branch, and adds what guidance last added to that."""
    scheduler = schedule(steps) if quality == "default" else multistep_schedule(steps)
    exact = scheduler.sigmas[:-1] * scheduler.config.num_train_timesteps
    timesteps = exact.to(timestep_dtype).to(latent)  # one copy to the device, since each makes the host wait for it
    for step, is_guided in enumerate(guided_steps(quality, steps)):
        found = velocities(latent, timesteps[step, None], len(weights) if is_guided else 1)
        if is_guided:
            guided = reduce(torch.add, (weight * branch for weight, branch in zip(weights, found, strict=True)))
            added = guided - found[0]
        else:
            guided = found[0] + added
        latent = scheduler.step(guided[None], scheduler.timesteps[step], latent[None]).prev_sample[0]
        yield latent


def _even(steps: int) -> Tensor:
    return torch.linspace(1, 0, steps + 1)[:-1]
