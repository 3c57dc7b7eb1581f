"""A strict stand-in for Nuke's module. What Nuke would reject, ignore or misread raises here.

Stock knobs come from replate_selftest.facts, which the self-test compares with the real program. Names that start with
`fake_` are for tests, and do what only a person could in Nuke. Python 3.9; numpy loads only when pixels are needed.
"""
# ruff: noqa: F401 (the imports are the API)

import sys
from pathlib import Path
from types import SimpleNamespace

from . import _files
from ._knobs import (
    INVISIBLE,
    NO_UNDO,
    STARTLINE,
    Boolean_Knob,
    Double_Knob,
    Enumeration_Knob,
    File_Knob,
    Int_Knob,
    PyScript_Knob,
    String_Knob,
    Tab_Knob,
    Text_Knob,
)
from ._nodes import EXPRESSIONS, WRITE_NON_DEFAULT_ONLY, Node, Root, delete, nodes
from ._state import Undo, on_main_thread
from ._state import script as fake_script

NUKE_VERSION_MAJOR = 16 if sys.version_info >= (3, 11) else 14
NUKE_VERSION_STRING = f"{NUKE_VERSION_MAJOR}.0v0 (fake)"
GUI = False
EXE_PATH = str(Path(__file__).parents[1] / "run_nuke")
env = {"nc": False, "indie": False, "studio": False, "hiero": False, "interactive": False}
fake_menus, fake_panes = {}, {}


def root():
    if fake_script.root is None:  # Nuke Studio, with no comp open
        raise ValueError("A PythonObject is not attached to a node")
    return fake_script.root


def thisGroup():
    return fake_script.context[-1]


def thisNode():
    return fake_script.this[0]


def thisKnob():
    return fake_script.this[1]


def allNodes(filter=None, group=None):
    return [node for node in (group or thisGroup()).nodes() if filter in (None, node.Class())]


def selectedNodes():
    return [node for node in allNodes() if node["selected"].value()]


def toNode(name):
    return thisGroup().node(name)


def center():
    return [0.0, 0.0]


def frame(number=None):
    if number is not None:
        fake_script.frame = number
    return fake_script.frame


def views():
    return list(fake_script.views)


def Layer(name, channels):
    if fake_script.layers.setdefault(name, list(channels)) != list(channels) or len(channels) > 4:
        raise ValueError(f"the layer {name} already has other channels, or would have more than four")


def addFormat(text):
    width, height, _, name = text.split()
    fake_script.formats[name] = int(width), int(height)


def filename(node):
    return node["proxy" if root().proxy() and node["proxy"].value() else "file"].getEvaluatedValue() or None


def message(text):
    fake_script.messages.append(text)


def getFilename(title, pattern=None):
    return fake_script.chosen_file


def addKnobChanged(call, nodeClass):
    fake_script.knob_changed.append((call, nodeClass))


def menu(name):
    return SimpleNamespace(
        addMenu=lambda title: SimpleNamespace(addCommand=fake_menus.setdefault((name, title), {}).__setitem__)
    )


def getPaneFor(name):
    return "properties" if name == "Properties.1" else fake_panes.get(name)


def executing():
    return fake_script.executing


def execute(node, start, end, incr=1, views=None):
    from . import _pixels

    on_main_thread()
    views = fake_script.views if views is None else views
    if fake_script.executing or fake_script.in_callback:
        raise RuntimeError("I'm already executing something else")
    if len(views) != 1 or views[0] not in fake_script.views:
        raise RuntimeError(f"{node.name()}: {views} cannot be written to one file")
    if root().proxy() and not node["proxy"].value():
        raise RuntimeError(f"{node.name()}: You must specify a proxy file name to write to.")
    fake_script.executing = True
    try:
        for number in range(start, end + 1, incr):
            if fake_script.before_frame(node, number) != "skip":
                _pixels.write(node, number, views[0])
    finally:
        fake_script.executing = False


def scriptClear():
    fake_script.clear(Root)


def scriptSaveAs(path, overwrite=0):
    _files.save(path)


def scriptOpen(path):
    _files.load(path)


def fake_copy(node):
    """Copy and paste."""
    return _files.paste(_files.describe(node), node.parent())


def fake_press(node, button):
    """As in Nuke, a Group's button runs inside the Group."""
    fake_script.this = node, node[button]
    with node:
        exec(node[button].value(), {})


scriptClear()
