import re
from itertools import count

from replate_selftest import facts

from ._knobs import STOCK, Array_Knob
from ._state import Undo, script

EXPRESSIONS, WRITE_NON_DEFAULT_ONLY = 1, 2
MAX_INPUTS = {"Read": 0, "Input": 0, "CheckerBoard2": 0, "Copy": 2, "Merge2": 2, "Switch": 99}


class Node:
    def __init__(self, kind, parent, knobs):
        self._kind, self._parent, self._name = kind, parent, ""
        self._knobs, self._user_knobs, self._inputs, self._place = {}, [], {}, (0, 0)
        self._panel_open = False
        self._add_stock(knobs)

    def __getitem__(self, name):
        if self.knob(name) is None:
            raise NameError(f"{self._kind} has no knob {name}")
        return self._knobs[name]

    def Class(self):
        if self._parent is not None and self not in self._parent._children:
            raise ValueError("A PythonObject is not attached to a node")
        return self._kind

    def knob(self, name):
        self.Class()
        return self._knobs.get(name)

    def addKnob(self, knob):
        if knob.name() in self._knobs:
            raise ValueError(f"{self._name} already has a knob {knob.name()}")
        knob._node, self._knobs[knob.name()] = self, knob
        self._user_knobs.append(knob)

    def writeKnobs(self, flags):
        assert flags == WRITE_NON_DEFAULT_ONLY
        return " ".join(name for name, knob in self._knobs.items() if knob._expression or knob._value != knob._default)

    def name(self):
        self.Class()
        return self._name

    def fullName(self):
        return self.name() if self._parent is script.root else f"{self._parent.fullName()}.{self.name()}"

    def setName(self, name):
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError(f"illegal name {name!r}")
        taken = {node._name for node in self._parent._children if node is not self}
        numbered = (f"{name.rstrip('0123456789')}{number}" for number in count(1))
        self._name = next(free for free in numbered if free not in taken) if name in taken else name

    def parent(self):
        return self._parent

    def input(self, number):
        self.Class()
        return self._inputs.get(number)

    def inputs(self):
        return max((number + 1 for number, node in self._inputs.items() if node), default=0)

    def setInput(self, number, node):
        if number >= self._max_inputs():
            raise ValueError(f"{self._name} has no input {number}")
        if node is not None and (node._parent is not self._parent or node._depends_on(self)):
            raise ValueError(f"{node.name()} is in another group, or would make a loop")
        self._set_inputs({**self._inputs, number: node})
        return True

    def dependencies(self, what):
        assert what == EXPRESSIONS
        links = [knob.fake_link() for knob in self._knobs.values() if isinstance(knob, Array_Knob)]
        return [link._node for link in links if link is not None]

    def xpos(self):
        return self._place[0]

    def ypos(self):
        return self._place[1]

    def setXYpos(self, x, y):
        if not isinstance(x + y, int):
            raise TypeError("a position is two integers")
        self._place = x, y

    def selectOnly(self):
        for node in self._parent._children:
            node["selected"]._value = node is self

    def showControlPanel(self):
        self._panel_open = True

    def firstFrame(self):
        return self._range()[0]

    def lastFrame(self):
        return self._range()[1]

    def channels(self):
        from . import _pixels

        return list(_pixels.evaluate(self, script.frame, script.views[0], errors=False).planes)

    def width(self):
        return self._shape()[1]

    def height(self):
        return self._shape()[0]

    def sample(self, channel, x, y, dx, dy, frame):
        from . import _pixels

        return float(_pixels.evaluate(self, frame, script.views[0])[channel][-1 - int(y), int(x)])

    def fake_changed(self, knob):
        if self._kind == "Write" and knob.name() == "file_type":
            self._add_stock(facts.EXR)
        if self._kind == "Shuffle2" and knob.name() in ("in1", "out1"):
            self._knobs["mappings"]._value = ()
        for call, kind in script.knob_changed if self._panel_open else ():
            if kind == self._kind:
                outer = script.this, script.in_callback
                script.this, script.in_callback = (self, knob), True
                try:
                    call()
                finally:
                    script.this, script.in_callback = outer

    def fake_shift(self):
        """A Read's file frame, less the script's."""
        text, mode = self["frame"].value(), self["frame_mode"].value()
        if not text:
            return 0
        if mode == "start at":
            return self["first"].value() - int(text)
        return int(text) if mode == "offset" else eval(text, {"frame": 0})

    def _shape(self):
        from . import _pixels

        return _pixels.evaluate(self, script.frame, script.views[0], errors=False).shape

    def _range(self):
        if self._kind == "Read":
            return self["first"].value() - self.fake_shift(), self["last"].value() - self.fake_shift()
        source = self._parent.input(self["number"].value()) if self._kind == "Input" else self.input(0)
        shift = self["time_offset"].value() if self._kind == "TimeOffset" else 0
        return [frame + shift for frame in source._range()] if source else script.root._range()

    def _add_stock(self, knobs):
        for name, (kind, default) in knobs.items():
            self._knobs[name] = STOCK[kind](name, name, default)
            self._knobs[name]._node = self

    def _max_inputs(self):
        return len(script.views) if self._kind == "JoinViews" else MAX_INPUTS.get(self._kind, 1)

    def _set_inputs(self, inputs):
        old, self._inputs = self._inputs, inputs
        Undo.fake_record(lambda: setattr(self, "_inputs", old))

    def _depends_on(self, other):
        return self is other or any(node and node._depends_on(other) for node in self._inputs.values())


class Group(Node):
    def __init__(self, *args):
        self._children = []
        super().__init__(*args)

    def __enter__(self):
        self.Class()
        script.context.append(self)

    def __exit__(self, *_):
        script.context.pop()

    def nodes(self):
        self.Class()
        return self._children[::-1]

    def node(self, name):
        return next((node for node in self.nodes() if node._name == name), None)

    def _max_inputs(self):
        return sum(node._kind == "Input" for node in self._children)

    def _set_children(self, children):
        old, self._children = self._children, children
        Undo.fake_record(lambda: setattr(self, "_children", old))


class Root(Group):
    def __init__(self):
        super().__init__("Root", None, facts.ROOT)

    def name(self):
        return script.path

    def proxy(self):
        return self["proxy"].value()

    def setProxy(self, on):
        self["proxy"].setValue(on)

    def setModified(self, modified):
        script.modified = modified

    def addView(self, name):
        script.views.append(name)

    def _range(self):
        return self["first_frame"].value(), self["last_frame"].value()


def create(kind, parent):
    node = (Group if kind == "Group" else Node)(kind, parent, facts.CLASSES[kind])
    if kind == "Input":
        node._knobs["number"]._value = parent._max_inputs()
    parent._set_children([*parent._children, node])
    node.setName(f"{kind.rstrip('2')}1")
    return node


def delete(node):
    parent, source = node.parent(), node.input(0)
    for other in parent._children:
        if node in other._inputs.values():
            other._set_inputs({number: source if feed is node else feed for number, feed in other._inputs.items()})
    if node.Class() == "Input":  # later Inputs are renumbered; the Group's wires are left where they were
        number = node["number"].value()
        for other in parent._children:
            if other._kind == "Input" and other["number"].value() > number:
                other["number"].setValue(other["number"].value() - 1)
    parent._set_children([other for other in parent._children if other is not node])


class Nodes:
    def __getattr__(self, kind):
        if kind not in facts.CLASSES:
            raise RuntimeError(f"{kind}: Unknown command")
        return lambda: create(kind, script.context[-1])


nodes = Nodes()
