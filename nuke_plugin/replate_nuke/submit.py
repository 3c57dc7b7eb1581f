"""Send the node's work to the server. `options` are further fields of replate's JobSpec, such as weights or steps."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nuke

from . import cleaning, fingerprint, session
from .colour import working_space
from .dag import Node, literal_folder
from .export import frame_path, full_size, painted_file, plain_path, render_mask, render_picture, sequence_path
from .hostlink import INPUTS, Job, LinkError, file_name, new_version
from .keys import check_holds, painted_on
from .node import PICTURE, Key, check_frame, connected, frames_of, live_keys, plate_of, view_of
from .state import Run, changing_history
from .status import refresh
from .wiring import ALL_PASSES

PREVIEWS, PREVIEW_INPUTS = "previews", "shared_inputs"


def decompose(node: Node, **options: Any) -> Job:
    frames = frames_of(node)
    with _new_run(node, "decompose") as folder:
        plate = _export_shot(node, folder / INPUTS, frames, masks=())["plate"]
        return session.link.decompose(folder, plate, **{**_settings(node, frames), **options})


def render_edit(node: Node, **options: Any) -> Job:
    return _edit(node, None, options)


def preview(node: Node, frame: int, **options: Any) -> Job:
    return _edit(node, int(frame), options)


def results_folder(node: Node) -> Path:
    script = None if nuke.root().name() in ("", "Root") else Path(nuke.root().name()).absolute()
    folder = Path(node["folder"].getEvaluatedValue() or Path("replate", file_name(node.fullName()))).expanduser()
    if folder.is_absolute():
        return literal_folder(folder)
    if script is None:
        raise LinkError(f"{node.name()} has nowhere to put results: save the script, or set its folder in Settings")
    return literal_folder(script.parent / folder)


def _edit(node: Node, only: int | None, options: dict[str, Any]) -> Job:
    frames, keys, passes_from = frames_of(node), live_keys(node), painted_on(node)
    if not keys:
        raise LinkError(f"{node.name()} has no connected key: press Add key, and paint on it")
    if node["region"].value() == "matte" and connected(node, "matte") is None:
        raise LinkError(f"{node.name()}'s region is the matte, which is not connected: connect it, or choose auto")
    needed = [frames[0], frames[-1], *(key.frame for key in keys), *([] if only is None else [only])]
    for frame in needed:
        check_frame(node, frame)
    check_holds(node)
    span = range(min(needed), max(needed) + 1)
    masks = tuple(name for name in ("matte", "holdout") if connected(node, name) is not None)
    with _new_run(node, "edit" if only is None else "preview") as folder:
        shot = _export_shot(node, folder / INPUTS, span, masks) if only is None else _preview_shot(node, span, masks)
        files: dict[int, dict[str, Path]] = {}
        for key, source in keys.items():
            files.setdefault(key.frame, {})[key.part] = _export_key(key, source, folder / INPUTS, view_of(node))
        all_rendered = all(path.suffix == ".exr" for parts in files.values() for path in parts.values())
        settings = _settings(node, frames)
        settings.update(shot, region=node["region"].value())
        if all_rendered:  # or else each key takes its own tag, and a rendered one has the plate's space
            settings["key_colorspace"] = settings["colorspace"]
        settings.update(passes=ALL_PASSES if node["passes"].value() else ())
        return session.link.edit(folder, keys=files, passes_from=passes_from, preview=only, **{**settings, **options})


def _export_key(key: Key, source: Node, folder: Path, view: str) -> Path:
    painted = painted_file(source) if key.part == PICTURE else None
    if painted:
        return Path(shutil.copyfile(painted, folder / f"{key.name}{painted.suffix}"))
    pattern = sequence_path(folder, key.name)
    render_picture(source, pattern, range(key.frame, key.frame + 1), view)
    return frame_path(pattern, key.frame)


def _settings(node: Node, frames: range) -> dict[str, Any]:
    return {
        "frames": (frames[0], frames[-1]),
        "engine": node["engine"].value(),
        "seed": int(node["seed"].value()),
        "colorspace": node["working_space"].value().strip() or working_space(),
    }


@contextmanager
def _new_run(node: Node, kind: str) -> Iterator[Path]:
    """A folder for the job, which the node lists once it is submitted. A run that fails before that leaves nothing."""
    root, view = results_folder(node), view_of(node)
    with changing_history(node) as changed:
        for earlier in [run for run in changed.jobs if run.kind == "preview" and kind == "preview"]:
            session.link.cancel(session.job_of(earlier))
            changed.jobs.remove(earlier)
    folder = new_version(root / PREVIEWS, "preview") if kind == "preview" else new_version(root)
    try:
        with full_size():
            yield folder
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise LinkError(f"{folder} cannot be written to ({error.strerror}): choose another folder") from None
        raise
    with changing_history(node) as changed:
        changed.jobs.append(Run(str(folder), kind, view, fingerprint.of_job(node, kind), time.time()))
        changed.error = ""
    refresh(node)


def _export_shot(
    node: Node, folder: Path, frames: range, masks: tuple[str, ...], reuse: bool = False
) -> dict[str, str]:
    plate, view = plate_of(node), view_of(node)
    paths = {name: sequence_path(folder, name) for name in ("plate", *masks)}
    in_place = plain_path(plate, frames)
    if not reuse:
        if not in_place:
            render_picture(plate, paths["plate"], frames, view)
        for name in masks:
            render_mask(connected(node, name), plate, paths[name], frames, view)
    return {**paths, "plate": in_place or paths["plate"]}


def _preview_shot(node: Node, frames: range, masks: tuple[str, ...]) -> dict[str, str]:
    """Previews share one render of the plate and masks for as long as those are unchanged."""
    previews = results_folder(node) / PREVIEWS
    sources = [connected(node, name) for name in ("plate", *masks)]
    folder = previews / PREVIEW_INPUTS / fingerprint.of_pixels(sources, masks, frames, view_of(node))
    running = [job for job in session.link.jobs.values() if job.is_running and job.stage != "cancelling"]
    if all(job.folder.parent != previews for job in running):  # a copy of the node may have the same folder
        for old in [old for old in folder.parent.glob("[!.]*") if old != folder]:
            cleaning.discard(old)
    folder.mkdir(parents=True, exist_ok=True)
    paths = _export_shot(node, folder, frames, masks, reuse=(folder / "done").exists())
    (folder / "done").touch()
    return paths
