import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.shots import PURPLE, Pan, edit, read, spec, write, write_sequence
from replate import pipeline
from replate.errors import ReplateError
from replate.pipeline.finishing import Finisher

SHOT = Pan(width=48, height=32, speed=1)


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
def test_an_altered_frame_is_made_again(job, finished, harm):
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


def test_a_frame_replaced_while_a_job_copies_fails_it(job):
    def replace(progress):
        if progress.stage == "finish":
            write("plate/plate.0017.exr", SHOT.frame(0))

    edit(*job)
    with pytest.raises(ReplateError, match=r"0017\.exr was changed"):
        pipeline.run(pipeline.settle(spec("edit", *job, output="again")), replace)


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
