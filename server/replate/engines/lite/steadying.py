"""The network sees one frame at a time. Averaging along motion takes out its flicker."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from replate.imaging import Image, box, brightness, ramp, strongest, tripled
from replate.passes import Pass
from replate.tracking.flow import follow, optical_flow

MEMORY = 0.8  # how much of its neighbour's evidence a frame inherits where the two agree

Sweep = list[tuple[int, int, Image, Image]]  # a frame, its neighbour, the flow to that, and how far they agree


def steadied(passes: Mapping[Pass, Tensor], pictures: Tensor) -> dict[Pass, Tensor]:
    if len(pictures) == 1:
        return dict(passes)
    shown = pictures.movedim(1, -1).contiguous().numpy()  # (T,H,W,3)
    orders = range(len(shown)), range(len(shown))[::-1]
    sweeps = [[(at, previous, *_motion(shown[at], shown[previous])) for previous, at in pairwise(o)] for o in orders]
    evidence = _gathered(np.ones_like(shown[..., 0]), sweeps)[..., None]
    return {name: _mean(name, frames, shown, sweeps, evidence) for name, frames in passes.items()}


def _mean(name: Pass, frames: Tensor, shown: Image, sweeps: list[Sweep], evidence: Image) -> Tensor:
    # Albedo is averaged less the picture's own detail, which warping would blur.
    detail = np.stack([picture - box(picture, 3) for picture in shown]) if name == "albedo" else np.float32(0)
    mean = _gathered(np.subtract(frames.movedim(1, -1).numpy(), detail, order="C"), sweeps)
    mean /= evidence
    mean += detail
    return torch.from_numpy(mean.clip(0, 1, out=mean) if name == "albedo" else mean).movedim(-1, 1)


def _gathered(frames: Image, sweeps: list[Sweep]) -> Image:
    """Each frame, plus what it inherits from those before and after it."""
    totals = frames.copy()
    for sweep in sweeps:
        inherited = np.zeros_like(frames[0])
        for at, previous, flow, agreement in sweep:
            inherited = follow(inherited + frames[previous], flow)
            inherited *= tripled(agreement) if inherited.ndim == 3 else agreement
            totals[at] += inherited
    return totals


def _motion(picture: Image, neighbour: Image) -> tuple[Image, Image]:
    flow = optical_flow(*((brightness(frame).clip(0, 1) * 255).astype(np.uint8) for frame in (picture, neighbour)))
    error = box(strongest(np.abs(picture - follow(neighbour, flow))), 3)
    return flow, MEMORY * ramp(error, 0.06, 0.02)
