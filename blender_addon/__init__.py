"""Replate for Blender's Video Sequencer. It installs nothing into Blender's Python: the work is the server's."""

import bpy

from . import handlers, operators, panel, preferences, settings

_CLASSES = (preferences.Preferences, *settings.CLASSES, *operators.CLASSES, *panel.CLASSES)


def register() -> None:
    for each in _CLASSES:
        bpy.utils.register_class(each)
    bpy.types.Strip.replate = bpy.props.PointerProperty(type=settings.Shot)
    bpy.types.Scene.replate_tickets = bpy.props.StringProperty(options={"HIDDEN"})
    handlers.register()


def unregister() -> None:
    handlers.unregister()
    del bpy.types.Scene.replate_tickets
    del bpy.types.Strip.replate
    for each in reversed(_CLASSES):
        bpy.utils.unregister_class(each)
