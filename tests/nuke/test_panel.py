"""The panel, in real Qt."""

import dataclasses

import pytest
import replate_nuke
from nuke_shots import LAST, QUICK, finish_jobs, is_blue, paint_key, poll_until
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QStackedWidget, QWidget
from replate_nuke import hostlink, menus, session

import nuke


@pytest.fixture
def panel(node, interface):
    nuke.fake_press(node, "show_jobs")
    panel = nuke.fake_panes.pop("replate.jobs")
    panel.show()
    yield panel
    panel.close()
    panel.deleteLater()


def row_of(panel, job):
    panel.refresh()
    return panel.rows[job]


def test_qts_timers_alone_take_a_job_from_progress_to_thumbnail(panel, node, resume):
    paint_key(node)
    job = replate_nuke.render_edit(node, **QUICK)
    row = row_of(panel, job)
    QTest.qWait(0)
    assert (row.progress.isVisible(), row.cancel.isVisible()) == (True, True)
    resume()
    menus.start_polling().start()
    for _ in range(2400):
        QTest.qWait(50)
        if row.state.text() == "Done":
            break
    menus.start_polling().stop()
    assert is_blue(node, LAST)
    assert row.thumbnail.pixmap().height() == 72
    assert (row.progress.isVisible(), row.cancel.isVisible()) == (False, False)
    assert row.title.text().startswith("Replate1 / v001  (lite")
    assert panel.server.text().startswith("Server ready")


def test_the_button_brings_a_docked_panel_to_the_front(panel, node, monkeypatch):
    monkeypatch.setitem(nuke.fake_panes, "replate.jobs", panel)
    pane = QStackedWidget()
    for tab in (QWidget(), panel):
        pane.addWidget(tab)
    nuke.fake_press(node, "show_jobs")
    in_front = pane.currentWidget()
    panel.setParent(None)
    assert in_front is panel


def test_cancel_and_clear(panel, node, resume):
    paint_key(node)
    first, second = (replate_nuke.render_edit(node, **QUICK) for _ in range(2))
    poll_until(lambda: first.id and second.id)
    QTest.mouseClick(row_of(panel, second).cancel, Qt.MouseButton.LeftButton)
    poll_until(lambda: not second.is_running)
    assert row_of(panel, second).state.text() == "Cancelled"
    QTest.mouseClick(panel.clear, Qt.MouseButton.LeftButton)
    assert list(panel.rows) == [first]


def test_progress_time_left_warnings_and_the_next_key_are_shown(panel, node):
    paint_key(node)
    job = replate_nuke.render_edit(node, **QUICK)
    finish_jobs()
    result = dataclasses.replace(job.result, warnings=["the key <i>moved</i>"], next_key=1003)
    vars(job).update(state="running", stage="track", fraction=0.4, seconds_left=200, result=None)
    row = row_of(panel, job)
    assert (row.progress.value(), row.state.text()) == (40, "Tracking, 3 min left")
    vars(job).update(state="succeeded", result=result)
    assert row_of(panel, job).notes.text() == "the key <i>moved</i>\nOne more key would help most at frame 1003."
    assert row.notes.textFormat() == Qt.TextFormat.PlainText


def test_a_missing_bridge_is_reported_in_full(panel, node, monkeypatch, script):
    monkeypatch.setattr(session, "link", hostlink.Link(python=str(script / "no python")))
    paint_key(node)
    job = replate_nuke.render_edit(node)
    session.poll()
    assert str(script / "no python") in row_of(panel, job).state.text()
    assert "replate install" in panel.server.text()
    assert node["status"].value() == "last job FAILED"
