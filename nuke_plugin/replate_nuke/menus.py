"""Everything that only a Nuke with an interface gets. None of it is saved in a script."""

from __future__ import annotations

import time
from functools import cache

import nuke

from . import buttons, panel, session
from .qt import QtCore, QtWidgets

POLL_MS = 500
SECONDS_PER_NODE = 0.02
IDLE_PER_POLL = 10  # a large script is polled less often, to keep the interface quick


@cache
def install() -> None:
    menu = nuke.menu("Nodes").addMenu("Replate")
    menu.addCommand("Replate", buttons.create_node)
    menu.addCommand("Replate jobs", panel.show)
    nuke.addKnobChanged(buttons.knob_changed, nodeClass="Group")
    panel.register()
    start_polling()
    if nuke.env["studio"]:
        from . import timeline_menu

        timeline_menu.install()


@cache
def start_polling() -> QtCore.QTimer:
    timer = QtCore.QTimer()
    timer.setSingleShot(True)
    timer.timeout.connect(lambda: _poll(timer))
    timer.start(POLL_MS)
    return timer


def _is_in_use() -> bool:
    """A stroke, a drag or a dialog's script has an undo step open, which a result must not join."""
    application = QtWidgets.QApplication
    return bool(application.mouseButtons()) or application.activeModalWidget() is not None


def _poll(timer: QtCore.QTimer) -> None:
    started = time.monotonic()
    try:
        if not _is_in_use():
            session.poll(SECONDS_PER_NODE)
    finally:
        timer.start(min(max(POLL_MS, round((time.monotonic() - started) * 1000 * IDLE_PER_POLL)), 20 * POLL_MS))
