"""The engine's pictures, from the small trained model, on scenes that it never saw."""

import json
import os

import cv2
import numpy as np
import pytest

from replate import demo, srgb
from replate.media import open_clip
from vrgbx.commands import as_modelled, replate
from vrgbx.golden import GOLDEN

SMALL = GOLDEN.with_name("small")
USING = ("--engine", "vrgbx", "--weights", SMALL)
SIZE = (192, 108)


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    """The demo's 33 frames, which take three windows, and its key with the sofa painted blue."""
    folder = tmp_path_factory.mktemp("shot")
    (folder / "plate").mkdir()

    def write(path, linear):
        shown = srgb.encode(cv2.resize(linear, SIZE, interpolation=cv2.INTER_AREA)).clip(0, 1)
        cv2.imwrite(str(path), (shown[..., ::-1] * 255).round().astype(np.uint8))

    with open_clip(str(demo.PLATE)) as plate, open_clip(str(demo.KEY)) as key:
        for frame in plate.frames:
            write(folder / f"plate/plate.{frame:04d}.png", plate.read(frame).rgb)
        write(folder / "key.png", key.read(1).rgb)
    return folder


def edited(shot, name, *options):
    replate("edit", shot / "plate", "--key", f"1={shot / 'key.png'}", "-o", shot / name, *options)
    return as_modelled(shot / name, "edit").movedim(1, -1).numpy()


@pytest.fixture(scope="module")
def tracked(shot):
    return edited(shot, "tracked", "--engine", "lite")


def test_the_model_itself_draws_a_recolour_on_the_last_frame(shot, tracked):
    plate = cv2.imread(str(shot / "plate/plate.0033.png"))[..., ::-1] / 255
    sofa = np.abs(tracked[-1] - plate).max(-1) > 0.2
    assert 0.04 < sofa.mean() < 0.2
    drawn = cv2.resize(edited(shot, "raw", *USING, "--finish", "raw")[-1], SIZE)[sofa].mean(0)
    new, old = (np.linalg.norm(drawn - picture[sofa].mean(0)) for picture in (tracked[-1], plate))
    assert new < 0.8 * old


def test_a_weak_models_errors_stay_off_the_plate(shot, tracked):
    error = np.abs(edited(shot, "finished", *USING) - tracked).max(-1)
    assert (error > 0.1).mean((1, 2)).max() < 0.01


@pytest.mark.skipif(not os.environ.get("REPLATE_BPY_PYTHON"), reason="set REPLATE_BPY_PYTHON to a Python with bpy 4.5")
def test_it_follows_its_passes_and_finds_albedo(tmp_path):
    shape = ("--width", 96, "--height", 64, "--frames", 13, "--samples", 2, "--threads", 1)
    replate("dataset", tmp_path, "--scenes", 3, "--clips", 1, "--seed", 7000, *shape)
    asked = ("--all-scenes", "--protocols", "passes,no-key,key", "--metrics", "psnr", "--json")
    rows = json.loads(replate("eval", tmp_path, *USING, *asked))["rows"]
    psnr = {(row["target"], row["method"]): row["scores"]["psnr"] for row in rows}
    assert psnr["rgb", "X→RGB, with the key"] > psnr["rgb", "the key, repeated"] + 1
    assert psnr["rgb", "X→RGB, with the key"] > psnr["rgb", "X→RGB, no key"]
    assert psnr["albedo", "RGB→X, gain fitted"] > psnr["albedo", "each clip's mean colour"] + 0.5
