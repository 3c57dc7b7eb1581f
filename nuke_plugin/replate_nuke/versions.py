"""The node's results, and which of them it shows."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import nuke

from .colour import names_for, working_space
from .dag import Node, literal_folder, read_sequence, undoable
from .export import full_size
from .hostlink import LinkError, Result, file_name, read_result
from .knobs import NO_VERSION
from .node import plate_frames, plate_of, view_of
from .state import Run, changing_history, history, set_shown, shown
from .status import refresh
from .wiring import wire


def set_version(node: Node, name: str) -> None:
    """`name` is an entry of the version menu, or its first word, such as v002."""
    runs = [run for run in (shown(node), *history(node).versions) if run]
    named = [run for run in runs if run.label == name] or [run for run in runs if run.label.split()[0] == name]
    try:
        if not named and name != NO_VERSION:
            listed = ", ".join(node["version"].values())
            raise LinkError(f"{node.name()} has no version {name!r}: choose one of {listed}")
        _show(node, named[-1] if named else None)
    finally:
        refresh(node)


def load_result(node: Node, folder: str | Path) -> None:
    """Shows a result made elsewhere, such as on a farm. Its frame numbers must be the script's."""
    result = read_result(literal_folder(Path(folder).absolute()))
    if result.kind not in ("decompose", "edit") or len(set(result.sequences.values())) < len(result.sequences):
        raise LinkError(f"{folder} is a render or is multipart: open its files with a Read node")
    _check_fit(node, result)
    _show(node, _add(node, Run(str(result.folder), result.kind, view_of(node)), result))
    refresh(node)


def land(node: Node, job: Run, result: Result) -> None:
    """An edit that is in the comp never gives way to passes alone, or to a slower job that was submitted before it."""
    run, current = _add(node, job, result), shown(node)
    if current and run.kind == "decompose" and current.kind != "decompose":
        return
    if current and current.kind == "edit" and run.submitted < current.submitted:
        return
    _show(node, run)


def notes_on(result: Result) -> list[str]:
    advice = [] if result.next_key is None else [f"One more key would help most at frame {result.next_key}."]
    return [*result.warnings, *advice]


def _check_fit(node: Node, result: Result) -> None:
    """Its pixels are laid on the plate's as they are."""
    plate = plate_of(node)
    with full_size():
        read = read_sequence(node, result, next(iter(result.sequences)))  # `result.size` would count any overscan
        found = _format_of(read)
        nuke.delete(read)
        wanted, frames = _format_of(plate), plate_frames(node)
    if found != wanted or result.frames[0] > frames[-1] or result.frames[-1] < frames[0]:
        raise LinkError(
            f"{result.folder} is {found} on frames {result.frames[0]}-{result.frames[-1]}, and the plate is {wanted} "
            f"on {frames[0]}-{frames[-1]}: connect the plate that it was made from, or open its files with a Read node"
        )
    space = node["working_space"].value().strip() or working_space()
    if space not in names_for(result.colorspace, nuke.root()["workingSpaceLUT"].values()):
        raise LinkError(
            f"{result.folder} is in {result.colorspace}, and the script works in {space}: open its files with a Read "
            f"node, or if those are one space, set the working space in Settings to {result.colorspace}"
        )


def _format_of(node: Node) -> str:
    return f"{node.width()}x{node.height()}"


def _add(node: Node, job: Run, result: Result) -> Run:
    with changing_history(node) as changed:
        kept = [run for run in changed.versions if run.folder != job.folder and run.kind != "preview"]
        label = _label(job, result)
        while label in [run.label for run in kept]:  # from another folder
            label += " again"
        run = replace(job, label=label, notes=notes_on(result))
        changed.versions = [*kept, run]
    return run


def _label(job: Run, result: Result) -> str:
    first, last = result.frames[0], result.frames[-1]
    if job.kind == "preview":
        return f"preview of frame {first} only"
    return f"{file_name(result.folder.name)} {'edit' if job.kind == 'edit' else 'passes'} {first}-{last}"


def _show(node: Node, run: Run | None) -> None:
    if run == shown(node):
        return
    result = read_result(run.folder) if run else None
    with undoable(f"show {run.label if run else 'the plate'}"):
        wire(node, result, run.view if run else "")
        set_shown(node, run)
