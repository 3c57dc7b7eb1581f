import json
import re

from ._state import Undo, script

STARTLINE, INVISIBLE, NO_UNDO = 1, 2, 4


class Knob:
    default = ""

    def __init__(self, name, label="", value=None):
        self._name, self._label, self._node, self._flags = name, label, None, 0
        self._value = self._default = self.default if value is None else value
        self._expression = None

    def name(self):
        return self._name

    def value(self):
        return self.fake_at(script.frame)

    def setValue(self, value):
        self._change("_value", self._checked(value))
        return True

    def toScript(self):
        return json.dumps(self._expression or self._value)

    def fromScript(self, text):
        self._change("_value", text)

    def setFlag(self, flag):
        self._flags |= flag

    def clearFlag(self, flag):
        self._flags &= ~flag

    def setTooltip(self, text):
        pass

    def setEnabled(self, enabled):
        pass

    def fake_at(self, frame):
        if self._node is not None:
            self._node.Class()  # raises once the node is deleted
        return self._value

    def _checked(self, value):
        return value

    def _change(self, field, value):
        old = getattr(self, field)
        setattr(self, field, value)
        if self._node is None:
            return
        if not self._flags & NO_UNDO:
            Undo.fake_record(lambda: setattr(self, field, old))
        self._node.fake_changed(self)


class Array_Knob(Knob):
    default = 0

    def setExpression(self, expression):
        if not re.fullmatch(r"\w+\.\w+|frame < -?[\d.]+ \|\| frame > -?[\d.]+", expression):
            raise ValueError(f"the fake cannot evaluate {expression!r}")
        self._change("_expression", expression)

    def fake_link(self):
        """The knob that the expression names, if it is a link."""
        link = re.fullmatch(r"(\w+)\.(\w+)", self._expression or "")
        group = self._node and self._node.parent()
        return link and (group if link[1] == "parent" else group.node(link[1]))[link[2]]

    def fake_at(self, frame):
        if not self._expression:
            return super().fake_at(frame)
        link = self.fake_link()
        if link is None:
            return eval(self._expression.replace("||", "or"), {"frame": frame})
        return link._value if isinstance(link, Enumeration_Knob) else link.fake_at(frame)

    def _checked(self, value):
        if not isinstance(value, (int, float, list)):
            raise TypeError(f"{self._name} takes numbers, not {value!r}")
        return value


class Int_Knob(Array_Knob):
    def value(self):
        return float(super().value())  # as Nuke does, at times


class Double_Knob(Array_Knob):
    pass


class Boolean_Knob(Array_Knob):
    default = False


class Enumeration_Knob(Knob):
    """Holds an index, so new entries can change what is selected."""

    def __init__(self, name, label, values):
        super().__init__(name, label, 0)
        self._values = list(values)

    def values(self):
        return list(self._values)

    def setValues(self, values):
        self._values = list(values)
        self._value = min(self._value, len(values) - 1)
        if self._node is not None:
            self._node.fake_changed(self)

    def fake_at(self, frame):
        return self._values[super().fake_at(frame)].partition("\t")[0]

    def _checked(self, value):
        names = [entry.partition("\t")[0] for entry in self._values]
        if value not in names:
            raise ValueError(f"{self._name} has no choice {value!r}")
        return names.index(value)


class Text_Knob(Knob):
    def _checked(self, value):
        if not isinstance(value, str):
            raise TypeError(f"{self._name} takes a string, not {value!r}")
        return value


class Tab_Knob(Knob):
    pass


class PyScript_Knob(Text_Knob):
    pass


class String_Knob(Text_Knob):
    def _checked(self, value):
        if re.search(r"(?<!\\)(\[(?!value status\])|\$\w)", super()._checked(value)):
            raise ValueError(f"{self._name} would run {value!r} as TCL")
        return value


class File_Knob(String_Knob):
    def getEvaluatedValue(self):
        return self._value.replace("\\[", "[")

    def fromUserText(self, text):
        self.setValue(text)

    def _checked(self, value):
        if re.search(r"\\(?!\[)", super()._checked(value)):
            raise ValueError(f"{self._name} would take the backslashes in {value!r} for escapes")
        return re.sub("#+", lambda marks: f"%0{len(marks[0])}d", value)


class Channel_Knob(Text_Knob):
    def _checked(self, value):
        if value != "none" and not any(value in channels for channels in script.layers.values()):
            raise ValueError(f"the channel {value} has not been declared")
        return value


class ChannelMask_Knob(Text_Knob):
    def _checked(self, value):
        if value not in script.layers:
            raise ValueError(f"the layer {value} has not been declared")
        return value


STOCK = {
    "bool": Boolean_Knob,
    "number": Array_Knob,
    "text": String_Knob,
    "file": File_Knob,
    "channel": Channel_Knob,
    "layer": ChannelMask_Knob,
    "menu": Enumeration_Knob,
    "other": Knob,
}
