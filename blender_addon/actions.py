"""What the buttons ask for: each checks all that it can, gathers its inputs, and starts a run."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from bpy.types import Mask

from . import keys, timing
from .background import Step
from .hostlink import INPUTS, PASSES, LinkError, new_version
from .plates import Plate, working_space
from .runs import Ticket
from .session import session
from .settings import Key
from .shots import Source

PREFIXES = {"decompose": "passes", "edit": "v", "preview": "preview"}


def decompose(source: Source) -> None:
    plate = Plate(source, source.frames())
    folder, ticket = _new_run(source, "decompose", plate)
    options = _shared_options(source, plate, plate.frames)
    session.start(source, ticket, plate.steps(), lambda: session.link.decompose(folder, **options))


def add_key(source: Source, target: str) -> None:
    frame = source.playhead()
    keys.check_free(source, frame, target)
    if target != "picture":
        keys.add(source, frame, target, *keys.start_of_pass(source, frame, target))
    elif start := keys.start_of_picture(source, frame):
        keys.add(source, frame, target, start)
    else:
        plate = Plate(source, timing.hull(frame))
        path, ticket = plate.path(frame), _ticket(source, "key")
        session.start(source, ticket, plate.steps(), partial(_add_rendered_key, ticket, frame, path))


def _add_rendered_key(ticket: Ticket, frame: int, path: Path) -> None:
    source = ticket.source()
    if source.clock.timing != ticket.timing:
        raise LinkError(f"{source.strip.name} was retimed while its key was being made: add the key again")
    keys.add(source, frame, "picture", path)


def edit(source: Source, preview: bool = False) -> None:
    shot, looks = source.shot, _checked_keys(source)
    frames = timing.hull(source.playhead()) if preview else source.frames()
    plate = Plate(source, timing.hull(frames[0], frames[-1], *(key.frame for key in looks)))
    keys.save_paint(looks)
    folder, ticket = _new_run(source, "preview" if preview else "edit", plate)
    steps, options = plate.steps(), _shared_options(source, plate, frames)
    files: dict[int, dict[str, Path]] = {}
    for key in looks:
        files.setdefault(key.frame, {})[key.target] = _prepare_key(source, key, plate, folder / INPUTS, steps)
    for name in ("matte", "holdout"):
        if mask := getattr(shot, name):
            paths = {frame: folder / INPUTS / name / f"{name}.{frame:04d}.exr" for frame in plate.frames}
            steps.append(_mask_step(source, mask, paths, plate))
            options[name] = folder / INPUTS / name / f"{name}.####.exr"
    if decomposition := keys.painted_on(source):
        options["passes_from"] = source.folder / decomposition
    if preview:
        options["preview"] = frames[0]
    elif shot.with_passes and source.decomposition():
        options["passes"] = [*PASSES, "residual"]
    session.start(source, ticket, steps, lambda: session.link.edit(folder, keys=files, **options))


def _checked_keys(source: Source) -> list[Key]:
    looks = keys.usable(source)
    if not looks:
        raise LinkError(f"{source.strip.name} has no keys: press Add Key, and change the picture")
    for key in looks:
        if key.timing != source.clock.timing:
            raise LinkError(f"{source.strip.name} has been retimed since a key was added: undo that, or remove the key")
        keys.check_file(key)
    return looks


def _prepare_key(source: Source, key: Key, plate: Plate, inputs: Path, steps: list[Step]) -> Path:
    """A copy, so that painting can go on while the job runs. Adds the steps that its tint needs."""
    name = f"{key.target}.{key.frame:04d}"
    path = shutil.copyfile(key.file.path, inputs / f"{name}{key.file.path.suffix}")
    if key.gain == [1, 1, 1]:
        return path
    inside, graded = inputs / f"mask_{name}.exr" if key.mask else None, inputs / f"graded_{name}.exr"
    if inside:
        steps.append(_mask_step(source, key.mask, {key.frame: inside}, plate))
    alpha = plate.has_alpha and key.target == "picture"
    options = {"key": path, "gain": key.gain, "inside": inside, "size": plate.size, "alpha": alpha}
    steps.append(Step("grade", {key.frame: graded}, options))
    return graded


def _mask_step(source: Source, mask: Mask, paths: dict[int, Path], plate: Plate) -> Step:
    times = [source.clock.timeline(frame) for frame in paths]
    return Step("mask", paths, {"mask": mask.name, "times": times, "size": plate.size})


def _shared_options(source: Source, plate: Plate, frames: range) -> dict[str, Any]:
    return {**plate.options(), "frames": (frames[0], frames[-1]), "engine": source.shot.engine}


def _new_run(source: Source, kind: str, plate: Plate) -> tuple[Path, Ticket]:
    folder = new_version(source.folder, PREFIXES[kind])
    return folder, _ticket(source, kind, version=folder.name, colorspace=working_space(), has_alpha=plate.has_alpha)


def _ticket(source: Source, kind: str, **fields: Any) -> Ticket:
    return Ticket(source.uid, source.scene.name, source.strip.name, kind, timing=source.clock.timing, **fields)
