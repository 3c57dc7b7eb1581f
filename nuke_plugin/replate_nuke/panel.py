"""The dockable panel: the server, and every job of this Nuke. It only shows what `session.poll` has taken in."""

from __future__ import annotations

import html
from typing import Any

import nukescripts.panels

import nuke

from . import session
from .hostlink import Job
from .qt import QtCore, QtGui, QtWidgets
from .status import ERROR_COLOUR
from .versions import notes_on

PANEL_ID = "replate.jobs"
REFRESH_MS = 250
THUMBNAIL_SIZE = QtCore.QSize(128, 72)


def register(create: bool = False) -> Any:
    widget = "__import__('replate_nuke.panel').panel.Panel"
    return nukescripts.panels.registerWidgetAsPanel(widget, "Replate", PANEL_ID, create)


def show() -> None:
    if nuke.getPaneFor(PANEL_ID) is None:
        register(create=True).addToPane(nuke.getPaneFor("Properties.1"))
    for widget in QtWidgets.QApplication.allWidgets():
        if widget.objectName() == PANEL_ID:
            _bring_forward(widget)


def _bring_forward(widget: QtWidgets.QWidget) -> None:
    """It is usually a tab behind the properties that hold the button."""
    while (parent := widget.parentWidget()) is not None:
        if isinstance(parent, QtWidgets.QStackedWidget):
            parent.setCurrentWidget(widget)
        widget = parent


def _label() -> QtWidgets.QLabel:
    label = QtWidgets.QLabel()
    label.setTextFormat(QtCore.Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(QtCore.Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    return label


def _set_text(label: QtWidgets.QLabel, text: str, is_error: bool = False) -> None:
    """Only on a change, or a selection that is about to be copied would be lost."""
    if label.text() != text:
        label.setText(text)
        label.setStyleSheet(f"color: {ERROR_COLOUR}" if is_error else "")
    label.setVisible(bool(text))


class JobRow(QtWidgets.QFrame):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.title, self.state, self.notes = _label(), _label(), _label()
        self.title.setToolTip(html.escape(str(job.folder)))
        self.thumbnail = QtWidgets.QLabel()
        self.thumbnail.setFixedSize(THUMBNAIL_SIZE)
        self.thumbnail.setAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
        self.thumbnail.setStyleSheet("background: #1c1c1c")
        self._has_thumbnail = False
        self.progress = QtWidgets.QProgressBar()
        self.cancel = QtWidgets.QPushButton("Cancel")
        self.cancel.clicked.connect(lambda: session.link.cancel(job))
        self.setFrameShape(QtWidgets.QFrame.Shape.StyledPanel)
        grid = QtWidgets.QGridLayout(self)
        grid.addWidget(self.thumbnail, 0, 0, 3, 1, QtCore.Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.title, 0, 1)
        grid.addWidget(self.cancel, 0, 2)
        grid.addWidget(self.progress, 1, 1, 1, 2)
        grid.addWidget(self.state, 2, 1, 1, 2, QtCore.Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.notes, 3, 0, 1, 3)
        grid.setColumnStretch(1, 1)
        grid.setRowStretch(2, 1)

    def refresh(self) -> None:
        job, result = self.job, self.job.result
        engine = f"{result.engine}, {result.licence}" if result else job.engine
        _set_text(self.title, f"{job.folder.parent.name} / {job.folder.name}" + (f"  ({engine})" if engine else ""))
        _set_text(self.state, job.describe(), is_error=bool(job.error))
        _set_text(self.notes, "\n".join([*(notes_on(result) if result else []), *session.remarks.get(job.folder, [])]))
        self.progress.setValue(round(job.fraction * 100))
        self.progress.setVisible(job.is_running)
        self.cancel.setVisible(job.state in ("running", "lost"))
        if result and not self._has_thumbnail and result.thumbnail:
            smooth = QtCore.Qt.AspectRatioMode.KeepAspectRatio, QtCore.Qt.TransformationMode.SmoothTransformation
            self.thumbnail.setPixmap(QtGui.QPixmap(str(result.thumbnail)).scaled(THUMBNAIL_SIZE, *smooth))
            self._has_thumbnail = True


class Panel(QtWidgets.QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName(PANEL_ID)
        self.setWindowTitle("Replate")
        self.rows: dict[Job, JobRow] = {}
        self.server = _label()
        self.reconnect = QtWidgets.QPushButton("Connect")
        self.reconnect.clicked.connect(lambda: session.link.connect())
        self.clear = QtWidgets.QPushButton("Clear finished")
        self.clear.clicked.connect(self._clear_finished)
        self._list = self._lay_out()
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(REFRESH_MS)
        session.link.connect(start=False)
        self.refresh()

    def refresh(self) -> None:
        server, jobs = session.link.server, list(session.link.jobs.values())
        _set_text(self.server, server.describe(), is_error=server.state == "failed")
        for job in [job for job in self.rows if job not in jobs]:
            self.rows.pop(job).deleteLater()
        for job in jobs:
            if job not in self.rows:
                self.rows[job] = JobRow(job)
                self._list.insertWidget(0, self.rows[job])
            self.rows[job].refresh()

    def _lay_out(self) -> QtWidgets.QVBoxLayout:
        header = QtWidgets.QHBoxLayout()
        header.addWidget(self.server, 1)
        header.addWidget(self.reconnect)
        header.addWidget(self.clear)
        scroll, content = QtWidgets.QScrollArea(), QtWidgets.QWidget()
        rows = QtWidgets.QVBoxLayout(content)
        rows.addStretch(1)
        scroll.setWidgetResizable(True)
        scroll.setWidget(content)
        whole = QtWidgets.QVBoxLayout(self)
        whole.addLayout(header)
        whole.addWidget(scroll)
        return rows

    def _clear_finished(self) -> None:
        for job in [job for job in self.rows if job.state not in ("running", "lost")]:
            session.link.forget(job)
        self.refresh()
