"""Put results on the timeline, directly above their source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Strip

from . import timing
from .channels import room_above
from .hostlink import LinkError, Result
from .look import Look, clear_animation, copy_drivers
from .settings import FORMAT, Version
from .shots import Source, all_strips, level_of

COLOURS = {"edit": "COLOR_05", "preview": "COLOR_03", "passes": "COLOR_09", "pass": "NONE"}
PICTURES = ("edit", "albedo", "irradiance", "residual")  # all else is data
SMOOTH_PIXELS = 1280 * 720  # the most that plays well from EXR without a proxy


@dataclass
class Layer:
    """One sequence of a result, as it lies against its source."""

    source: Source
    version: Version
    result: Result
    name: str

    @property
    def frames(self) -> range:
        """On the timeline, with its handles."""
        clock = self.source.clock
        return timing.hull(clock.timeline(self.result.frames[0]), clock.timeline(self.result.frames[-1]))

    @property
    def shown(self) -> range:
        """The source's frames that it covers."""
        frames = timing.visible(self.source.strip)
        covered = [frame for frame in frames if self.source.clock.plate(frame) in self.result.frames]
        return timing.hull(*covered) if covered else range(0)

    def check(self) -> None:
        if not self.shown:
            raise LinkError(
                f"{self.version.name} has none of the frames that {self.source.strip.name} shows: render again"
            )
        for frame in self.result.frames:
            if not self.result.path(self.name, frame).is_file():
                raise LinkError(f"{self.result.path(self.name, frame)} is missing: restore it, or render again")

    def add(self, level: Any, channel: int, role: str, look: Look) -> Strip:
        frames, source = self.frames, self.source
        start = min(timing.content(source.strip).start, frames.start) if look.counts_from_start else frames.start
        numbers = [source.clock.origin + source.clock.step * max(at, frames.start) for at in range(start, frames.stop)]
        paths = [self.result.path(self.name, number) for number in numbers]
        title = f"{source.strip.name[:40]} {self.name if role == 'pass' else self.version.name}"
        strip = _new_sequence(level, title, paths, start, measure=role != "pass")
        timing.set_visible(strip, self.shown)
        strip.channel, strip.directory = channel, _as_stored(strip.directory)
        if self.name not in PICTURES:
            strip.colorspace_settings.is_data = True
        else:
            strip.colorspace_settings.name = self.version.colorspace
        strip.alpha_mode = "PREMUL"
        look.put_on(strip)
        if role != "pass":
            copy_drivers(source.strip, strip)
        _mark(strip, source, role, self.version.name)
        return strip

    def check_whole(self) -> None:
        if self.shown != timing.visible(self.source.strip):
            name = self.source.strip.name
            raise LinkError(f"{name} has grown beyond {self.version.name}: trim it back, or render again")


def show_edit(source: Source, version: Version | None) -> None:
    """Replaces the edit above the source. With no version, the source shows again."""
    layer = _layer(source, version, "edit") if version else None
    passes = _pass_layers(source, version)
    old = source.results("edit")
    others = _other_parts(source)
    is_adjusted = bool(old) and _is_adjusted(old[0])
    look = _look_moved_to(old[0], source) if is_adjusted else Look.of(source.strip)
    effects = list(source.effects())
    would_show = bool(layer and (layer.version.has_alpha or look.is_see_through or is_adjusted or effects))
    if layer and would_show:
        layer.check_whole()  # the source is about to be muted, and the rest would be black
    if layer and not old:
        room_above(source.strip, layer.shown)  # raises, if it must, while nothing has changed
    _feed(effects, source.strip)  # or else removing the edit would remove the effect
    _hand_over(source.copies("edit"))
    _remove([*old, *source.results("preview")])
    _clear_passes(source)
    if layer:
        strip = layer.add(level_of(source.strip), room_above(source.strip, layer.shown), "edit", look)
        if is_adjusted:
            strip.replate.given_look = ""
        _use_proxy(strip, layer.result)
        _feed(effects, strip)
    _mute(source, would_show)
    _add_passes(source, passes)
    _keep_active(source)
    for other, shown in others:
        if shown and not other.results("edit"):
            show_edit(other, shown)


def show_passes(source: Source) -> None:
    passes = _pass_layers(source, source.shown())
    _clear_passes(source)
    _add_passes(source, passes)
    _keep_active(source)


def show_preview(source: Source, version: Version | None) -> None:
    layer = _layer(source, version, "edit") if version else None
    _remove(source.results("preview"))
    if layer:
        below = _top(source)
        layer.add(level_of(below), room_above(below, layer.shown), "preview", Look.of(below))
    _keep_active(source)


def unmute_uncovered() -> None:
    """Deleting an edit by hand must not leave its shot black."""
    for scene in (scene for scene in bpy.data.scenes if scene.is_editable):
        for source in (Source(strip) for strip in all_strips(scene) if strip.mute):
            if source.shot.muted_for_edit and source.shot.format <= FORMAT and not source.results("edit"):
                _mute(source, False)


def wants_proxy(result: Result) -> bool:
    return result.size[0] * result.size[1] > SMOOTH_PIXELS and len(result.frames) > 1


def proxy_sizes() -> list[int]:
    """Half size, and whatever the project's previews are set to: Blender uses no proxy of another size."""
    spaces = [area.spaces.active for screen in bpy.data.screens for area in screen.areas]
    asked = {space.proxy_render_size for space in spaces if space and space.type == "SEQUENCE_EDITOR"}
    return [size for size in (25, 50, 75, 100) if size == 50 or f"PROXY_{size}" in asked]


