"""Nuke Studio."""

import hiero.core
import hiero.ui
import numpy as np
import OpenImageIO as oiio
import pytest
from nuke._pixels import read_file
from nuke_shots import BLUE, QUICK, finish_jobs, job_of
from PySide6.QtWidgets import QMenu
from replate_nuke import LinkError, session, timeline
from replate_nuke.colour import REC709, names_for

import nuke
from replate import demo
from replate.media import open_clip


@pytest.fixture
def project(script):
    project = hiero.core.Project(script / "cut.hrox")
    yield project
    timeline.detach_jobs(project)


def place(project, path, first, last, start, space="linear"):
    clip, track = hiero.core.Clip(project, path), hiero.core.VideoTrack(f"Video {len(tracks(project)) + 1}")
    clip.setSourceMediaColourTransform(space)
    project.fake_sequence.addTrack(track)
    item = track.createTrackItem("sh 010")
    item.setSource(clip)
    item.setTimes(first, last, start, start + last - first)
    track.addTrackItem(item)
    return item


def tracks(project):
    return project.fake_sequence.videoTracks()


def red(path):
    return read_file(path)["rgba.red"]


def painted(source, path):
    buffer = oiio.ImageBuf(str(source))
    oiio.ImageBufAlgo.fill(buffer, BLUE, oiio.ROI(40, 60, 24, 44))
    assert buffer.write(str(path))
    return path


@pytest.fixture
def item(project, footage):
    """Files 1002 to 1004, on timeline frames 50 to 52."""
    return place(project, footage, 50, 52, 1)


@pytest.fixture
def key(item, script):
    return painted(item.fake_file(51), script / "key.exr")


def test_the_menu_lays_the_edit_above_the_item_in_sync_and_cuts_nothing(project, item, key, footage, interface):
    title = place(project, footage, 52, 53, 0)
    item.reformatState().setResizeType("fill")
    vars(hiero.ui.fake).update(sequence=project.fake_sequence, selection=[item], time=51)
    nuke.fake_script.chosen_file, menu = str(key), QMenu()
    hiero.core.events.fake_send("kShowContextMenu/kTimeline", menu=menu)
    menu.findChild(QMenu).actions()[0].trigger()
    finish_jobs()

    (edit,) = tracks(project)[2].items()
    assert (edit.timelineIn(), edit.timelineOut(), edit.reformatState().resizeType()) == (50, 52, "fill")
    assert np.array_equal(red(edit.fake_file(51)), red(key))
    for time in (50, 51, 52):
        assert np.array_equal(red(edit.fake_file(time))[:8], red(item.fake_file(time))[:8])
    assert (tracks(project)[1].items(), title.timelineIn(), item.timelineOut(), item.tags()) == ((title,), 52, 52, ())
    assert project.fake_undo == [list(tracks(project)[:2])]
    panel = hiero.ui.fake.shown[-1]
    panel.refresh()
    assert any("over Video 2" in row.notes.text() for row in panel.rows.values())


def test_a_result_follows_an_item_that_was_moved_and_trimmed_while_the_project_was_closed(project, item, key):
    timeline.edit_item(item, {51: key}, **QUICK)
    timeline.detach_jobs(project)
    finish_jobs()
    item.setTimes(200, 202, 0, 2)
    timeline.attach_jobs(project)
    finish_jobs()
    (edit,) = tracks(project)[1].items()
    assert (edit.timelineIn(), edit.timelineOut(), edit.fake_file(201).name) == (201, 202, "edit.1002.exr")


def test_a_deleted_item_gets_no_track_until_it_is_back(project, item, key):
    timeline.edit_item(item, {51: key}, **QUICK)
    tracks(project)[0].removeItem(item)
    finish_jobs()
    assert len(tracks(project)) == 1
    tracks(project)[0].addTrackItem(item)
    session.poll()
    assert len(tracks(project)) == 2

    session.link.cancel(timeline.edit_item(item, {51: key}, **QUICK))
    tracks(project)[0].removeItem(item)
    timeline.detach_jobs(project)
    project.fake_closed = True
    finish_jobs()  # which must not touch the item


def test_both_halves_of_a_cut_item_get_the_result_though_a_tag_was_undone(project, item, key):
    timeline.edit_item(item, {51: key}, **QUICK)
    (tag,), half = item.tags(), tracks(project)[0].createTrackItem("sh 010")
    half.setSource(item.source())
    half.setTimes(52, 52, 3, 3)
    half.addTag(tag)
    tracks(project)[0].addTrackItem(half)
    item.removeTag(tag)
    finish_jobs()
    session.poll()
    edits = [edit for track in tracks(project)[1:] for edit in track.items()]
    assert [(edit.timelineIn(), edit.timelineOut()) for edit in edits] == [(50, 51), (52, 52)]
    assert (edits[1].fake_file(52).name, half.tags()) == ("edit.1004.exr", ())


def test_linear_is_not_taken_for_rec709_beside_aces_spaces():
    assert "linear" in names_for(REC709, ["linear", "sRGB"])
    assert "linear" not in names_for(REC709, ["linear", "ACEScg"])
    assert "linear" not in names_for("ACEScg", ["linear", "sRGB"])


def test_passes_come_on_disabled_tracks_with_no_comp_open(project, item, model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(nuke.fake_script, "root", None)
        session.wait(timeline.decompose_item(item, **QUICK))
    passes = {track.name().split()[-1]: track for track in tracks(project)[1:]}
    assert list(passes) == ["albedo", "normal", "material", "irradiance", "residual"]
    assert not any(track.isEnabled() for track in passes.values())
    raw = [name for name, track in passes.items() if track.items()[0].source().readNode()["raw"].value()]
    assert raw == ["normal", "material"]


def test_a_movies_frames_count_from_one_and_the_result_gets_the_projects_name_for_its_space(project, script):
    project.fake_spaces = ["Utility - sRGB - Texture", "ACES - ACEScg", "Utility - Linear - sRGB"]
    item = place(project, demo.PLATE, 100, 100, 2, space="Utility - sRGB - Texture")
    with open_clip(str(demo.PLATE), colorspace="sRGB") as clip:
        third = clip.read(3).rgb
    assert oiio.ImageBuf(np.ascontiguousarray(third)).write(str(script / "key.exr"))
    result = session.wait(timeline.edit_item(item, {100: script / "key.exr"}, **QUICK))
    (edit,) = tracks(project)[1].items()
    assert (job_of(result)["frames"], edit.sourceMediaColourTransform()) == ([3, 3], "Utility - Linear - sRGB")
    assert np.allclose(red(edit.fake_file(100)), third[..., 0], atol=1e-3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda item: setattr(item, "fake_speed", 2.0), "retimed"),
        (lambda item: item.setTimes(50, 52, 0.5, 2.5), "retimed"),
        (lambda item: item.setTimes(60, 62, 1, 3), "Frame 51 is outside"),
        (lambda item: item.source().fake_frames.clear(), "offline"),
        (lambda item: setattr(item.project(), "_path", ""), "save the project"),
    ],
)
def test_what_cannot_stay_in_sync_is_refused(item, key, script, spoil, message):
    spoil(item)
    with pytest.raises(LinkError, match=message):
        timeline.edit_item(item, {51: key})
    assert not (script / "replate").exists()
