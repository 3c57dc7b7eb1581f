"""What a Replate node remembers, in hidden knobs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import nuke

from .dag import Node, unrecorded
from .hostlink import LinkError

FORMAT = 1
HISTORY, SHOWN = "replate_history", "replate_shown"


@dataclass
class Run:
    """A job, and then the version that it made."""

    folder: str
    kind: str  # decompose, edit or preview
    view: str
    fingerprint: str = ""  # of the graph that was submitted; empty for a result made elsewhere
    submitted: float = 0  # seconds since 1970
    lost: str = ""  # why the running job is out of sight
    label: str = ""  # in the version menu
    notes: list[str] = field(default_factory=list)


@dataclass
class History:
    """Outside undo, so that no undo loses a job or a version."""

    jobs: list[Run] = field(default_factory=list)
    versions: list[Run] = field(default_factory=list)
    error: str = ""  # of the last job


def encode(fields: dict[str, Any]) -> str:
    """Nuke runs the brackets of a reopened text knob as TCL, so none are left."""
    return quote(json.dumps({"format": FORMAT, **fields}), safe="/:,")


def decode(text: str, owner: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(unquote(text))
        newer = fields.pop("format") > FORMAT
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LinkError(f"{owner}'s saved settings are damaged: restore it from an earlier save") from None
    if newer:
        raise LinkError(f"{owner} was saved by a newer replate: upgrade, and run `replate install nuke` again")
    return fields


def history(node: Node) -> History:
    fields = decode(node[HISTORY].value(), node.name())
    jobs, versions = ([Run(**run) for run in fields.get(name, ())] for name in ("jobs", "versions"))
    return History(jobs, versions, fields.get("error", ""))


@contextmanager
def changing_history(node: Node) -> Iterator[History]:
    changed = history(node)
    yield changed
    with unrecorded():
        node[HISTORY].setValue(encode(asdict(changed)))
    nuke.root().setModified(True)


def shown(node: Node) -> Run | None:
    """The version that the Group's Reads point at. It is undone and redone with them."""
    text = node[SHOWN].value()
    return Run(**decode(text, node.name())) if text else None


def set_shown(node: Node, run: Run | None) -> None:
    node[SHOWN].setValue(encode(asdict(run)) if run else "")
