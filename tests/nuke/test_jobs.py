"""Versions, and jobs that outlast what happens to their node."""

import os
import shutil
import signal

import numpy as np
import OpenImageIO as oiio
import pytest
import replate_nuke
from nuke_shots import (
    FIRST,
    LAST,
    QUICK,
    add,
    finish_jobs,
    is_blue,
    paint,
    paint_key,
    picture,
    poll_until,
    render,
)
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget
from replate_nuke import LinkError, session

import nuke

V1, V2 = "v001 edit 1001-1004", "v002 edit 1001-1004"


def test_versions_staleness_and_undo(node, plate, interface):
    node.showControlPanel()
    key = paint_key(node)
    first = render(node)
    assert node["status"].value() == V1
    paint(key, FIRST, colour=(0.7, 0.1, 0.1))
    replate_nuke.poll()
    assert node["status"].value() == f"{V1}, STALE"
    render(node)
    assert (node["version"].values(), node["status"].value(), is_blue(node, LAST)) == (["none", V1, V2], V2, False)

    nuke.Undo.undo()
    replate_nuke.poll()
    assert (node["version"].value(), is_blue(node, LAST)) == (V1, True)
    node["version"].setValue(V2)
    assert not is_blue(node, LAST)
    node["version"].setValue("none")
    assert np.array_equal(picture(node, LAST), picture(plate, LAST))

    replate_nuke.set_version(node, "v002")
    shutil.rmtree(first.folder)
    node["version"].setValue(V1)
    assert "cannot be read" in nuke.fake_script.messages.pop().replace("<br>", " ")
    assert (node["version"].value(), nuke.fake_script.messages) == (V2, [])


def test_mix_views_layers_and_a_key_on_the_result(node, plate):
    paint_key(node)
    result = render(node)
    before, after = picture(plate, LAST), picture(node, LAST)
    node["mix"].setValue(0.25)
    assert np.allclose(picture(node, LAST), 0.75 * before + 0.25 * after)
    node["output_view"].setValue("matte")
    assert picture(node, LAST)[34, 48].min() > 0.9
    assert not picture(node, LAST)[:8].any()
    doubt = np.linspace(0, 1, before[..., 0].size, dtype=np.float32).reshape(*before.shape[:2], 1)
    oiio.ImageBuf(doubt.repeat(4, 2)).write(str(result.path("confidence", LAST)))  # a ramp, unlike any other layer
    node["output_view"].setValue("confidence")
    assert node.sample("replate_confidence.alpha", 0.5, 0.5, 1, 1, LAST) > 0.9
    assert np.allclose(picture(node, LAST), doubt, atol=1e-3)
    key = replate_nuke.add_key(node, LAST, "result")
    assert np.array_equal(picture(key, FIRST), after)


def test_a_job_lands_on_a_renamed_node_and_on_its_copy(node, plate):
    paint_key(node)
    nuke.fake_press(node, "render_edit")
    assert node["status"].value() == "rendering v001"
    copy = nuke.fake_copy(node)
    copy.setInput(0, plate)
    node.setName("sofa")
    finish_jobs()
    assert (node["status"].value(), copy["status"].value()) == (V1, f"{V1}, STALE")
    replate_nuke.remove_key(copy, FIRST)
    paint_key(copy, colour=(0.7, 0.1, 0.1))
    render(copy)
    assert (is_blue(node, LAST), is_blue(copy, LAST)) == (True, False)
    assert copy["version"].values() == ["none", V1, f"{V1} again"]


