"""The Group and its keys, with no job."""

import numpy as np
import pytest
import replate_nuke
from nuke_shots import FIRST, LAST, add, paint_key, picture, replate_node
from replate_nuke import LinkError, colour, fingerprint, state
from replate_nuke.dag import set_knobs
from replate_nuke.node import Key, keys_of
from replate_selftest import facts

import nuke


def test_a_new_node_passes_its_plate_and_is_one_undo(plate):
    node = replate_nuke.create(plate)
    assert [node.node(name)["number"].value() for name in ("plate", "matte", "holdout")] == [0, 1, 2]
    assert np.array_equal(picture(node, LAST), picture(plate, LAST))
    assert (node["first"].value(), node["last"].value()) == (FIRST, LAST)
    nuke.Undo.undo()
    assert nuke.allNodes() == [plate]


def test_the_menu_command_connects_to_the_selection(plate, interface):
    plate.selectOnly()
    nuke.fake_menus["Nodes", "Replate"]["Replate"]()
    (node,) = replate_nuke.replate_nodes()
    assert node.input(0) is plate
    assert nuke.selectedNodes() == [node]


@pytest.mark.parametrize("edition", ["nc", "indie"])
def test_limited_editions_are_told_why_not(plate, monkeypatch, edition):
    monkeypatch.setitem(nuke.env, edition, True)
    with pytest.raises(LinkError, match="only 10 nodes"):
        replate_nuke.create(plate)


@pytest.mark.parametrize("hold_knob", ["firstFrame", "first_frame"])
def test_add_key_lays_out_a_held_frame_beside_the_node(node, plate, monkeypatch, hold_knob):
    monkeypatch.setitem(facts.CLASSES, "FrameHold", {hold_knob: ("number", 0)})
    nuke.frame(1003)
    nuke.fake_press(node, "add_key")
    paint = node.input(3)
    assert (paint.Class(), paint.parent()) == ("RotoPaint", nuke.root())
    assert paint.input(0)[hold_knob].value() == 1003
    assert paint.input(0).input(0) is plate
    assert node["key_list"].value() == "1003"
    assert "{brush ltt 0}" in paint["toolbox"].value(), "a stroke must last for all frames"
    assert paint["cliptype"].value() == "bbox"
    nuke.Undo.undo()
    replate_nuke.poll()
    assert set(nuke.allNodes()) == {plate, node}
    assert node["key_list"].value() == "no keys yet"


def test_removing_a_key_keeps_its_paint_and_the_other_keys(node):
    set_knobs(node, use_limit=True, first=-2)
    paints = {frame: paint_key(node, frame) for frame in (1003, -2, 1001)}
    replate_nuke.remove_key(node, 1003)
    assert keys_of(node) == {Key(-2, "picture"): paints[-2], Key(1001, "picture"): paints[1001]}
    assert paints[1003] in nuke.allNodes()
    nuke.Undo.undo()
    assert {key.frame: feed for key, feed in keys_of(node).items()} == paints


@pytest.mark.parametrize(
    ("source", "message"),
    [("plate", "already has the key 1001"), ("result", "shows no edit at frame 1002"), ("albedo", "press Decompose")],
)
def test_a_key_that_cannot_be_made_says_why_and_changes_nothing(node, source, message):
    paint_key(node, FIRST)
    before = nuke.allNodes()
    nuke.frame(FIRST + (source != "plate"))
    node["key_source"].setValue(source)
    nuke.fake_press(node, "add_key")
    assert message in nuke.fake_script.messages.pop().replace("<br>", " ")
    assert nuke.allNodes() == before


def test_a_playhead_outside_the_plate_is_refused(node):
    paint_key(node)
    for button in ("add_key", "preview"):
        nuke.fake_press(node, button)
        assert "Frame 1 is outside" in nuke.fake_script.messages.pop()


