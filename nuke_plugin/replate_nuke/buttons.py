"""What the node's buttons and version menu do."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import nuke

from . import keys, relight, session, submit, versions
from .dag import Cancelled, Node
from .hostlink import LinkError
from .node import create, is_replate
from .status import as_text, refresh, updating


@contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except Cancelled:
        pass
    except LinkError as error:
        nuke.message(f"<p>{as_text(str(error))}</p>")


def create_node() -> None:
    with reporting():
        selected = nuke.selectedNodes()
        node = create(selected[0] if selected else None)
        if not selected:
            node.setXYpos(*map(int, nuke.center()))
        refresh(node)
        node.selectOnly()
        node.showControlPanel()


def press() -> None:
    node, name = nuke.thisNode(), nuke.thisKnob().name()
    with reporting():
        ACTIONS[name](node)
        refresh(node)


def knob_changed() -> None:
    node, knob = nuke.thisNode(), nuke.thisKnob()
    if knob.name() == "version" and is_replate(node) and not updating.locked():
        with reporting():
            versions.set_version(node, knob.value())


def _add_key(node: Node) -> None:
    keys.add_key(node, nuke.frame(), node["key_source"].value()).showControlPanel()


def _load_result(node: Node) -> None:
    path = nuke.getFilename("Choose a result's result.json", "result.json")
    if path:
        versions.load_result(node, path if Path(path).is_dir() else Path(path).parent)


def _show_jobs(_: Node) -> None:
    from . import panel

    panel.show()


ACTIONS: dict[str, Callable[[Node], object]] = {
    "decompose": submit.decompose,
    "add_key": _add_key,
    "remove_key": lambda node: keys.remove_key(node, nuke.frame(), node["key_source"].value()),
    "preview": lambda node: submit.preview(node, nuke.frame()),
    "render_edit": submit.render_edit,
    "cancel": session.cancel,
    "show_jobs": _show_jobs,
    "load_result": _load_result,
    "build_relight_graph": relight.build_relight_graph,
}
