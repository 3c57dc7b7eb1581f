"""Send the node's work to the server. `options` are further fields of replate's JobSpec, such as weights or steps."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nuke

from . import fingerprint, session
from .colour import working_space
from .dag import Node, literal_folder
from .export import full_size, plain_path, render_mask, render_picture, sequence_path
from .hostlink import INPUTS, Job, LinkError, file_name, new_version
from .keys import painted_on
from .node import check_frame, connected, frames_of, live_keys, plate_of, view_of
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
    span = range(min(needed), max(needed) + 1)
    masks = tuple(name for name in ("matte", "holdout") if connected(node, name) is not None)
    with _new_run(node, "edit" if only is None else "preview") as folder:
        shot = _export_shot(node, folder / INPUTS, span, masks) if only is None else _preview_shot(node, span, masks)
        files: dict[int, dict[str, str]] = {}
        for key, source in keys.items():
            pattern = sequence_path(folder / INPUTS, key.name)
            render_picture(source, pattern, range(key.frame, key.frame + 1), view_of(node))
            files.setdefault(key.frame, {})[key.part] = pattern.replace("####", f"{key.frame:04d}")
        settings = _settings(node, frames)
        settings.update(shot, region=node["region"].value(), key_colorspace=settings["colorspace"])
        settings.update(passes=ALL_PASSES if node["passes"].value() else ())
        return session.link.edit(folder, keys=files, passes_from=passes_from, preview=only, **{**settings, **options})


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
        changed.jobs.append(Run(str(folder), kind, view, fingerprint.of_job(node, kind)))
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
    folder = results_folder(node) / PREVIEWS / PREVIEW_INPUTS
    sources = [connected(node, name) for name in ("plate", *masks)]
    done = folder / fingerprint.of_graphs(sources, masks, frames, view_of(node), plain_path(sources[0], frames))
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    paths = _export_shot(node, folder, frames, masks, reuse=done.exists())
    done.touch()
    return paths
