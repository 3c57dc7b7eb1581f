"""The buttons. Scripts can call them too, as bpy.ops.replate.NAME."""

from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from . import actions, keys, timeline
from .hostlink import LinkError
from .session import describe, session
from .settings import TARGETS, Key
from .shots import Source, absolute, active_source


class OnSource:
    bl_options: ClassVar[set[str]] = {"UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        source = active_source(context)
        return bool(source and source.scene.is_editable)

    def execute(self: Any, context: Any) -> set[str]:
        source = active_source(context)
        assert source
        try:
            source.check_format()
            self.run(source)
        except (LinkError, OSError) as error:
            self.report({"ERROR"}, describe(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class OnKey(OnSource):
    @classmethod
    def poll(cls, context: Any) -> bool:
        source = active_source(context)
        return super().poll(context) and bool(source and source.shot.active_key)

    def run(self: Any, source: Source) -> None:
        self.run_on(source, source.shot.active_key)


class Connect(bpy.types.Operator):
    """Find or start the render server, and pick up any job that was lost"""

    bl_idname, bl_label = "replate.connect", "Connect"

    def execute(self, context: Any) -> set[str]:
        try:
            session.connect()
        except LinkError as error:
            self.report({"ERROR"}, str(error))
        return {"FINISHED"}


class Decompose(OnSource, bpy.types.Operator):
    """Split the strip into albedo, normal, material, irradiance and residual. Only pass keys need this"""

    bl_idname, bl_label = "replate.decompose", "Decompose"

    def run(self, source: Source) -> None:
        actions.decompose(source)


class AddKey(OnSource, bpy.types.Operator):
    """Start a key at the playhead, from the current result"""

    bl_idname, bl_label = "replate.add_key", "Add Key"
    target: EnumProperty(name="On", items=TARGETS)

    def run(self, source: Source) -> None:
        actions.add_key(source, self.target)


class RemoveKey(OnKey, bpy.types.Operator):
    """Remove this key. Its file stays"""

    bl_idname, bl_label = "replate.remove_key", "Remove Key"

    def run_on(self, source: Source, key: Key) -> None:
        keys.save_paint([key])
        source.shot.looks.remove(source.shot.active_look)
        source.shot.active_look = max(source.shot.active_look - 1, 0)


class PaintKey(OnKey, bpy.types.Operator):
    """Paint this key in the Image Editor"""

    bl_idname, bl_label = "replate.paint_key", "Paint"

    def run_on(self, source: Source, key: Key) -> None:
        image = keys.open_image(source, key)
        space = _image_editor().spaces.active
        space.image, space.ui_mode, space.show_region_tool_header = image, "PAINT", True


class EditKeyOutside(OnKey, bpy.types.Operator):
    """Open this key in the image editor named in Preferences > File Paths. Save it there under the same name"""

    bl_idname, bl_label = "replate.edit_key_outside", "Outside"

    def run_on(self, source: Source, key: Key) -> None:
        keys.release(source, key)
        try:
            bpy.ops.image.external_edit(filepath=str(key.file.path))
        except RuntimeError:
            raise LinkError(f"No editor opened {key.file.path}: name one in Preferences > File Paths") from None


class LoadKey(OnKey, bpy.types.Operator):
    """Use a picture of your own for this key. It is read afresh for each render"""

    bl_idname, bl_label = "replate.load_key", "Load"
    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run_on(self, source: Source, key: Key) -> None:
        keys.load(key, absolute(self.filepath, source.scene))


class GoTo(OnSource, bpy.types.Operator):
    """Move the playhead to this frame"""

    bl_idname, bl_label, bl_options = "replate.go_to", "Go to Frame", {"INTERNAL"}
    frame: IntProperty()

    def run(self, source: Source) -> None:
        source.scene.frame_current = self.frame


class PreviewFrame(OnSource, bpy.types.Operator):
    """Render only the frame at the playhead, ahead of other jobs"""

    bl_idname, bl_label = "replate.preview_frame", "Preview Frame"

    def run(self, source: Source) -> None:
        actions.edit(source, preview=True)


class RemovePreview(OnSource, bpy.types.Operator):
    """Take the previewed frame off the timeline"""

    bl_idname, bl_label = "replate.remove_preview", "Remove Preview"

    def run(self, source: Source) -> None:
        timeline.show_preview(source, None)


class RenderEdit(OnSource, bpy.types.Operator):
    """Carry the keys through the strip, as a new version"""

    bl_idname, bl_label = "replate.render_edit", "Render Edit"

    def run(self, source: Source) -> None:
        actions.edit(source)


class ShowVersion(OnSource, bpy.types.Operator):
    """Lay this version over the source, in line with it"""

    bl_idname, bl_label = "replate.show_version", "Show Version"
    version: StringProperty(description="Such as v002. Empty shows the source", options={"SKIP_SAVE"})

    def run(self, source: Source) -> None:
        edits = {version.name: version for version in source.versions("edit")}
        if self.version and self.version not in edits:
            raise LinkError(f"{source.strip.name} has no version {self.version}: choose one from the menu")
        timeline.show_edit(source, edits.get(self.version))


class Cancel(bpy.types.Operator):
    """Stop this job, or dismiss its message"""

    bl_idname, bl_label = "replate.cancel", "Cancel"
    number: IntProperty(description="Of the run. 0 means all of them", options={"SKIP_SAVE"})

    def execute(self, context: Any) -> set[str]:
        for run in [run for run in session.runs if self.number in (0, run.number)]:
            session.cancel(run)
        return {"FINISHED"}


def _image_editor() -> Any:
    windows = bpy.context.window_manager.windows
    areas = [area for window in windows for area in window.screen.areas if area.ui_type == "IMAGE_EDITOR"]
    if areas:
        return areas[0]
    bpy.ops.wm.window_new()
    area = windows[-1].screen.areas[0]
    area.ui_type = "IMAGE_EDITOR"
    return area


CLASSES = (
    *(Connect, Decompose, AddKey, RemoveKey, PaintKey, EditKeyOutside, LoadKey, GoTo),
    *(PreviewFrame, RemovePreview, RenderEdit, ShowVersion, Cancel),
)
