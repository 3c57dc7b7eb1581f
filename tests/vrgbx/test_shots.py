"""Whole shots through the real engine. The weights are random, so these check the plumbing and not the pictures."""

import pytest
import torch

from replate.engines.vrgbx import engine
from replate.passes import PASSES
from vrgbx.commands import as_modelled, replate, write_png, write_sequence
from vrgbx.golden import INVERSE, edit_config

STAMP = (slice(-8, None), slice(-8, None))
PAINTED = (slice(8, 24), slice(8, 24))


@pytest.fixture
def options(weights):
    edit_config(weights, window=49, work_size=[32, 16], steps=1, guidance=1)
    return "--engine", "vrgbx", "--weights", weights


@pytest.fixture
def windows(monkeypatch):
    """The pass names and the keyed frames of every window that is drawn."""
    seen, condition = [], engine.forward_condition

    def watched(encode, clip, names, keys):
        seen.append((names, sorted(keys)))
        return condition(encode, clip, names, keys)

    monkeypatch.setattr(engine, "forward_condition", watched)
    return seen


def stamped_shot(length):
    """A locked-off shot with each frame's number in a corner."""
    frames = INVERSE["rgb_u8"][0].repeat(length, 1, 1, 1)
    frames[:, *STAMP] = torch.arange(1, length + 1, dtype=torch.uint8)[:, None, None, None]
    return frames


def key_option(folder, shot, frame, colour=(250, 20, 20)):
    picture = shot[frame - 1].clone()
    picture[PAINTED] = torch.tensor(colour, dtype=torch.uint8)
    return "--key", f"{frame}={write_png(folder / f'key{frame}-{colour[0]}.png', picture)}"


@pytest.mark.parametrize(
    ("length", "keyed"),
    [(1, [1]), (2, [2]), (5, [3]), (5, [1, 2, 5]), (48, [48]), (49, [1]), (50, [1]), (50, [50]), (130, [20, 75])],
)
def test_an_edit_returns_every_frame_in_order(tmp_path, options, length, keyed):
    shot = stamped_shot(length)
    keys = [part for frame in keyed for part in key_option(tmp_path, shot, frame)]
    plate = write_sequence(tmp_path / "plate", shot)
    replate("edit", plate, *keys, "--changed", "albedo,normal", "-o", tmp_path / "out", *options)
    edited = (255 * as_modelled(tmp_path / "out", "edit")).round()
    assert edited[:, 0, -1, -1].tolist() == list(range(1, length + 1))
    assert (edited[:, 0, 16, 16] - edited[:, 1, 16, 16] > 150).all()


def test_the_key_reaches_the_model_in_the_last_window(tmp_path, options, weights, windows):
    edit_config(weights, window=5)
    shot = stamped_shot(14)
    plate = write_sequence(tmp_path / "plate", shot)
    last_frames = []
    for colour in ((250, 20, 20), (20, 20, 250)):
        out, key = tmp_path / str(colour[0]), key_option(tmp_path, shot, 1, colour)
        replate("edit", plate, *key, "--changed", "albedo", "--finish", "raw", "-o", out, *options)
        last_frames.append(as_modelled(out, "edit")[-1])
    assert (last_frames[0] - last_frames[1]).abs().max() > 0.005
    assert [len(names) for names, _ in windows] == [5, 5, 5, 2] * 2
    assert all(names[0] == "albedo" and "albedo" not in names[1:] and keys == [0] for names, keys in windows)


def test_render_with_a_pass_dropped_and_one_on_the_first_frame_only(tmp_path, options, windows):
    shot = stamped_shot(13)
    passes = [f"--pass={name}={write_sequence(tmp_path / name, shot)}" for name in ("normal", "material")]
    key = f"--key=1:albedo={write_png(tmp_path / 'albedo.png', shot[0])}"
    replate("render", *passes, key, "-o", tmp_path / "out", *options)
    ((names, keys),) = windows
    assert (names[0], set(names[1:]), keys) == ("albedo", {"normal", "material"}, [])


@pytest.mark.parametrize("name", PASSES)
def test_a_painted_pass_alone_makes_a_key_on_a_portrait_plate(tmp_path, options, windows, name):
    shot = stamped_shot(5).transpose(1, 2)
    plate = write_sequence(tmp_path / "plate", shot)
    key = f"1:{name}={write_png(tmp_path / 'paint.png', torch.full_like(shot[0], 200))}"
    replate("edit", plate, "--key", key, "-o", tmp_path / "out", *options)
    edited = as_modelled(tmp_path / "out", "edit")
    assert edited.shape == (5, 3, 80, 48)
    assert (edited[0] - shot[0].movedim(-1, 0) / 255).abs().max() > 0.005
    names, keys = windows[-1]
    assert (names[0], keys) == (name, [0])
    assert name not in names[1:]