def test_a_deleted_nodes_job_finishes_and_lands_if_the_node_comes_back(node, plate):
    paint_key(node)
    job = replate_nuke.render_edit(node, **QUICK)
    nuke.delete(node)
    result = replate_nuke.wait(job)
    nuke.Undo.undo()
    replate_nuke.poll()
    assert is_blue(node, LAST)

    other = replate_nuke.create(plate)
    nuke.fake_script.chosen_file = str(result.folder / "result.json")
    nuke.fake_press(other, "load_result")
    assert (is_blue(other, LAST), other["status"].value()) == (True, V1)

    small, early = paint(add("RotoPaint"), None), add("TimeOffset", plate, time_offset=-1000)
    nuke.root()["last_frame"].setValue(LAST)
    for source, message in [(small, "96x64 .* plate is 50x30"), (early, "1001-1004, .* on 1-4")]:
        with pytest.raises(LinkError, match=message):
            replate_nuke.load_result(replate_nuke.create(source), result.folder)
    nuke.root()["workingSpaceLUT"].setValues(["ACEScg"])
    with pytest.raises(LinkError, match=r"is in Linear Rec\.709 .* works in ACEScg"):
        replate_nuke.load_result(replate_nuke.create(plate), result.folder)


def test_a_reopened_script_picks_up_its_job_and_a_killed_bridge_loses_nothing(node, script, resume):
    paint_key(node)
    job = replate_nuke.render_edit(node, **QUICK)
    nuke.scriptSaveAs(str(script / "comp.nk"))
    poll_until(lambda: job.id)
    os.kill(session.link.bridge.pid, signal.SIGKILL)
    poll_until(lambda: not job.is_running)
    assert node["status"].value() == "LOST v001"
    assert "press Connect" in node["notes"].value().replace("<br>", " ")

    session.link.close()
    nuke.scriptOpen(str(script / "comp.nk"))
    (reopened,) = replate_nuke.replate_nodes()
    poll_until(lambda: session.link.job(job.folder).id)
    assert reopened["status"].value() == "rendering v001"
    resume()
    poll_until(lambda: reopened["version"].value() == V1)
    assert (is_blue(reopened, LAST), reopened["status"].value()) == (True, V1)


def test_cancel_leaves_the_node_as_it_was(node, resume):
    paint_key(node)
    job = replate_nuke.render_edit(node, **QUICK)
    poll_until(lambda: job.id)
    nuke.fake_press(node, "cancel")
    resume()
    with pytest.raises(LinkError, match="Cancelled"):
        replate_nuke.wait(job)
    assert (node["version"].values(), node["status"].value()) == (["none"], "")
    assert not list(job.folder.iterdir())


def test_a_failure_is_shown_as_text_until_the_next_job(node):
    paint_key(node)
    node["working_space"].setValue("<b>studio</b> log")
    with pytest.raises(LinkError, match="is not in the configuration"):
        render(node)
    assert node["status"].value() == "last job FAILED"
    assert "&lt;b&gt;studio&lt;/b&gt;" in node["notes"].value()
    node["working_space"].setValue("")
    replate_nuke.render_edit(node, **QUICK)
    assert (node["status"].value(), node["notes"].value()) == ("rendering v002", " ")


def test_a_slower_older_job_does_not_displace_a_newer_edit(node):
    paint_key(node)
    older, newer = (session.link.wait(replate_nuke.render_edit(node, **QUICK)) for _ in range(2))
    older.state = "running"
    replate_nuke.wait(newer)
    older.state = "succeeded"
    replate_nuke.poll()
    assert (node["version"].value(), node["version"].values()) == (V2, ["none", V2, V1])


def test_nothing_lands_during_a_stroke_or_a_render(node, interface):
    paint_key(node)
    session.link.wait(replate_nuke.render_edit(node, **QUICK))
    viewer, timer = QWidget(), replate_nuke.menus.start_polling()
    viewer.show()
    QTest.mousePress(viewer.windowHandle(), Qt.MouseButton.LeftButton)
    timer.timeout.emit()
    QTest.mouseRelease(viewer.windowHandle(), Qt.MouseButton.LeftButton)
    timer.stop()
    nuke.fake_script.executing = True
    replate_nuke.poll()
    assert not is_blue(node, LAST)
    nuke.fake_script.executing = False
    replate_nuke.poll()
    assert is_blue(node, LAST)
