"""The Replate tab of the Sequencer's sidebar, in the order of the work."""

import textwrap
from typing import Any

import bpy

from .hostlink import LinkError
from .runs import Run
from .session import session
from .settings import Key
from .shots import Source, active_source

SERVER_ICONS = {"stopped": "RADIOBUT_OFF", "starting": "TIME", "ready": "CHECKMARK", "failed": "ERROR"}
CHARACTER_WIDTH, MARGINS = 6.2, 85  # in pixels, at a scale of 1


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    """Blender cuts a long label short, and the cure is at the end of a message."""
    width = context.region.width / (context.preferences.system.ui_scale or 1)
    column = layout.column(align=True)
    for number, line in enumerate(textwrap.wrap(text, max(int((width - MARGINS) / CHARACTER_WIDTH), 16))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


class KeyList(bpy.types.UIList):
    bl_idname = "REPLATE_UL_keys"

    def draw_item(self, context: Any, layout: Any, shot: Any, key: Key, icon: int, owner: Any, name: str) -> None:
        source = active_source(context)
        assert source
        clock, row = source.clock, layout.row()
        if key.timing != clock.timing:
            row.label(text=f"Retimed since: {key.target}", icon="ERROR")
            return
        row.active = key.frame in clock.frames
        row.label(text=f"Frame {clock.timeline(key.frame)}: {key.target}", icon="KEYFRAME_HLT")
        row.operator("replate.go_to", text="", icon="TIME", emboss=False).frame = clock.timeline(key.frame)


class VersionMenu(bpy.types.Menu):
    bl_idname, bl_label = "REPLATE_MT_versions", "Version"

    def draw(self, context: Any) -> None:
        source = active_source(context)
        for version in reversed(source.versions("edit") if source else []):
            self.layout.operator("replate.show_version", text=version.name).version = version.name
        self.layout.operator("replate.show_version", text="Original").version = ""


class Panel(bpy.types.Panel):
    bl_idname, bl_label, bl_category = "REPLATE_PT_strip", "Replate", "Replate"
    bl_space_type, bl_region_type = "SEQUENCE_EDITOR", "UI"

    def draw(self, context: Any) -> None:
        layout, source = self.layout, active_source(context)
        _server(layout, context)
        try:
            if not source:
                raise LinkError("Select a movie or image strip")
            source.check_format()
        except LinkError as error:
            paragraph(layout, context, str(error), "INFO")
            source = None
        if source:
            _work(layout, source)
        for run in session.runs:
            _run(layout.box(), context, run)
        if source:
            _result(layout, context, source)


def _server(layout: Any, context: Any) -> None:
    session.wants_status = True
    server, row = session.link.server, layout.row()
    paragraph(row, context, server.describe(), SERVER_ICONS[server.state])
    if server.state == "failed" or any(run.job and run.job.state == "lost" for run in session.runs):
        layout.operator("replate.connect", icon="FILE_REFRESH")
    else:
        row.operator("replate.connect", text="", icon="FILE_REFRESH")
    if not server.has_model:
        paragraph(layout, context, "The first Decompose downloads a model of 88 MB", "IMPORT")


def _fields(layout: Any) -> Any:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def _work(layout: Any, source: Source) -> None:
    shot = source.shot
    layout.label(text=source.strip.name, icon="SEQUENCE", translate=False)
    fields = _fields(layout)
    fields.prop(shot, "engine")
    fields.prop(shot, "handles")
    layout.operator("replate.decompose", icon="RENDERLAYERS")
    row = layout.row(align=True)
    row.operator_menu_enum("replate.add_key", "target", text="Add Key", icon="ADD")
    row.operator("replate.remove_key", text="", icon="REMOVE")
    if shot.looks:
        layout.template_list(KeyList.bl_idname, "", shot, "looks", shot, "active_look", rows=2)
    if key := shot.active_key:
        _key(layout.box(), key)
    fields = _fields(layout)
    fields.prop(shot, "matte")
    fields.prop(shot, "holdout")
    if source.decomposition():
        fields.prop(shot, "with_passes")
    row = layout.row(align=True)
    row.scale_y, row.enabled = 1.3, bool(shot.looks)
    row.operator("replate.preview_frame", icon="RENDER_STILL")
    row.operator("replate.render_edit", icon="RENDER_ANIMATION")
    if source.results("preview"):
        layout.operator("replate.remove_preview", icon="X")


def _key(layout: Any, key: Key) -> None:
    row = layout.row(align=True)
    row.operator("replate.paint_key", icon="BRUSH_DATA")
    row.operator("replate.edit_key_outside", icon="WINDOW")
    row.operator("replate.load_key", icon="FILEBROWSER")
    if key.is_loaded:
        layout.label(text=key.file.path.name, icon="FILE_IMAGE", translate=False)
    if key.can_grade:
        fields = _fields(layout)
        for name in ("tint", "exposure", "mask"):
            fields.prop(key, name)


def _run(layout: Any, context: Any, run: Run) -> None:
    row = layout.row()
    row.label(text=run.title, translate=False)
    is_over = bool(run.problem) and not run.is_pending
    row.operator("replate.cancel", text="Dismiss" if is_over else "Cancel").number = run.number
    if run.problem:
        paragraph(layout, context, run.problem, "ERROR")
    else:
        fraction, text = run.progress
        layout.progress(factor=fraction, text=text, translate=False)


def _result(layout: Any, context: Any, source: Source) -> None:
    edit = source.shown()
    if source.versions("edit"):
        row = layout.split(factor=0.4)
        row.label(text="Version")
        row.menu(VersionMenu.bl_idname, text=edit.name if edit else "Original")
    version = source.shown("preview") or edit or source.decomposition()
    if not version:
        return
    layout.label(text=f"Made by {version.engine}", icon="INFO")
    for warning in version.warnings.splitlines():
        paragraph(layout, context, warning, "ERROR")
    if version.wants_key and version.timing == source.clock.timing:
        frame = source.clock.timeline(version.next_key)
        layout.operator("replate.go_to", text=f"Another key would help at {frame}", icon="KEYFRAME").frame = frame


CLASSES = (KeyList, VersionMenu, Panel)
