"""Nuke Studio's timeline menu and panel."""

from __future__ import annotations

from functools import cache
from typing import Any

import hiero.core
import hiero.ui

import nuke

from . import timeline
from .buttons import reporting
from .hostlink import LinkError
from .menus import start_polling
from .panel import PANEL_ID, Panel


@cache
def install() -> None:
    events = hiero.core.events
    events.registerInterest("kShowContextMenu/kTimeline", _add_menu)
    events.registerInterest("kAfterProjectLoad", lambda event: timeline.attach_jobs(event.project))
    events.registerInterest("kBeforeProjectClose", lambda event: timeline.detach_jobs(event.project))
    start_polling()


def _add_menu(event: Any) -> None:
    menu = event.menu.addMenu("Replate")
    menu.addAction("Edit with a painted frame...").triggered.connect(lambda: _edit())
    menu.addAction("Decompose").triggered.connect(lambda: _decompose())
    menu.addAction("Jobs").triggered.connect(lambda: _show_jobs())


def _selected_item() -> timeline.Item:
    selection = hiero.ui.getTimelineEditor(hiero.ui.activeSequence()).selection()
    items = [item for item in selection if isinstance(item, hiero.core.TrackItem)]
    items = [item for item in items if isinstance(item.parentTrack(), hiero.core.VideoTrack)]
    if len(items) != 1:
        raise LinkError("Select one video item in the timeline")
    return items[0]


def _edit() -> None:
    with reporting():
        item, time = _selected_item(), hiero.ui.currentViewer().time()
        picture = nuke.getFilename("Choose the painted picture of the frame under the playhead")
        if picture:
            timeline.edit_item(item, {time: picture})
            _show_jobs()


def _decompose() -> None:
    with reporting():
        timeline.decompose_item(_selected_item())
        _show_jobs()


def _show_jobs() -> None:
    hiero.ui.windowManager().showWindow(_panel())


@cache
def _panel() -> Any:
    panel = Panel()
    panel.setObjectName(f"{PANEL_ID}.timeline")
    hiero.ui.windowManager().addWindow(panel)
    return panel
