"""Rasterise masks, and tint a key inside one."""

from collections.abc import Sequence
from pathlib import Path

import bpy
from bpy.types import Scene, Strip

from .. import timing
from ..plates import working_space
from ..shots import working_in
from .stage import Stage


def mask(stage: Stage, files: dict[int, Path], mask: str, times: list[int], size: Sequence[int]) -> None:
    """`times` has the timeline frame for each of `files`, which a mask's animation follows."""
    scene, shape, offset = _linear_scene(), bpy.data.masks[mask], -min(*times, 0)
    shape.frame_start, shape.frame_end = 0, max(*times, 0) + 2
    for channel in (1, 2):
        strip = scene.sequence_editor.strips.new_mask("mask", shape, channel, offset)
        timing.set_visible(strip, range(max(times) + offset + 1))
    # Blender never sets a mask's top right pixel, so the upper strip covers it with its neighbour.
    strip.crop.min_x, strip.crop.max_x, strip.crop.min_y = size[0] - 2, 1, size[1] - 1
    strip.transform.offset_x, strip.transform.filter, strip.blend_type = 1, "NEAREST", "ALPHA_OVER"
    on_timeline = {time + offset: path for time, path in zip(times, files.values(), strict=True)}
    stage.render(scene, on_timeline, size, False, "16")


def grade(
    stage: Stage, files: dict[int, Path], key: str, gain: list[float], inside: str, size: Sequence[int], alpha: bool
) -> None:
    scene = _linear_scene()
    scene.render.resolution_x, scene.render.resolution_y = size
    with working_in(scene):
        modifier = _still(scene, key, 2).modifiers.new("gain", "COLOR_BALANCE")
    modifier.color_balance.correction_method, modifier.color_balance.slope = "OFFSET_POWER_SLOPE", gain
    if inside:
        modifier.input_mask_strip = _still(scene, inside, 1)
        modifier.input_mask_strip.mute = True
    # The server allows a half-float key its rounding, so what lies outside the mask counts as unchanged.
    stage.render(scene, dict.fromkeys([1], *files.values()), size, alpha, "16")


def _linear_scene() -> Scene:
    scene = bpy.data.scenes.new("replate")
    scene.sequencer_colorspace_settings.name = working_space()
    scene.sequence_editor_create()
    return scene


def _still(scene: Scene, path: str, channel: int) -> Strip:
    strip = scene.sequence_editor.strips.new_image("still", path, channel, 1, fit_method="STRETCH")
    strip.use_float = True
    if path.endswith(".exr"):
        strip.colorspace_settings.name = working_space()
    return strip
