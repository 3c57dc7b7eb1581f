"""The node's results, and which of them it shows."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .dag import Node, literal_folder, undoable
from .hostlink import LinkError, Result, file_name, read_result
from .knobs import NO_VERSION
from .node import view_of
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
    _show(node, _add(node, Run(str(result.folder), result.kind, view_of(node)), result))
    refresh(node)


def land(node: Node, job: Run, result: Result) -> None:
    """Passes alone never take the place of an edit that is in the comp."""
    run, current = _add(node, job, result), shown(node)
    if run.kind != "decompose" or current is None or current.kind == "decompose":
        _show(node, run)


def notes_on(result: Result) -> list[str]:
    advice = [] if result.next_key is None else [f"One more key would help most at frame {result.next_key}."]
    return [*result.warnings, *advice]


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
