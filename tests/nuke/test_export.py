"""From the compositor's graph to the server and back, on the right frames."""

import shutil

import numpy as np
import OpenImageIO as oiio
import pytest
import replate_nuke
from nuke_shots import (
    FIRST,
    LAST,
    QUICK,
    WIDTH,
    add,
    is_blue,
    job_of,
    paint,
    paint_key,
    picture,
    read_node,
    render,
    replate_node,
    write_shot,
)
from replate_nuke import LinkError, session
from replate_nuke.dag import set_knobs
from replate_nuke.export import plain_path

import nuke
from replate import srgb

FRAMES = range(FIRST, LAST + 1)


def rendered():
    """Collects the name of each file that Nuke renders."""
    names = []
    nuke.fake_script.before_frame = lambda write, frame: names.append(write["file"].value().split("/")[-1] % frame)
    return names


def test_a_plain_read_goes_by_path_even_through_brackets(footage, script):
    folder = shutil.copytree(footage.parent, script / "plates [final] v2")
    plate = read_node(folder / footage.name)
    node = replate_node(add("Dot", plate))
    key, names = paint_key(node), rendered()
    result = render(node)
    assert job_of(result)["plate"] == str(folder / "plate.%04d.exr")
    assert names == ["key_1001.1001.exr"]
    assert result.folder == script / "replate" / "Replate1" / "v001"
    assert np.allclose(picture(node, FIRST), picture(key, FIRST), atol=1e-3)
    assert all(is_blue(node, frame) and not is_blue(plate, frame) for frame in FRAMES)
    assert np.array_equal(picture(node, LAST)[:8], picture(plate, LAST)[:8])


@pytest.mark.parametrize(
    "knobs",
    [
        {"frame_mode": "start at", "frame": "1"},
        {"frame": "frame+1"},
        {"colorspace": "sRGB"},
        {"last": LAST - 1},
        {"disable": True},
    ],
)
def test_a_read_that_changes_its_files_is_not_plain(plate, knobs):
    assert plain_path(plate, FRAMES)
    set_knobs(plate, **knobs)
    assert plain_path(plate, FRAMES) is None


def test_an_offset_plate_lands_on_the_scripts_frames(footage):
    start = -2  # so that the shot crosses frame 0
    read = read_node(footage, frame_mode="start at", frame=str(start + 5))
    plate = add("Grade", add("TimeOffset", read, time_offset=-5), multiply=1.1)
    node = replate_node(plate)
    key = paint_key(node, start + 1)
    result = render(node)
    assert result.frames == range(start, start + 4)
    assert np.array_equal(picture(node, start + 1), picture(key, start + 1))
    for frame in result.frames:
        assert is_blue(node, frame)
        assert np.array_equal(picture(node, frame)[:8], picture(plate, frame)[:8])
    assert not (result.folder / "inputs").exists()


def test_an_unchanged_key_returns_a_converted_plate_exactly_and_names_the_working_space(script):
    nuke.root()["workingSpaceLUT"].setValues(["scene_linear\tscene_linear (ACES - ACEScg)"])
    plate = read_node(write_shot(script / "png", "png"))
    node = replate_node(plate)
    replate_nuke.add_key(node, FIRST)
    result = render(node)
    assert (job_of(result)["colorspace"], result.colorspace) == ("ACES - ACEScg", "ACEScg")
    assert all(np.array_equal(picture(node, frame), picture(plate, frame)) for frame in FRAMES)
    assert node.node("read_edit")["raw"].value()


def test_a_range_leaves_other_frames_as_the_plate_and_may_exclude_the_key(plate):
    graded = add("Grade", plate)
    node = replate_node(graded, use_limit=True, first=1002, last=1003)
    paint_key(node, FIRST)
    render(node)
    assert [is_blue(node, frame) for frame in FRAMES] == [False, True, True, False]
    assert np.array_equal(picture(node, LAST), picture(graded, LAST))
    assert (is_blue(node, 1001.75), is_blue(node, 1003.25)) == (True, True), "as motion blur asks"


def test_masks_come_from_alpha_and_lie_on_the_plates_format(node, plate):
    paint_key(node)
    node.setInput(1, paint(add("RotoPaint", plate), None, box=(0, 0, WIDTH, 99), colour=(0, 0, 0)))
    node.setInput(2, paint(add("RotoPaint"), None, box=(0, 0, 50, 30)))  # the root's format: 50x30, at the bottom left
    render(node)
    changed = (picture(node, FIRST) != picture(plate, FIRST)).any(axis=-1)
    assert changed[24:34, 40:60].all()
    assert changed[34:44, 50:60].all()
    assert not changed[34:, :50].any()


def test_proxy_mode_is_off_for_the_render_and_nothing_is_left_behind(node):
    paint_key(node)
    nuke.root().setProxy(True)
    before, steps = nuke.allNodes(), len(nuke.Undo.fake_steps)
    job = replate_nuke.render_edit(node, **QUICK)
    assert (nuke.root().proxy(), nuke.allNodes(), len(nuke.Undo.fake_steps)) == (True, before, steps)
    assert replate_nuke.wait(job).size[0] == WIDTH


