"""The metrics that need no network. Clips are (T,3,H,W) from 0 to 1."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from replate.imaging import Image, brightness
from replate.tracking.flow import follow, optical_flow

LEAST_ERROR = 1e-6  # 60 dB: one exact frame, such as a wall's flat material, must not make a mean infinite
ROUND_TRIP_PIXELS = 1.0

Motion = list[tuple[Image, Image]]  # from the second frame on: the flow back, and where it holds


def psnr(found: Tensor, true: Tensor) -> float:
    """The mean over frames, in dB."""
    return float(-10 * (found - true).square().mean((1, 2, 3)).clamp(min=LEAST_ERROR).log10().mean())


def ssim(found: Tensor, true: Tensor) -> float:
    from torchmetrics.functional.image import structural_similarity_index_measure as measure  # seconds to import

    pairs = zip(found.split(1), true.split(1), strict=True)
    return float(torch.tensor([measure(*pair, data_range=1.0) for pair in pairs]).mean())


def motion_of(pictures: Tensor) -> Motion:
    greys = [(brightness(picture) * 255).round().astype(np.uint8) for picture in _images(pictures)]
    motion = []
    for before, after in pairwise(greys):
        back, forth = optical_flow(after, before), optical_flow(before, after)
        came_from_inside = follow(np.pad(np.ones_like(before[1:-1, 1:-1]), 1), back) > 0
        returns = np.linalg.norm(back + follow(forth, back), axis=2) < ROUND_TRIP_PIXELS
        motion.append((back, came_from_inside & returns))
    return motion


def flicker(found: Tensor, true: Tensor, motion: Motion) -> float | None:
    """How much a surface's error changes from frame to frame, in 8-bit levels. A steady error counts for nothing."""
    changes = [
        np.abs(after - follow(before, back))[holds].mean()
        for (before, after), (back, holds) in zip(pairwise(_images(found - true)), motion, strict=True)
        if holds.any()
    ]
    return 255 * float(np.mean(changes)) if changes else None


def _images(clip: Tensor) -> list[Image]:
    return list(clip.permute(0, 2, 3, 1).contiguous().numpy())