def test_a_node_from_a_newer_replate_is_refused_and_left_alone(node, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", 2)
        node[state.HISTORY].setValue(saved := state.encode({"unknown": 1}))
    replate_nuke.poll()
    assert "newer replate" in node["notes"].value()
    with pytest.raises(LinkError, match="newer replate"):
        replate_nuke.decompose(node)
    assert node[state.HISTORY].value() == saved


@pytest.mark.parametrize(
    ("value", "menu", "space"),
    [
        ("linear", ["linear"], "linear"),
        ("scene_linear", ["scene_linear\tscene_linear (linear)"], "linear"),
        ("scene_linear", ["scene_linear\tRoles/scene_linear (ACES - ACEScg)"], "ACES - ACEScg"),
        ("scene_linear (ACEScg)", [], "ACEScg"),
        ("default (scene_linear)", ["scene_linear\tscene_linear (ACEScg)"], "ACEScg"),
        ("scene_linear", ["scene_linear\tscene_linear (Linear Rec.709 (sRGB))"], "Linear Rec.709 (sRGB)"),
        ("Linear Rec.709 (sRGB)", ["Linear Rec.709 (sRGB)\tUtility/Linear Rec.709 (sRGB)"], "Linear Rec.709 (sRGB)"),
        ("role_scene_linear", ["role_scene_linear"], "role_scene_linear"),
    ],
)
def test_colour_menus_resolve_to_a_space(value, menu, space):
    assert colour.resolved(value, menu) == space


def test_the_fingerprint_follows_what_changes_pixels_and_nothing_else(plate):
    control, box = add("Grade"), add("Group")
    with box:
        inner, output = nuke.nodes.Grade(), nuke.nodes.Output()
        inner.setInput(0, nuke.nodes.Input())
        output.setInput(0, inner)
    box.setInput(0, plate)
    grade = add("Grade", box)
    grade["multiply"].setExpression(f"{control.name()}.multiply")
    grade.addKnob(nuke.Int_Knob("window_size"))
    plate["proxy"].setValue("/proxies/plate.####.jpg")
    node = replate_node(grade)
    paint = paint_key(node)
    cosmetic = [
        lambda: paint.setName("sofa"),
        lambda: grade["label"].setValue("warm"),
        lambda: grade.selectOnly(),
        lambda: node.setInput(0, add("Dot", grade)),
        lambda: node["mix"].setValue(0.5),
        lambda: nuke.frame(LAST),
        lambda: nuke.root().setProxy(True),
    ]
    real = [
        lambda: control["multiply"].setValue(2),
        lambda: inner["multiply"].setValue(2),
        lambda: plate["last"].setValue(LAST + 1),
        lambda: paint["curves"].setValue(()),
        lambda: node.setInput(1, add("RotoPaint")),
        lambda: node.setInput(2, node.input(1)),
        lambda: node["seed"].setValue(2),
        lambda: nuke.root()["format"].setValue("UHD_4K"),
        lambda: nuke.root().addView("right"),
        lambda: grade["window_size"].setValue(3),
        lambda: paint_key(node, LAST),
    ]
    for number, change in enumerate([*cosmetic, *real]):
        before = fingerprint.of_job(node, "edit")
        change()
        assert (fingerprint.of_job(node, "edit") != before) == (change in real), number


def test_the_fingerprint_reaches_out_of_an_enclosing_group(plate):
    box = add("Group")
    with box:
        node = replate_nuke.create(nuke.nodes.Input())
    box.setInput(0, plate)
    before = fingerprint.of_job(node, "decompose")
    plate["raw"].setValue(True)
    assert fingerprint.of_job(node, "decompose") != before
    assert replate_nuke.replate_nodes() == [node]


def test_a_link_to_the_enclosing_group_or_to_a_later_node_does_not_make_a_result_stale(plate):
    box = add("Group")
    box.addKnob(nuke.Double_Knob("gain"))
    with box:
        node = replate_nuke.create(nuke.nodes.Input())
        after, matte, holdout = (nuke.nodes.Grade() for _ in range(3))
        after.setInput(0, node)
        nuke.nodes.Output().setInput(0, after)
    for number, (mask, link) in enumerate([(matte, "parent.gain"), (holdout, f"{after.name()}.multiply")], 1):
        mask["multiply"].setExpression(link)
        node.setInput(number, mask)
    before = fingerprint.of_job(node, "edit")
    node.node("choose_view").setInput(0, None)  # as a result's arrival rewires the inside
    assert fingerprint.of_job(node, "edit") == before
    box["gain"].setValue(2)
    assert fingerprint.of_job(node, "edit") != before


def test_a_timer_finds_a_change_a_node_at_a_time(node):
    paint = paint_key(node)
    state.set_shown(node, state.Run("v001", "edit", "main", fingerprint.of_job(node, "edit")))
    assert not any(replate_nuke.is_stale(node, seconds=0) for _ in range(5))
    nuke.delete(paint)  # half way through the walk
    answers = [replate_nuke.is_stale(node, seconds=0) for _ in range(30)]
    assert (answers[0], answers[-1], answers) == (False, True, sorted(answers))


def test_a_node_that_lost_an_input_says_so(node):
    nuke.delete(node.node("plate"))
    with pytest.raises(LinkError, match="lost the Input named plate"):
        replate_nuke.decompose(node)
