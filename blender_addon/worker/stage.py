"""Render a scene's sequencer to scene-linear EXR, with nothing added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import bpy
from bpy.types import Scene

NEUTRAL = {
    "resolution_percentage": 100,
    "pixel_aspect_x": 1,
    "pixel_aspect_y": 1,
    "frame_map_old": 100,
    "frame_map_new": 100,
    "dither_intensity": 0,
    **dict.fromkeys(("use_sequencer", "use_overwrite", "use_file_extension"), True),
    **dict.fromkeys(("use_compositing", "use_border", "use_stamp", "use_multiview", "use_placeholder"), False),
    **dict.fromkeys(("use_render_cache", "use_freestyle"), False),
}


@dataclass
class Stage:
    work: Path
    scene: Scene  # the user's

    def render(self, scene: Scene, files: Mapping[int, Path], size: Sequence[int], alpha: bool, depth: str) -> None:
        """`files` are by timeline frame. Each appears whole, as soon as it is ready."""
        _neutralise(scene, size, alpha, depth)
        # Blender would read # and braces in the folder's name as templates.
        scene.render.filepath = "//rendered/######"

        def deliver(*_: object) -> None:
            put(self.work / "rendered" / f"{scene.frame_current:06d}.exr", files[scene.frame_current])

        bpy.app.handlers.render_write.append(deliver)
        # Whole runs, since Blender closes a movie after each render and has to seek again.
        for _, run in groupby(enumerate(sorted(files)), lambda at: at[1] - at[0]):
            frames = [frame for _, frame in run]
            scene.frame_start, scene.frame_end, scene.frame_step = frames[0], frames[-1], 1
            bpy.ops.render.render(animation=True, scene=scene.name)
        bpy.app.handlers.render_write.remove(deliver)


def put(made: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():  # another run may have made it meanwhile, and be reading it
        made.replace(target)


def _neutralise(scene: Scene, size: Sequence[int], alpha: bool, depth: str) -> None:
    render, output = scene.render, scene.render.image_settings
    for name, value in NEUTRAL.items():
        setattr(render, name, value)
    render.resolution_x, render.resolution_y = size
    if hasattr(output, "media_type"):
        output.media_type = "IMAGE"
    output.file_format, output.color_management = "OPEN_EXR", "FOLLOW_SCENE"
    output.color_mode, output.color_depth, output.exr_codec = "RGBA" if alpha else "RGB", depth, "ZIP"
    output.use_preview = False
