"""Nuke Studio: send a track item's range, and lay the result over it on a new track."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hiero.core

from . import session
from .colour import names_for, resolved
from .dag import literal_folder
from .export import PADDING
from .hostlink import DATA_PASSES, Job, LinkError, Result, file_name, new_version
from .state import decode, encode

Item = Any
TAG = "Replate job"

_waiting: list[tuple[Any, Item, str]] = []  # project, item, and the note of the tag that holds its job
_ended: set[str] = set()  # notes


def decompose_item(item: Item, folder: str | Path | None = None, **options: Any) -> Job:
    settings = {**_settings(item), **options}
    return _remember(item, session.link.decompose(_new_version(item, folder), _media(item), **settings))


def edit_item(item: Item, keys: Mapping[int, str | Path], folder: str | Path | None = None, **options: Any) -> Job:
    """`keys` holds a painted picture for each of some timeline frames."""
    settings = {**_settings(item), **options}
    for time in keys:
        if not item.timelineIn() <= time <= item.timelineOut():
            raise LinkError(f"Frame {time} is outside {item.name()}: put the playhead on the frame that was painted")
    files = {time + _offset(item): {"picture": Path(path).absolute()} for time, path in keys.items()}
    return _remember(item, session.link.edit(_new_version(item, folder), _media(item), files, **settings))


def attach_jobs(project: Any) -> None:
    """Picks up the jobs that were running when the project was saved."""
    items = (item for sequence in project.sequences() for track in sequence.videoTracks() for item in track.items())
    tagged = [(project, item, tag.note()) for item in items for tag in item.tags() if tag.name() == TAG]
    _waiting.extend([entry for entry in tagged if entry not in _waiting])


def detach_jobs(project: Any) -> None:
    _waiting[:] = [entry for entry in _waiting if entry[0] != project]


def land_finished() -> None:
    for entry in list(_waiting):
        project, item, note = entry
        try:
            sent = decode(note, item.name())
        except LinkError:
            _waiting.remove(entry)
            raise
        job = session.link.job(sent["folder"]) or session.link.attach(sent["folder"])
        if job.state in ("running", "lost"):
            continue
        if note not in _ended:  # the razor may have cut the item into several, which the next poll serves
            _ended.add(note)
            attach_jobs(project)
        if item.parentTrack():  # or else an undo may yet bring it back
            _waiting.remove(entry)
            _settle(item, note, sent["media"], job)


def _settle(item: Item, note: str, media: str, job: Job) -> None:
    for tag in item.tags():  # an undo may have removed it
        if tag.note() == note:
            item.removeTag(tag)  # a step of its own, so that undoing the new track does not revive the job
    try:
        remarks = _land(item, media, job.result) if job.result else []
    except LinkError as error:
        remarks = [str(error)]
    session.remarks[job.folder] = list(dict.fromkeys([*session.remarks.get(job.folder, []), *remarks]))


def _media(item: Item) -> str:
    if not isinstance(item.source(), hiero.core.Clip) or not item.isMediaPresent():
        raise LinkError(f"{item.name()} is offline or is not a clip: choose an item with its own media")
    return str(item.source().mediaSource().fileinfos()[0].filename())


def _offset(item: Item) -> int:
    """From a timeline frame to the server's frame, which counts from 1 in a movie."""
    is_movie = not PADDING.search(Path(_media(item)).name)
    if item.playbackSpeed() != 1 or item.sourceIn() % 1:
        raise LinkError(f"{item.name()} is retimed: edit it at its own speed, or in a comp")
    return int(item.sourceIn() + item.source().sourceIn() + is_movie - item.timelineIn())


def _settings(item: Item) -> dict[str, Any]:
    offset, space = _offset(item), resolved(item.sourceMediaColourTransform())
    frames = (item.timelineIn() + offset, item.timelineOut() + offset)
    return {"frames": frames, "colorspace": None if space in ("", "default") else space}


def _new_version(item: Item, folder: str | Path | None) -> Path:
    if not folder and not item.project().path():
        raise LinkError("There is nowhere to put results: save the project first")
    root = folder or Path(item.project().path()).parent / "replate" / file_name(item.name())
    return new_version(literal_folder(Path(root).absolute()))


def _remember(item: Item, job: Job) -> Job:
    tag = hiero.core.Tag(TAG)
    tag.setNote(encode({"folder": str(job.folder), "media": _media(item)}))
    item.addTag(tag)
    _waiting.append((item.project(), item, tag.note()))
    return job


def _land(item: Item, media: str, result: Result) -> list[str]:
    """Goes by where the item is now. Returns what the artist should know."""
    offset = _offset(item)
    first, last = max(item.timelineIn(), result.frames[0] - offset), min(item.timelineOut(), result.frames[-1] - offset)
    if _media(item) != media or first > last:
        raise LinkError(f"{item.name()} no longer shows the frames that were sent; the result is in {result.folder}")
    is_edit, start = result.kind == "edit", first + offset - result.frames[0]
    remarks = _about_tracks_above(item, first, last) if is_edit else []
    with item.project().beginUndo(f"Replate: add {result.folder.name}"):
        for name in ["edit"] if is_edit else result.sequences:
            clip = item.project().clipsBin().createClip(result.pattern(name))
            remarks += _set_colour(clip, name, result)
            track = _new_track(item, clip, f"{item.name()} {result.folder.name} {name}", first, last, start)
            track.setEnabled(is_edit)  # passes must not change the cut's picture
    return remarks


def _about_tracks_above(item: Item, first: int, last: int) -> list[str]:
    """Studio's API can add a track only at the top."""
    covered = [
        track.name()
        for track in item.parentSequence().videoTracks()[item.parentTrack().trackIndex() + 1 :]
        if track.isEnabled() and any(o.timelineIn() <= last and o.timelineOut() >= first for o in track.items())
    ]
    return [f"The new track is on top, over {', '.join(covered)}: drag it down if need be."] if covered else []


def _set_colour(clip: Any, name: str, result: Result) -> list[str]:
    if name in DATA_PASSES:
        clip.readNode()["raw"].setValue(True)
        return []
    available = clip.getAvailableOcioColourTransforms()
    for space in names_for(result.colorspace, available):
        if space in available:
            clip.setSourceMediaColourTransform(space)
            return []
    return [f"The result is in {result.colorspace}, which this project does not list: set the clip's colour space."]


def _new_track(source: Item, clip: Any, name: str, first: int, last: int, start: int) -> Any:
    """Always an empty track, since adding an item cuts whatever it overlaps."""
    track = hiero.core.VideoTrack(name)
    source.parentSequence().addTrack(track)
    item = track.createTrackItem(name)
    item.setSource(clip)
    item.setTimes(first, last, start, start + last - first)
    track.addTrackItem(item)
    old, new = source.reformatState(), item.reformatState()
    new.setType(old.type())
    new.setResizeType(old.resizeType())
    new.setResizeCenter(old.resizeCenter())
    return track


session.after_poll.append(land_finished)
