from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

# Without it, Blender shows a path that starts with // as an error.
RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"}


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    folder: StringProperty(
        name="Folder",
        description="For keys and results. // is the .blend file's folder, or your home folder until it is saved",
        default="//replate",
        subtype="DIR_PATH",
        options=RELATIVE,
    )
    server: StringProperty(
        name="Server",
        description="HOST:PORT of a render server. Leave it empty to use this machine. Then press Connect",
    )
    shared_storage: BoolProperty(
        name="Server Sees My Files", description="It has the same paths as this machine, so nothing is uploaded"
    )

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "folder")
        self.layout.prop(self, "server", placeholder="This machine")
        if self.server:
            self.layout.prop(self, "shared_storage")


def current() -> Preferences:
    return bpy.context.preferences.addons[__package__].preferences


def results_folder() -> Path:
    project = Path(bpy.data.filepath).parent if bpy.data.filepath else Path.home()
    return project / Path(current().folder.removeprefix("//")).expanduser()