def _use_proxy(strip: Strip, result: Result) -> None:
    if wants_proxy(result):
        strip.use_proxy = True
        for size in (25, 50, 75, 100):
            setattr(strip.proxy, f"build_{size}", size in proxy_sizes())


def _layer(source: Source, version: Version, name: str) -> Layer:
    layer = Layer(source, version, source.read(version), name)
    layer.check()
    return layer


def _pass_layers(source: Source, edit: Version | None) -> list[Layer]:
    """The edit's own passes, and the plate's for those that it lacks."""
    layers: dict[str, Layer] = {}
    for version in filter(None, (source.decomposition(), edit)):
        if (source.folder / version.name).is_dir():  # a decomposition may have been deleted to save room
            result = source.read(version)
            layers |= {name: Layer(source, version, result, name) for name in result.sequences if name != "edit"}
    return [layer for layer in layers.values() if layer.shown]


def _is_adjusted(strip: Strip) -> bool:
    return bool(Look.of(strip).fingerprint != strip.replate.given_look)


def _look_moved_to(edit: Strip, source: Source) -> Look:
    """A trim changes the length, and leaves the animation where it is."""
    look, was, now = Look.of(edit), timing.visible(edit), timing.visible(source.strip)
    if len(was) == len(now):
        look.delay(now.start - was.start)
    return look


def _clear_passes(source: Source) -> None:
    """Passes that the user has built something from are theirs."""
    _hand_over(source.copies("passes"))
    for meta in source.results("passes"):
        inputs = [getattr(strip, name, None) for strip in level_of(meta).strips for name in ("input_1", "input_2")]
        is_used = meta in inputs or any(not each.replate.role or _is_adjusted(each) for each in (meta, *meta.strips))
        (_hand_over if is_used else _remove)([meta])


def _hand_over(strips: list[Strip]) -> None:
    """From here on they are ordinary strips."""
    for strip in strips:
        for each in (strip, *(strip.strips if strip.type == "META" else ())):
            if each.replate.role:
                each.replate.uid = each.replate.role = each.replate.shows = ""


def _add_passes(source: Source, layers: list[Layer]) -> None:
    if not layers:
        return
    below, level = _top(source), level_of(source.strip)
    frames = timing.hull(*(frame for layer in layers for frame in (layer.shown[0], layer.shown[-1])))
    channel = room_above(below, frames)
    meta = level.strips.new_meta(f"{source.strip.name[:40]} passes", _spare_channel(level), frames.start)
    look = Look.of(below).framing()
    for number, layer in enumerate(reversed(layers), 1):  # the first pass on top
        layer.add(meta, number, "pass", look)
    timing.set_visible(meta, frames)
    meta.channel, meta.mute = channel, True
    _mark(meta, source, "passes", "")


def _top(source: Source) -> Strip:
    edits = [strip for strip in source.results("edit") if strip.parent_meta() == source.strip.parent_meta()]
    return edits[0] if edits else source.strip


def _other_parts(source: Source) -> list[tuple[Source, Version | None]]:
    """With what each shows, since they may share its edit."""
    return [(part, part.shown()) for part in source.parts() if part.strip != source.strip]


def _spare_channel(level: Any) -> int:
    """Where a new strip can be shaped without Blender pushing it, or its neighbours, aside."""
    return min(max((strip.channel for strip in level.strips), default=0) + 1, 128)


def _new_sequence(level: Any, title: str, paths: list[Path], start: int, measure: bool) -> Strip:
    """Blender decodes the file that it is given, only to learn its size. A muted pass can wait until it is shown."""
    first = paths[0] if measure else paths[0].with_name("unread.exr")
    strip = level.strips.new_image(title, str(first), _spare_channel(level), start)
    strip.elements[0].filename = paths[0].name
    for path in paths[1:]:
        strip.elements.append(path.name)
    return strip


def _as_stored(folder: str) -> str:
    if not bpy.data.filepath or not bpy.context.preferences.filepaths.use_relative_paths:
        return folder
    try:
        return bpy.path.relpath(folder) + "/"
    except ValueError:  # on another drive
        return folder


def _mark(strip: Strip, source: Source, role: str, version: str) -> None:
    strip.select, strip.color_tag = False, COLOURS[role]
    shot = strip.replate
    shot.format, shot.uid, shot.role, shot.shows = FORMAT, source.shot.uid, role, version
    shot.given_look = Look.of(strip).fingerprint


def _mute(source: Source, would_show: bool) -> None:
    """A source that would show through its edit is muted, for as long as it has that edit."""
    if would_show and not source.strip.mute:
        source.strip.mute = source.shot.muted_for_edit = True
    elif source.shot.muted_for_edit and not would_show:
        source.strip.mute = source.shot.muted_for_edit = False


def _feed(effects: list[tuple[Strip, str]], strip: Strip) -> None:
    for effect, name in effects:
        setattr(effect, name, strip)
        effect.name = effect.name  # the one way to make Blender rebuild its table of which effect reads what


def _keep_active(source: Source) -> None:
    """The panel stays on the shot when the strip that was active has been replaced."""
    editor = source.scene.sequence_editor
    editor.active_strip = editor.active_strip or source.strip


def _remove(strips: list[Strip]) -> None:
    for strip in strips:
        editor = strip.id_data.sequence_editor
        if strip in list(editor.meta_stack):
            editor.display_stack(strip.parent_meta())
        for each in (strip, *(strip.strips if strip.type == "META" else ())):
            clear_animation(each)
        level_of(strip).strips.remove(strip)
