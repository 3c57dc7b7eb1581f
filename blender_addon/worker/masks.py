"""Rasterise masks, and tint a key inside one."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np

from .. import timing
from ..plates import working_space
from .stage import Stage, put


def mask(stage: Stage, files: dict[int, Path], mask: str, times: list[int], size: Sequence[int]) -> None:
    """`times` has the timeline frame for each of `files`, which a mask's animation follows."""
    scene, shape = bpy.data.scenes.new("replate"), bpy.data.masks[mask]
    scene.sequencer_colorspace_settings.name = working_space()  # or else a feather is taken for sRGB
    shape.frame_start, shape.frame_end = 0, max(*times, 0) + 2
    strip = scene.sequence_editor_create().strips.new_mask("mask", shape, 1, 0)
    offset = -min(*times, 0)
    timing.shift(strip, offset)
    timing.set_visible(strip, range(max(times) + offset + 1))
    stage.render(scene, dict(zip(np.add(times, offset).tolist(), files.values(), strict=True)), size, False, "16")


def grade(stage: Stage, files: dict[int, Path], key: str, gain: list[float], inside: str | None) -> None:
    pixels = _read(key)
    rgb, alpha = pixels[..., :3], pixels[..., 3:]
    if key.endswith(".png"):
        rgb[:] = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) * alpha
    cover = _read(inside)[..., :1] if inside else 1
    if inside and np.shape(cover) != alpha.shape:
        raise ValueError(f"{key} is no longer the size of the strip")
    rgb *= 1 + (np.array(gain) - 1) * cover
    image = bpy.data.images.new("key", pixels.shape[1], pixels.shape[0], alpha=True, float_buffer=True, is_data=True)
    # The server allows a half-float key its rounding, so what lies outside the mask counts as unchanged.
    image.pixels.foreach_set(pixels.clip(-65504, 65504).astype(np.float16).astype(np.float32).ravel())
    image.file_format = "OPEN_EXR"
    image.save(filepath=str(stage.work / "graded.exr"))
    put(stage.work / "graded.exr", *files.values())


def _read(path: str) -> np.ndarray:
    """(H,W,4), as stored."""
    image = bpy.data.images.load(path)
    image.colorspace_settings.is_data = True
    image.alpha_mode = "CHANNEL_PACKED"
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels
