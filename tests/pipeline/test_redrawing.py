"""An engine that redraws whole frames, played by one that knows the truth and draws it badly."""

import cv2
import numpy as np
import pytest
import torch

from pipeline.shots import RED, Pan, edit, mottled, psnr, read, run, write, write_sequence
from replate import engines, srgb
from replate.passes import PASSES
from vrgbx.golden import GOLDEN

VRGBX = {"weights": GOLDEN, "work_size": (160, 96)}


class Sloppy:
    """Its albedo is the picture and its other passes are flat. It draws `truth` at about 20 dB."""

    def __init__(self):
        self.truth, self.windows, self.decomposed, self.gain = [], [], [], 1.0

    def decompose(self, pictures, passes, settings, on_progress):
        self.decomposed += [(name, len(pictures)) for name in passes]
        if len(pictures) > 1:  # each window has a scale of its own
            self.gain = (0.6, 1.0)[sum(name == passes[0] for name, _ in self.decomposed) % 2]
        return {name: pictures if name == "albedo" else torch.full_like(pictures, 0.5 * self.gain) for name in passes}

    def render(self, window, settings, on_progress):
        self.windows.append(window)
        frames = []
        for index in range(window.length):
            truth = self.truth[min(index, len(self.truth) - 1)]
            shown = srgb.encode(cv2.resize(np.roll(truth, 1, 1), settings.work_size, interpolation=cv2.INTER_AREA))
            blotches = mottled(*shown.shape[:2], seed=index, grain=4) ** 0.5
            frames.append(shown * blotches * np.float32([1.1, 1, 0.9]) + 0.03)
        return torch.from_numpy(np.stack(frames)).movedim(-1, 1)


@pytest.fixture
def model(monkeypatch):
    model = Sloppy()
    monkeypatch.setattr(engines, "load", lambda settings, gpu: model)
    return model


def red_key(shot):
    return {1: write("key.exr", shot.frame(0, shot.repainted()))}


def test_the_models_reflection_comes_through_and_its_errors_do_not(model):
    shot = Pan(speed=1)
    model.truth = [shot.frame(index, shot.repainted()) for index in range(6)]
    reflection = np.s_[74:90, 72:98]
    model.truth[5][reflection] = RED
    got = read(edit(shot.write(6), red_key(shot), **VRGBX), "edit", 6)
    assert (
        17
        < psnr(
            srgb.decode(model.render(model.windows[0], type("", (), VRGBX), None)[5].movedim(0, -1).numpy()),
            model.truth[5],
        )
        < 23
    )
    assert (
        psnr(got[78:86, 76:94], model.truth[5][78:86, 76:94])
        > 22
        > psnr(shot.frame(5)[reflection], model.truth[5][reflection]) + 8
    )
    elsewhere = ~shot.on_panel(5, 4)
    elsewhere[68:, 64:106] = False
    assert np.array_equal(got[elsewhere], shot.frame(5)[elsewhere])
    assert psnr(got[shot.on_panel(5, -3)], model.truth[5][shot.on_panel(5, -3)]) > 35


def test_the_model_draws_what_the_key_never_showed(model):
    shot = Pan(speed=0)
    wall = shot.repainted()
    wall[45:55, 70:92] = 0.8  # a stripe, hidden in the key
    frames = [shot.frame(index) for index in range(5)]
    key = shot.frame(0, wall)
    frames[0][:, 66:94] = key[:, 66:94] = 0.01
    model.truth = [key, *[shot.frame(0, wall)] * 4]
    got = read(edit(write_sequence("plate", frames), {1: write("key.exr", key)}, **VRGBX), "edit", 5)
    assert got[48:52, 76:88].mean((0, 1)).min() > 0.5


def test_only_unconflicted_passes_are_decomposed_and_only_once(model):
    shot = Pan()
    model.truth, plate = [shot.frame(0)], shot.write(6)
    edit(plate, red_key(shot), **VRGBX)
    assert [name for name, count in model.decomposed if count > 1] == ["normal", "material", "irradiance"]
    assert list(model.windows[0].passes) == ["normal", "material", "irradiance"]
    assert list(model.windows[0].keys[0].passes) == ["albedo"]
    model.decomposed.clear()
    edit(plate, {3: write("other.exr", shot.frame(2, shot.repainted()))}, output="second", **VRGBX)
    assert all(count == 1 for _, count in model.decomposed)


@pytest.mark.parametrize(("changed", "guides"), [(["normal"], {"albedo", "material"}), (PASSES, {"normal"})])
def test_the_user_may_name_the_changed_passes(model, changed, guides):
    shot = Pan()
    model.truth = [shot.frame(0)]
    result = edit(shot.write(2), red_key(shot), changed=changed, **VRGBX)
    assert set(model.windows[0].passes) == guides
    assert any("all four passes" in warning for warning in result.warnings) == (changed == PASSES)


def test_windows_run_outwards_from_a_key_and_start_on_the_finished_frame(model):
    shot = Pan(speed=1)
    model.truth = [shot.frame(0)]
    result = edit(shot.write(30), {5: write("key.exr", shot.frame(4, shot.repainted()))}, **VRGBX)
    assert sorted(window.length for window in model.windows) == [2, 5, 13, 13]
    assert all(window.keys[0].index == 0 for window in model.windows)
    anchor = next(window for window in model.windows if window.length == 2).keys[0].picture
    assert psnr(srgb.decode(anchor.movedim(0, -1).numpy()), read(result, "edit", 29)) > 50


def test_passes_do_not_jump_between_windows(model):
    result = run("decompose", Pan(speed=0).write(30), passes=["material", "irradiance"], **VRGBX)
    faded = np.array([read(result, "material", frame).mean() for frame in range(1, 31)])
    levelled = np.array([srgb.encode(read(result, "irradiance", frame)).mean() for frame in range(1, 31)])
    assert np.ptp(faded) == pytest.approx(0.2, abs=0.01)
    assert np.abs(np.diff(faded)).max() < 0.07
    assert np.abs(np.diff(levelled)).max() < 0.015


def test_a_small_edit_gets_the_models_full_resolution(model):
    shot = Pan(width=640, height=384)
    spot = np.s_[180:220, 330:370]
    model.truth = [shot.frame(0)]
    result = edit(shot.write(3), {1: write("key.exr", shot.frame(0, shot.repainted(area=spot)))}, **VRGBX)
    key = model.windows[0].keys[0].picture
    assert (key[0] > key[1] + 0.2).sum() == pytest.approx(40 * 40, rel=0.05)
    assert read(result, "edit", 3)[200, 346, 0] > 0.25
