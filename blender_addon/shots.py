"""A source strip, with its settings, its folder and the results that lie above it."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene, Strip

from . import preferences, timing
from .hostlink import LinkError, Result, file_name, read_result
from .settings import FORMAT, Shot, Version


def absolute(path: str, owner: Any) -> Path:
    return Path(os.path.normpath(bpy.path.abspath(path, library=owner.id_data.library)))


def all_strips(scene: Scene) -> list[Strip]:
    return list(scene.sequence_editor.strips_all) if scene.sequence_editor else []


def working_in(scene: Scene) -> Any:
    """Blender 5 crashes on touching a strip's modifiers while the workspace has no sequencer scene."""
    return bpy.context.temp_override(scene=scene, sequencer_scene=scene)


def level_of(strip: Strip) -> Any:
    """The meta strip or sequence editor that holds it. Both have `strips` and `channels`."""
    return strip.parent_meta() or strip.id_data.sequence_editor


@dataclass
class Source:
    """Valid within one operator or timer call: undo frees every strip."""

    strip: Strip

    @property
    def scene(self) -> Scene:
        return self.strip.id_data

    @property
    def shot(self) -> Shot:
        return self.strip.replate

    @cached_property
    def clock(self) -> timing.Clock:
        return timing.Clock.of(self.scene, self.strip)

    @property
    def uid(self) -> str:
        """Given on first use, so that a strip which Replate never touched stores nothing."""
        if not self.shot.uid:
            self.shot.format, self.shot.uid = FORMAT, secrets.token_hex(4)
        return self.shot.uid

    @property
    def folder(self) -> Path:
        shot = self.shot
        if not shot.folder.absolute:
            shot.folder.point_at(preferences.results_folder() / f"{file_name(self.strip.name)}_{self.uid}")
        return shot.folder.path

    def check_format(self) -> None:
        if self.shot.format > FORMAT:
            raise LinkError(
                f"{self.strip.name} was set up by a newer Replate: upgrade, and run `replate install blender`"
            )

    def playhead(self) -> int:
        """As a frame of the plate."""
        if self.scene.frame_current not in timing.visible(self.strip):
            raise LinkError(f"The playhead is outside {self.strip.name}: move it onto the strip")
        return self.clock.plate(self.scene.frame_current)

    def frames(self) -> range:
        """The plate frames that a run covers."""
        if any(effect.type == "SPEED" for effect, _ in self.effects()):
            return self.clock.frames
        return self.clock.covering(timing.visible(self.strip), self.shot.handles)

    def effects(self) -> Iterator[tuple[Strip, str]]:
        """The effect strips that read this source or its edit, each with the name of that input."""
        ours = [self.strip, *self.results("edit")]
        for strip in level_of(self.strip).strips:
            yield from ((strip, name) for name in ("input_1", "input_2") if getattr(strip, name, None) in ours)

    def results(self, role: str) -> list[Strip]:
        """Those that lie over it, or else the one that it has been moved away from. Blender lengthens a copy's name."""
        own = self._results_anywhere(role)
        over = [strip for strip in own if _shared_frames(strip, self.strip) > 0]
        return over or sorted(own, key=lambda strip: len(strip.name))[:1]

    def copies(self, role: str) -> list[Strip]:
        """Results that the user has put to use elsewhere on the timeline."""
        results = self.results(role)
        return [strip for strip in self._results_anywhere(role) if strip not in results]

    def parts(self) -> list["Source"]:
        """This source, and all that has been split or duplicated from it."""
        return [Source(strip) for strip in relatives(self.scene, self.uid) if not strip.replate.role]

    def _results_anywhere(self, role: str) -> list[Strip]:
        kin = [strip for strip in relatives(self.scene, self.shot.uid) if strip.replate.role == role]
        return sorted(filter(self._is_under, kin), key=lambda strip: -_shared_frames(strip, self.strip))

    def _is_under(self, result: Strip) -> bool:
        """The parts of a source that was split share a result that was not."""
        owner, strip = _nearest_source(result), self.strip
        is_beside = owner and (owner.channel, owner.parent_meta()) == (strip.channel, strip.parent_meta())
        return owner == strip or bool(is_beside and _shared_frames(result, strip) > 0)

    def shown(self, role: str = "edit") -> Version | None:
        return next((self.shot.versions.get(strip.replate.shows) for strip in self.results(role)), None)

    def versions(self, kind: str) -> list[Version]:
        return [version for version in self.shot.versions if version.kind == kind]

    def decomposition(self) -> Version | None:
        fitting = [version for version in self.versions("decompose") if version.timing == self.clock.timing]
        return fitting[-1] if fitting else None

    def read(self, version: Version) -> Result:
        if version.timing != self.clock.timing:
            raise LinkError(f"{self.strip.name} has been retimed since {version.name}: undo that, or render again")
        return read_result(self.folder / version.name)


def relatives(scene: Scene, uid: str) -> list[Strip]:
    return [strip for strip in all_strips(scene) if uid and strip.replate.uid == uid]


def _shared_frames(first: Strip, second: Strip) -> int:
    return timing.overlap(timing.visible(first), timing.visible(second))


def _nearest_source(result: Strip) -> Strip | None:
    """Splitting or duplicating a strip copies its uid, so a result belongs to the copy that it lies over."""

    def closeness(source: Strip) -> tuple[bool, int, bool, int]:
        shared = _shared_frames(source, result)
        below = result.channel - source.channel
        return source.parent_meta() == result.parent_meta(), shared, below > 0, -abs(below)

    sources = [strip for strip in relatives(result.id_data, result.replate.uid) if not strip.replate.role]
    return max(sources, key=closeness, default=None)


def active_source(context: Any) -> Source | None:
    """The active strip, or the source of an active result."""
    scene = getattr(context, "sequencer_scene", context.scene)
    strip = scene.sequence_editor.active_strip if scene and scene.sequence_editor else None
    if strip and strip.replate.role == "pass":
        strip = strip.parent_meta() or strip
    if strip and strip.replate.role:
        strip = _nearest_source(strip)
    return Source(strip) if strip and strip.type in ("MOVIE", "IMAGE") else None


def find_source(uid: str, scene_name: str, strip_name: str) -> Source | None:
    """Names only settle which copy is meant, as the user may have changed them."""
    found = [strip for scene in bpy.data.scenes for strip in relatives(scene, uid) if not strip.replate.role]
    best = max(found, key=lambda strip: (strip.id_data.name == scene_name, strip.name == strip_name), default=None)
    return Source(best) if best else None
