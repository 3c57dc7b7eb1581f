import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest

from pipeline.shots import PURPLE, RED, Pan, edit, read, run, spec, write, write_sequence
from replate import pipeline
from replate.errors import ReplateError
from replate.pipeline.finishing import Finisher
from replate.pipeline.store import Store

SHOT = Pan(width=48, height=32, speed=1)
SMALL_MODEL = Path(__file__).parents[1] / "data" / "small"


@pytest.fixture
def job():
    frames = [SHOT.frame(index) for index in range(4)]
    frames[2][5, 5] = np.nan
    return write_sequence("plate", frames, first=14), {14: write("key.exr", SHOT.frame(0, SHOT.repainted()))}


@pytest.fixture
def finished(monkeypatch):
    """The frames that were made, not copied."""
    made, finish = [], Finisher.finish
    monkeypatch.setattr(Finisher, "finish", lambda self, frames: made.extend(frames) or finish(self, frames))
    return made


def pictures(result):
    return {(name, f): result.path(name, f).read_bytes() for name in result.sequences for f in range(14, 18)}


def thumbnails(result):
    return re.findall(r"base64,[^\"]+", Path(result.folder, "report.html").read_text())


@pytest.mark.parametrize("again", [{"output": "again"}, {"overwrite": True}])
def test_a_repeated_job_is_copied_with_all_that_it_reported(job, finished, again):
    first = edit(*job)
    expected = pictures(first), thumbnails(first), first.warnings, first.confidence
    finished.clear()
    second = edit(job[0], {14: shutil.copy("key.exr", "renamed.exr")}, **again)
    assert not finished
    assert (pictures(second), thumbnails(second), second.warnings, second.confidence) == expected
    assert all(expected) and second.path("edit", 15).stat().st_nlink == 1


@pytest.mark.parametrize("harm", ["painted", "deleted", "a folder"])
def test_an_altered_frame_is_made_again(job, finished, harm, monkeypatch):
    monkeypatch.setattr(import_module("replate.pipeline.plan"), "CHUNK", 2)
    first = edit(*job)
    expected, path = read(first, "edit", 17), first.path("edit", 17)
    content = path.read_bytes()
    path.unlink()
    if harm == "painted":
        path.write_bytes(content[:-20] + bytes(20))
    elif harm == "a folder":
        path.mkdir()
    finished.clear()
    assert np.array_equal(read(edit(*job, output="again"), "edit", 17), expected)
    assert finished == [16, 17]


@pytest.mark.parametrize("name", ["plate", "matte"])
def test_a_frame_replaced_while_a_job_copies_fails_it(job, name):
    def replace(progress):
        if progress.stage == "finish":
            write(f"{name}/{name}.0017.exr", SHOT.frame(0))

    matte = write_sequence("matte", [np.ones((32, 48))] * 4, first=14)
    edit(*job, matte=matte)
    with pytest.raises(ReplateError, match=rf"{name}\.0017\.exr was changed"):
        pipeline.run(pipeline.settle(spec("edit", *job, matte=matte, output="again")), replace)


def test_any_earlier_result_will_do(job, finished):
    edit(*job)
    shutil.rmtree(edit(*job, output="second").folder)
    finished.clear()
    edit(*job, output="third")
    assert not finished


@pytest.mark.parametrize("change", ["key", "plate", "matte", "option", "a matte's other frame", "the first header"])
def test_a_job_that_differs_is_not_served_old_frames(job, finished, change):
    plate, keys = job[0], {15: write("key.exr", SHOT.frame(1, SHOT.repainted()))}
    solid = np.ones((32, 48, 4), np.float32)
    fields = {"frames": (15, 16), "matte": write_sequence("matte", [solid] * 4, first=14)}
    edit(plate, keys, **fields)
    {
        "key": lambda: write("key.exr", SHOT.frame(1, SHOT.repainted(PURPLE))),
        "plate": lambda: write("plate/plate.0016.exr", SHOT.frame(3)),
        "matte": lambda: write("matte/matte.0016.exr", solid / 2),
        "option": lambda: fields.update(region="full"),
        "a matte's other frame": lambda: write("matte/matte.0017.exr", solid / 2),
        "the first header": lambda: write("plate/plate.0014.exr", SHOT.frame(0), attributes={"PixelAspectRatio": 1.01}),
    }[change]()
    finished.clear()
    edit(plate, keys, output="again", **fields)
    assert finished == [15, 16]


def assert_follows(change, frame, *job, **fields):
    """The change alters this frame, and just as it does with nothing stored."""
    before = read(edit(*job, **fields), "edit", frame)
    change()
    fresh = pipeline.run(pipeline.settle(spec("edit", *job, output="fresh", **fields), cache=Path("empty")))
    assert not np.array_equal(read(fresh, "edit", frame), before)
    assert np.array_equal(read(edit(*job, output="again", **fields), "edit", frame), read(fresh, "edit", frame))


def test_tracks_follow_a_holdout_that_is_no_longer_read_from_alpha(job):
    black = np.zeros((32, 48, 4), np.float32) + np.float32([0, 0, 0, 1])
    shaped = black * (np.arange(48) < 9)[:, None]
    holdout = write_sequence("holdout", [black, black, black, shaped], first=14)
    assert_follows(lambda: write("holdout/holdout.0017.exr", black), 15, *job, holdout=holdout, frames=(14, 16))


def test_a_frame_with_a_tag_of_its_own_follows_the_colour_configuration(job, monkeypatch):
    def define(gamma):
        config = ocio.Config.CreateFromFile("ocio://cg-config-latest")
        steps = [ocio.ExponentTransform([gamma] * 4), ocio.ColorSpaceTransform("lin_rec709_scene", "ACES2065-1")]
        config.addColorSpace(ocio.ColorSpace(name="look", toReference=ocio.GroupTransform(steps)))
        Path("show.ocio").write_text(config.serialize())

    define(2.0)
    monkeypatch.setenv("OCIO", str(Path("show.ocio").absolute()))
    write("plate/plate.0015.exr", SHOT.frame(1), attributes={"colorInteropID": "look"})
    assert_follows(lambda: define(2.6), 15, *job)


def test_a_pass_key_follows_the_frames_that_its_other_passes_come_from(job):
    albedo = read(run("decompose", job[0], output="passes", weights=SMALL_MODEL, passes=["albedo"]), "albedo", 14)
    albedo[8:20, 10:30] = RED
    keys = {14: {"passes": {"albedo": write("painted.exr", albedo)}}}
    fields = {"weights": SMALL_MODEL, "passes_from": "passes", "frames": (14, 14)}
    assert_follows(lambda: write("plate/plate.0017.exr", SHOT.frame(9)[::-1] / 3), 14, job[0], keys, **fields)


def test_a_copy_needs_no_right_to_replace_what_is_stored(job, monkeypatch):
    def refuse(*_):
        raise PermissionError

    expected = pictures(edit(*job))
    monkeypatch.setattr(Store, "put", refuse)
    assert pictures(edit(*job, output="again")) == expected


def test_a_resumed_job_keeps_no_task_that_other_code_ran(job):
    settled, runner = pipeline.settle(spec("edit", *job)), pipeline.Runner()
    names = [task.name for task in pipeline.plan(settled)[:-1]]
    for name in names:
        runner.run(settled, name, lambda _: None)
    runner.close()
    notes = json.loads(settled.notes_file("finish.14").read_text())
    del notes["code"]
    settled.notes_file("finish.14").write_text(json.dumps(notes))
    assert pipeline.still_done(settled, names) == set(names) - {"finish.14"}