def test_stereo_edits_one_view_and_two_nodes_edit_both(footage, script):
    nuke.fake_script.views = ["left", "right"]
    shutil.copytree(footage.parent, script / "left")
    write_shot(script / "right", first=FIRST - 1)
    plate = read_node(script / "%V" / footage.name)
    right = replate_node(plate, eye="right")
    paint_key(right)
    render(right)
    assert np.array_equal(picture(right, LAST, "left"), picture(plate, LAST, "left"))
    assert np.array_equal(picture(right, LAST, "right")[:8], picture(plate, LAST, "right")[:8])
    both = replate_node(right)
    paint_key(both)
    render(both)
    assert is_blue(both, LAST, "left")
    assert is_blue(both, LAST, "right")


def test_previews_share_the_plate_but_never_a_key(plate):
    grade = add("Grade", plate)
    node = replate_node(grade)
    key, names = replate_nuke.add_key(node, FIRST), rendered()
    replate_nuke.preview(node, 1002, **QUICK)
    paint(key, FIRST)
    replate_nuke.wait(replate_nuke.preview(node, 1003, **QUICK))
    assert [sum(name.startswith(start) for name in names) for start in ("plate", "key")] == [4, 2]
    assert [is_blue(node, frame) for frame in FRAMES] == [False, False, True, False]
    grade["multiply"].setValue(2)
    replate_nuke.wait(replate_nuke.preview(node, LAST, **QUICK))
    assert np.array_equal(picture(node, LAST)[:8], picture(grade, LAST)[:8])
    assert node["version"].values() == ["none", "preview of frame 1004 only"]


def test_previews_never_share_a_plate_that_has_changed_or_take_one_that_is_in_use(footage, script, resume):
    folder = shutil.copytree(footage.parent, script / "plates")
    plate = read_node(folder / footage.name)
    node, other = (replate_node(add("Grade", plate, multiply=gain), folder="shared") for gain in (1, 2))
    for each in (node, other):
        replate_nuke.add_key(each, FIRST)
    first = replate_nuke.preview(other, LAST, **QUICK)
    replate_nuke.preview(node, LAST, **QUICK)
    shutil.copyfile(folder / "plate.1001.exr", folder / "plate.1004.exr")
    last = replate_nuke.preview(node, LAST, **QUICK)
    resume()
    for job in (first, last):
        replate_nuke.wait(job)
    assert np.array_equal(picture(node, LAST), picture(plate, LAST))
    assert np.array_equal(picture(other, LAST), 2 * picture(read_node(footage), LAST))
    replate_nuke.preview(node, LAST, **QUICK)
    assert len(list((script / "shared/previews/shared_inputs").glob("[!.]*"))) == 1


def test_a_png_painted_elsewhere_changes_only_what_was_painted(node, plate, script):
    shown = (srgb.encode(picture(plate, FIRST)).clip(0, 1) * 255).round().astype(np.uint8)
    shown[24:44, 40:60] = 30, 60, 220
    assert oiio.ImageBuf(shown).write(str(script / "paint v2.png"))
    replate_nuke.add_key(node, FIRST)
    node.setInput(3, read_node(script / "paint v2.png", 1, 1))
    paint_key(node, LAST, box=(37, 24, 57, 44))
    render(node)
    for frame in (FIRST, LAST):
        assert is_blue(node, frame)
        assert np.array_equal(picture(node, frame)[:8], picture(plate, frame)[:8])


def cancel(write, frame):
    raise RuntimeError("Cancelled")


@pytest.mark.parametrize(
    ("before_frame", "said"),
    [(cancel, []), (lambda write, frame: "skip", ["Nuke did not write"]), (None, ["could not render the plate"])],
)
def test_a_stopped_export_leaves_the_script_and_the_disk_as_they_were(footage, script, before_frame, said):
    node = replate_node(add("Grade", read_node(footage, last=LAST + 1)))
    paint_key(node)
    nuke.root().setProxy(True)
    nuke.fake_script.before_frame = before_frame or nuke.fake_script.before_frame
    before = nuke.allNodes()
    nuke.fake_press(node, "render_edit")
    assert len(nuke.fake_script.messages) == len(said)
    assert all(part in message for part, message in zip(said, nuke.fake_script.messages, strict=True))
    assert (nuke.root().proxy(), nuke.allNodes()) == (True, before)
    assert not list((script / "replate" / "Replate1").iterdir())
    assert not session.link.jobs


@pytest.mark.parametrize("name", ["shot [v2]", "take #3", "100%", "$job"])
def test_a_folder_that_nuke_would_misread_is_refused_with_the_cure(node, script, name):
    (script / name).mkdir()
    nuke.scriptSaveAs(str(script / name / "comp.nk"))
    paint_key(node)
    with pytest.raises(LinkError, match=r"would misread .*folder"):
        render(node)
    assert [path.name for path in (script / name).iterdir()] == ["comp.nk"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda node: node.setInput(0, None), "has no plate"),
        (lambda node: node.setInput(3, None), "no connected key"),
        (lambda node: set_knobs(node, use_limit=True, first=LAST + 1), "runs backwards"),
        (lambda node: node.setInput(0, add("Grade", node.input(0))), "bypasses Grade1.*connect FrameHold1"),
        (lambda node: node.input(0)["first"].setValue(FIRST + 1), "Frame 1001 is outside"),
        (lambda node: set_knobs(node, region="matte"), "not connected"),
        (lambda node: set_knobs(node, eye="left"), "no view 'left'"),
        (lambda node: setattr(nuke.fake_script, "path", "Root"), "save the script"),
    ],
)
def test_mistakes_are_named_before_anything_is_rendered(node, script, spoil, message):
    paint_key(node)
    spoil(node)
    with pytest.raises(LinkError, match=message):
        render(node)
    assert not (script / "replate").exists()
