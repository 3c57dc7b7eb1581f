import json
import os
import shutil
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from replate.cli import app
from replate.errors import ReplateError
from replate.training.dataset import MANIFEST, Recipe, clip_paths, create_or_resume, read_clip, read_recipe

BPY_PYTHON = os.environ.get("REPLATE_BPY_PYTHON")
RECIPE = Recipe(seed=1, width=64, height=40, samples=4, clips=1, frames=3)


def run_dataset(folder, python):
    options = ["--scenes=2", "--clips=1", "--frames=3", "--width=64", "--height=40", "--threads=1"]
    CliRunner().invoke(app, ["dataset", str(folder), "--bpy-python", python, *options], catch_exceptions=False)


@pytest.mark.skipif(not BPY_PYTHON, reason="set REPLATE_BPY_PYTHON to a Python with bpy 4.5")
def test_scenes_render_as_moving_clips_and_resume_to_the_same_pixels(tmp_path):
    root = tmp_path / "données 1"
    run_dataset(root, BPY_PYTHON)
    (trained,), (held_out,) = clip_paths(root, "train"), clip_paths(root, "held-out")
    clip, written = read_clip(trained), held_out.stat().st_mtime_ns
    assert {values.shape for values in clip.values()} == {(3, 3, 40, 64)}
    assert not np.array_equal(clip["albedo"][0], clip["albedo"][2])
    assert (clip["albedo"] * clip["irradiance"]).mean() > 0.005
    assert np.median(np.linalg.norm(clip["normal"], axis=1)) == pytest.approx(1, abs=0.02)
    assert clip["normal"][:, 2].mean() > 0.2  # what is seen faces the camera
    assert clip["normal"][:, 1, -10:].mean() > clip["normal"][:, 1, :10].mean()  # floors are low, and face up

    shutil.move(trained.parent, trained.parent.with_suffix(".partial"))
    assert clip_paths(root, "train") == []
    run_dataset(root, BPY_PYTHON)
    assert held_out.stat().st_mtime_ns == written
    for name, values in read_clip(trained).items():
        np.testing.assert_allclose(values, clip[name], atol=0.01)


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"])
def test_an_interpreter_without_bpy_is_refused_before_anything_is_written(tmp_path, python):
    with pytest.raises(ReplateError, match="not a Python with bpy"):
        run_dataset(tmp_path / "data", python)
    assert not (tmp_path / "data").exists()


def test_other_settings_and_other_peoples_folders_are_refused(tmp_path):
    create_or_resume(tmp_path / "data", RECIPE)
    with pytest.raises(ReplateError, match="begun with seed 1;"):
        create_or_resume(tmp_path / "data", Recipe(2, 64, 40, 4, 1, 3))
    with pytest.raises(ReplateError, match=f"has no {MANIFEST}"):
        create_or_resume(tmp_path, RECIPE)


@pytest.mark.parametrize(("text", "message"), [(json.dumps({"version": 2}), "newer replate"), ("{", "damaged")])
def test_a_newer_or_damaged_manifest_is_refused(tmp_path, text, message):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(ReplateError, match=message):
        read_recipe(tmp_path)
