"""What a .blend file keeps, on each strip."""

import os
from pathlib import Path

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

FORMAT = 1
TARGETS = [
    ("picture", "Picture", "Repaint the frame itself"),
    ("albedo", "Albedo", "Change the colour of a surface, under the same light"),
    ("irradiance", "Irradiance", "Change the light, on the same surfaces"),
    ("material", "Material", "Change roughness (red), metallic (green) or transmission (blue)"),
    ("normal", "Normal", "Change which way a surface faces"),
]
ENGINES = [
    ("auto", "Automatic", "V-RGBX where the server has a GPU and its weights have been chosen, and Lite otherwise"),
    ("lite", "Lite", "Quick, on any machine"),
    ("vrgbx", "V-RGBX", "Invents reflections, shadows and unseen surfaces. Needs a GPU"),
]


class Place(bpy.types.PropertyGroup):
    """A path that survives both Save As and moving the project. Blender remaps no path of an add-on's."""

    absolute: StringProperty()
    relative: StringProperty()

    @property
    def path(self) -> Path:
        return Path(self.absolute)

    def point_at(self, path: Path) -> None:
        """An autosave calls no handler, so it must not be left with the way to the last file."""
        self.absolute, self.relative = str(path), ""

    def before_save(self, project: Path) -> None:
        try:
            self.relative = Path(os.path.relpath(self.absolute, project)).as_posix()
        except ValueError:  # unset, or on another drive
            self.relative = ""

    def after_load(self, project: Path) -> None:
        if self.relative and (project / self.relative).exists():
            self.absolute = os.path.normpath(project / self.relative)


class Key(bpy.types.PropertyGroup):
    frame: IntProperty()  # of the plate, so that the key stays on its picture when the strip is moved or trimmed
    timing: StringProperty()
    target: EnumProperty(items=TARGETS)
    file: PointerProperty(type=Place)
    is_loaded: BoolProperty()  # it came from one of the user's files
    painted_on: StringProperty()  # the decomposition that a pass key is a change against
    tint: FloatVectorProperty(
        name="Tint",
        description="Multiplies the key",
        subtype="COLOR",
        default=(1, 1, 1),
        min=0,
        soft_max=1,
        options=set(),
    )
    exposure: FloatProperty(
        name="Exposure", description="In stops", min=-16, max=16, soft_min=-4, soft_max=4, options=set()
    )
    mask: PointerProperty(name="Inside", description="Where the tint and exposure apply", type=bpy.types.Mask)

    @property
    def can_grade(self) -> bool:
        return not self.is_loaded and self.target != "normal"

    @property
    def gain(self) -> list[float]:
        return [channel * 2**self.exposure if self.can_grade else 1.0 for channel in self.tint]


class Version(bpy.types.PropertyGroup):
    """A finished run. Its `name` is that of its folder."""

    kind: StringProperty()  # decompose, edit or preview
    timing: StringProperty()
    colorspace: StringProperty()  # Blender's name for it
    has_alpha: BoolProperty()
    engine: StringProperty()
    warnings: StringProperty()  # one a line
    wants_key: BoolProperty()
    next_key: IntProperty()


class Shot(bpy.types.PropertyGroup):
    format: IntProperty()
    uid: StringProperty()  # shared by a source, its copies and their results

    # On a source:
    folder: PointerProperty(type=Place)
    looks: CollectionProperty(type=Key)  # `keys` is a method of every Blender struct
    active_look: IntProperty(name="Key", options=set())
    versions: CollectionProperty(type=Version)
    muted_for_edit: BoolProperty()
    engine: EnumProperty(name="Engine", items=ENGINES, options=set())
    handles: IntProperty(
        name="Handles", description="Frames to render beyond each end of the strip", default=8, min=0, options=set()
    )
    with_passes: BoolProperty(
        name="Edited Passes", description="Write the passes of the edit as well", default=True, options=set()
    )
    matte: PointerProperty(name="Limit To", description="Nothing changes outside this mask", type=bpy.types.Mask)
    holdout: PointerProperty(
        name="Protect", description="Nothing changes inside this mask, which passes in front", type=bpy.types.Mask
    )

    # On a result:
    role: StringProperty()  # edit, preview, passes, or pass for those within the last
    shows: StringProperty()  # the version
    given_look: StringProperty()  # a fingerprint, to tell whether the user has adjusted the strip since

    @property
    def active_key(self) -> Key | None:
        return self.looks[self.active_look] if 0 <= self.active_look < len(self.looks) else None

    def places(self) -> list[Place]:
        return [self.folder, *(key.file for key in self.looks)] if self.uid else []


CLASSES = (Place, Key, Version, Shot)
