from types import SimpleNamespace

import nuke

fake_registered = {}


def registerWidgetAsPanel(widget, name, id, create=False):
    """`widget` is a string, evaluated later where nothing has been imported."""
    if not isinstance(widget, str):
        raise TypeError("the widget must be given as a string")
    fake_registered[id] = widget

    def add_to_pane(pane):
        nuke.fake_panes[id] = eval(widget, {})()

    return SimpleNamespace(addToPane=add_to_pane) if create else None
