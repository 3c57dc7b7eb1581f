"""Flow matching, as the released checkpoints were trained."""

from typing import NamedTuple

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor

from replate.engines.vrgbx.renderer import velocity
from replate.engines.vrgbx.sampling import schedule

LEVELS = 1000


class Levels(NamedTuple):
    """The noise levels that training draws from, evenly. Each field is (LEVELS,)."""

    sigmas: Tensor
    timesteps: Tensor
    weights: Tensor


def noise_levels(timestep_dtype: torch.dtype) -> Levels:
    scheduler = schedule(LEVELS)
    bell = torch.exp(-2 * ((scheduler.timesteps - LEVELS / 2) / LEVELS) ** 2)
    weights = bell - bell.min()
    return Levels(scheduler.sigmas[:-1], scheduler.timesteps.to(timestep_dtype).float(), weights / weights.mean())


def flow_loss(model: WanTransformer3DModel, batch: dict[str, Tensor]) -> Tensor:
    clean, noise = batch["clean"].float(), batch["noise"]
    noisy = torch.lerp(clean, noise, batch["sigma"][:, None, None, None, None])
    estimate = velocity(model, noisy, batch["condition"].float(), batch["timestep"], batch["prompt"])
    return ((estimate - (noise - clean)).square().mean((1, 2, 3, 4)) * batch["weight"]).mean()
