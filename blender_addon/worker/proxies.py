"""Build Blender's own proxies for a result, where its strip will look for them."""

from pathlib import Path

import bpy

from .stage import Stage, put


def proxy(stage: Stage, files: dict[int, Path], frames: list[str], sizes: list[int], colorspace: str) -> None:
    """`files` is the marker to leave when all is done, since the proxies' names are Blender's affair."""
    first, window = Path(frames[0]), bpy.context.window_manager.windows[0]
    if hasattr(bpy.data, "colorspace"):
        bpy.ops.wm.set_working_color_space(working_space=colorspace, convert_colors=False)
        window.workspace.sequencer_scene = stage.scene
    strip = stage.scene.sequence_editor_create().strips.new_image("edit", str(first), 1, 1)
    for frame in frames[1:]:
        strip.elements.append(Path(frame).name)
    strip.colorspace_settings.name, strip.select, strip.use_proxy = colorspace, True, True
    for size in (25, 50, 75, 100):
        setattr(strip.proxy, f"build_{size}", size in sizes)
    strip.proxy.use_proxy_custom_directory, strip.proxy.directory = True, str(stage.work / "proxies")
    area = window.screen.areas[0]
    area.type = "SEQUENCE_EDITOR"
    with bpy.context.temp_override(window=window, area=area):
        bpy.ops.sequencer.rebuild_proxy()
    for made in sorted((stage.work / "proxies").rglob("*_proxy.*")):
        put(made, first.parent / "BL_proxy" / made.relative_to(stage.work / "proxies"))
    for marker in files.values():
        marker.touch()
