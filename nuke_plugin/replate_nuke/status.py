"""The knobs that only report. They follow the Group, and are never part of an undo."""

from __future__ import annotations

import html
import textwrap
import threading
from pathlib import Path

import nuke

from .dag import Node, unrecorded
from .hostlink import file_name
from .knobs import NO_VERSION
from .node import keys_of
from .staleness import is_stale
from .state import history, shown

ERROR_COLOUR = "#ff8a80"
WRAP = 70

updating = threading.Lock()  # held while a change to the version menu is ours, and not the artist's


def refresh(node: Node, seconds: float | None = None) -> None:
    """`seconds` limits the search for changes upstream."""
    past, run = history(node), shown(node)
    label = run.label if run else NO_VERSION
    menu = list(dict.fromkeys([NO_VERSION, *(version.label for version in past.versions), label]))
    node["version"].setFlag(nuke.NO_UNDO)  # the rewiring is the undo step; a script does not keep this flag
    if node["version"].values() != menu:
        with updating, unrecorded():
            node["version"].setValues(menu)
    status = [
        *([label] if run else []),
        *(["STALE"] if is_stale(node, seconds) else []),
        *(f"{'LOST' if job.lost else 'rendering'} {file_name(Path(job.folder).name)}" for job in past.jobs),
        *(["last job FAILED"] if past.error else []),
    ]
    keys = [f"{key} (not connected)" if feed is None else str(key) for key, feed in keys_of(node).items()]
    errors = [_as_error(text) for text in (past.error, *(job.lost for job in past.jobs)) if text]
    notes = "<br>".join([*errors, *map(as_text, run.notes if run else [])]) or " "  # empty text is drawn as a rule
    _report(node, version=label, status=", ".join(status), key_list=", ".join(keys) or "no keys yet", notes=notes)


def show_trouble(node: Node, error: Exception) -> None:
    _report(node, notes=_as_error(str(error)))


def _report(node: Node, **values: str) -> None:
    with updating, unrecorded():
        for name, value in values.items():
            if node[name].value() != value:
                node[name].setValue(value)


def _as_error(text: str) -> str:
    return f'<font color="{ERROR_COLOUR}">{as_text(text)}</font>'


def as_text(text: str) -> str:
    """For a Text knob or a dialog, which take HTML and do not wrap."""
    lines = textwrap.wrap(text, WRAP, break_long_words=False, break_on_hyphens=False)
    return "<br>".join(html.escape(line).replace("[", "&#91;") for line in lines)
