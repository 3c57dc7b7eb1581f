"""A contact sheet: labelled clips, one to a line, for looking at."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from replate.files import written_whole

COLUMNS, LEAST_WIDTH, LABEL_HEIGHT = 4, 192, 18


def strip_of(clip: Tensor) -> np.ndarray:
    """The first frame, the last and some between, side by side in 8 bits."""
    chosen = torch.linspace(0, len(clip) - 1, min(COLUMNS, len(clip))).round().long()
    strip = rearrange((clip[chosen].clamp(0, 1) * 255).round().byte(), "t c h w -> h (t w) c").numpy()
    zoom = -(-LEAST_WIDTH // clip.shape[-1])
    return strip.repeat(zoom, 0).repeat(zoom, 1)


def write_sheet(path: Path, strips: Mapping[str, np.ndarray]) -> None:
    lines = []
    for label, strip in strips.items():
        band = np.full((LABEL_HEIGHT, strip.shape[1], 3), 32, np.uint8)
        cv2.putText(band, label.replace("→", "->"), (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3, 1, cv2.LINE_AA)
        lines += [band, strip]
    with written_whole(path) as partial:
        partial.write_bytes(cv2.imencode(".png", np.vstack(lines)[..., ::-1])[1].tobytes())
