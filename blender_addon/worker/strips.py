"""Render out one strip's source: its timing and colour space, without its look."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.types import Scene, Strip

from .. import timing
from ..shots import working_in
from .stage import Stage

NEUTRAL: dict[str, dict[str, Any]] = {
    "": {
        **{"blend_type": "ALPHA_OVER", "blend_alpha": 1, "color_multiply": 1, "color_saturation": 1},
        **dict.fromkeys(("mute", "use_flip_x", "use_flip_y", "use_proxy"), False),
    },
    "transform": {"offset_x": 0, "offset_y": 0, "scale_x": 1, "scale_y": 1, "rotation": 0, "filter": "NEAREST"},
    "crop": dict.fromkeys(("min_x", "max_x", "min_y", "max_y"), 0),
}


def plate(stage: Stage, files: dict[int, Path], strip: str, size: Sequence[int], alpha: bool, depth: str) -> None:
    scene = stage.scene
    source = _isolate(scene, strip)
    if timing.Clock.of(scene, source).step < 0:
        source.use_reverse_frames = False  # the numbers stay the source's, and a movie decodes far quicker forwards
    clock = timing.Clock.of(scene, source)
    offset = 1 - clock.timeline(min(files))  # a render cannot start before frame 0
    on_timeline = {clock.timeline(frame) + offset: path for frame, path in files.items()}
    timing.shift(source, offset)
    timing.set_visible(source, timing.hull(*on_timeline))
    stage.render(scene, on_timeline, size, alpha, depth)


def _isolate(scene: Scene, name: str) -> Strip:
    editor = scene.sequence_editor
    scene.animation_data_clear()
    if editor.meta_stack:
        editor.display_stack(None)
    while meta := editor.strips_all[name].parent_meta():
        meta.separate()
    strip = editor.strips[name]
    with working_in(scene):
        strip.modifiers.clear()
    while other := next((other for other in editor.strips if other != strip), None):
        editor.strips.remove(other)
    editor.channels[strip.channel].mute = False
    for part, values in NEUTRAL.items():
        for attribute, value in values.items():
            setattr(getattr(strip, part) if part else strip, attribute, value)
    return strip
