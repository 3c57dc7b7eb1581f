"""A few small frames through the node, the bridge and the server, and then through a Nuke without the plug-in."""

from __future__ import annotations

import subprocess
from pathlib import Path

import replate_nuke as replate
from replate_nuke.dag import Node, make, set_knobs
from replate_nuke.node import input_number, keys_of
from replate_nuke.wiring import LAYERS

import nuke

from .tools import HEIGHT, WIDTH, checkerboard, expect, expect_close, read_node, samples, write_node

FIRST, LAST, GAIN = 1001, 1003, 0.5
FARM = """
import sys
import nuke
sys.modules["replate_nuke"] = None
nuke.scriptOpen({script!r})
nuke.execute(nuke.toNode("farm"), {frame}, {frame})
"""


def an_edit_comes_back(folder: Path) -> None:
    plate, node, grade = _edited(folder, passes=False)
    before = samples(plate, LAST)
    expect_close(samples(node, FIRST), [value * GAIN for value in before], "the keyed frame")
    expect_close(samples(node, LAST), [value * GAIN for value in before], "the last frame", tolerance=0.03)
    expect_close(samples(node, LAST + 1), before, "a frame outside the range", tolerance=0)
    edited = samples(node, FIRST)
    node["mix"].setValue(0.5)
    expect_close(samples(node, FIRST), [(a + b) / 2 for a, b in zip(before, edited)], "mix 0.5")
    set_knobs(node, mix=1, output_view="plate")
    expect_close(samples(node, FIRST), before, "the plate view", tolerance=0)
    expect(not replate.is_stale(node), "the node is stale with nothing changed")
    nuke.root().setProxy(True)
    expect(not replate.is_stale(node), "proxy mode makes the node stale")
    other = replate.create(plate)
    replate.load_result(other, folder / "v001")
    nuke.root().setProxy(False)
    expect_close(samples(other, FIRST), edited, "a loaded result")
    grade["multiply"].setValue(2)
    expect(replate.is_stale(node), "the node is not stale after its key changed")


def a_saved_script_renders_without_the_plugin(folder: Path) -> None:
    _, node, _ = _edited(folder, passes=False)
    write_node(node, folder / "farm.####.exr").setName("farm")
    wanted, script = samples(node, LAST), (folder / "saved.nk").as_posix()
    nuke.scriptSaveAs(script, 1)
    (folder / "farm.py").write_text(FARM.format(script=script, frame=LAST), encoding="utf-8")
    licence = ["-i"] if nuke.env["interactive"] else []
    farm = subprocess.run([nuke.EXE_PATH, *licence, "-t", str(folder / "farm.py")], capture_output=True, text=True)
    expect(farm.returncode == 0, f"the second Nuke failed: {farm.stdout} {farm.stderr}")
    expect_close(samples(read_node(folder / "farm.####.exr", LAST, LAST), LAST), wanted, "the farm's frame")
    nuke.scriptClear()
    nuke.scriptOpen(script)
    (reopened,) = replate.replate_nodes()
    expect(reopened["version"].value().startswith("v001"), "the version menu was not saved")
    expect(not replate.is_stale(reopened), "the node is stale after reopening")


def stereo_edits_one_view(folder: Path) -> None:
    nuke.root().addView("other")
    plate, node, _ = _edited(folder, passes=False, eye="other")
    for view, gain in zip(nuke.views(), (1, GAIN)):
        nuke.execute(write_node(node, folder / f"{view}.####.exr"), FIRST, FIRST, 1, [view])
        found = samples(read_node(folder / f"{view}.####.exr", FIRST, FIRST), FIRST)
        expect_close(found, [value * gain for value in samples(plate, FIRST)], f"the view {view}")


def keys_can_be_removed(_: Path) -> None:
    node = replate.create(checkerboard())
    set_knobs(node, use_limit=True, first=1, last=3)
    paints = [replate.add_key(node, frame) for frame in (1, 2, 3)]
    replate.remove_key(node, 2)
    feeds = {key.frame: feed and feed.name() for key, feed in keys_of(node).items()}
    expect(feeds == {1: paints[0].name(), 3: paints[2].name()}, f"the other keys' inputs moved: {feeds}")


def passes_rebuild_the_picture(folder: Path) -> None:
    _, node, _ = _edited(folder, passes=True)
    picture = samples(node, LAST)
    missing = {channel for layer in LAYERS.values() for channel in layer} - set(node.channels())
    expect(not missing, f"the node lacks {sorted(missing)}")
    relit = replate.build_relight_graph(node)
    expect_close(samples(relit, LAST), picture, "the relight graph")
    expect_close(samples(relit, LAST + 1), samples(node, LAST + 1), "the relight graph outside the range")
    albedo, light, residual = (samples(node, LAST, f"replate_{name}") for name in ("albedo", "irradiance", "residual"))
    expect_close([a * b + c for a, b, c in zip(albedo, light, residual)], picture, "the layers", tolerance=0.01)
    for grade in nuke.allNodes("Grade"):
        if grade["label"].value() == "irradiance":
            grade["multiply"].setValue(0)
    expect_close(samples(relit, LAST), residual, "the relight graph with no light", tolerance=0.01)
    set_knobs(node, output_view="albedo")
    expect_close(samples(node, LAST), samples(node, LAST, "replate_albedo"), "the albedo view", tolerance=0)


def _edited(folder: Path, **knobs: object) -> tuple[Node, Node, Node]:
    set_knobs(nuke.root(), last_frame=LAST + 1)
    plate = checkerboard()
    node = replate.create(plate)
    set_knobs(node, folder=folder.as_posix(), use_limit=True, first=FIRST, last=LAST, engine="lite", **knobs)
    grade = make(nuke.root(), "Grade", replate.add_key(node, FIRST), multiply=GAIN)
    node.setInput(input_number(node, f"key_{FIRST}"), grade)
    replate.wait(replate.render_edit(node, work_size=(WIDTH, HEIGHT)))
    return plate, node, grade


CHECKS = (
    keys_can_be_removed,
    an_edit_comes_back,
    a_saved_script_renders_without_the_plugin,
    stereo_edits_one_view,
    passes_rebuild_the_picture,
)
