"""Saving, opening and pasting. The format is JSON, and holds only what a .nk file would."""

import json
from pathlib import Path

from . import _knobs
from ._nodes import Root, create
from ._state import Undo, script


def describe(node):
    knobs = {
        name: [knob._value, knob._expression, getattr(knob, "_values", None)] for name, knob in node._knobs.items()
    }
    return {
        "kind": node._kind,
        "name": node._name,
        "user_knobs": [[type(knob).__name__, knob.name()] for knob in node._user_knobs],
        "knobs": knobs,
        "inputs": [[number, source._name] for number, source in node._inputs.items() if source],
        "children": [describe(child) for child in getattr(node, "_children", ())],
    }


def paste(described, parent):
    node = create(described["kind"], parent)
    node.setName(described["name"])
    _fill(node, described)
    return node


def _fill(node, described):
    for kind, name in described["user_knobs"]:
        node.addKnob(getattr(_knobs, kind)(name, name, ""))
    for name, (value, expression, values) in described["knobs"].items():
        knob = node[name]
        knob._value, knob._expression, knob._values = knob._default if value == [] else value, expression, values
        node.fake_changed(knob)
    children = [paste(child, node) for child in described["children"]]
    for child, saved in zip(children, described["children"]):
        child._inputs = {number: node.node(name) for number, name in saved["inputs"]}


def save(path):
    script.path = str(path)
    shared = {"views": script.views, "layers": script.layers, "formats": script.formats}
    Path(path).write_text(json.dumps([shared, describe(script.root)]))


def load(path):
    shared, root = json.loads(Path(path).read_text())
    script.clear(Root)
    vars(script).update(shared, path=str(path))
    _fill(script.root, root)
    Undo.fake_steps.clear()
