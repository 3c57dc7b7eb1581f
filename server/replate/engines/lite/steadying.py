"""The network sees one frame at a time. Averaging along motion takes out its flicker."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from replate.imaging import Image, box, brightness, ramp, strongest
from replate.passes import Pass
from replate.tracking.flow import follow, optical_flow

MEMORY = 0.8  # how much of its neighbour's evidence a frame inherits where the two agree


def steadied(passes: Mapping[Pass, Tensor], pictures: Tensor) -> dict[Pass, Tensor]:
    if len(pictures) == 1:
        return dict(passes)
    shown = pictures.movedim(1, -1).contiguous().numpy()  # (T,H,W,3)
    # What is averaged is each pass less the picture's own detail, which warping would blur.
    detail = [picture - box(picture, 3) for picture in shown]
    ones = np.ones((*shown.shape[:3], 1), np.float32)
    fields = {name: np.concatenate([frames.movedim(1, -1).numpy(), ones], -1) for name, frames in passes.items()}
    if "albedo" in fields:
        fields["albedo"][..., :3] -= detail
    totals = {name: field.copy() for name, field in fields.items()}
    for order in (range(len(shown)), range(len(shown))[::-1]):
        inherited = {name: np.zeros_like(field[0]) for name, field in fields.items()}
        for previous, at in pairwise(order):
            flow, agreement = _motion(shown[at], shown[previous])
            for name, field in fields.items():
                inherited[name] = follow(inherited[name] + field[previous], flow) * agreement
                totals[name][at] += inherited[name]
    means = {name: total[..., :3] / total[..., 3:] for name, total in totals.items()}
    if "albedo" in means:
        means["albedo"] = (means["albedo"] + detail).clip(0, 1)
    return {name: torch.from_numpy(mean).movedim(-1, 1) for name, mean in means.items()}


def _motion(picture: Image, neighbour: Image) -> tuple[Image, Image]:
    flow = optical_flow(*((brightness(frame).clip(0, 1) * 255).astype(np.uint8) for frame in (picture, neighbour)))
    error = box(strongest(np.abs(picture - follow(neighbour, flow))), 3)
    return flow, MEMORY * ramp(error, 0.06, 0.02)[..., None]
