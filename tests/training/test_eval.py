import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from replate import engines, srgb
from replate.cli import app
from replate.cli.eval import METRICS, PROTOCOLS
from replate.engines.vrgbx.conditioning import interleave
from replate.errors import ReplateError, UsageError
from replate.passes import PASSES
from replate.training.clips import plain_clip
from replate.training.dataset import Recipe, create_or_resume, scene_folder, unseen_clips
from replate.training.evaluation import metrics, networks
from replate.training.evaluation.run import Plan, evaluate

GOLDEN = Path(__file__).parents[1] / "data" / "golden"
SIZE = (48, 32)


@pytest.fixture(autouse=True)
def no_networks(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


def panning(seed, frames):
    """A texture that slides one pixel a frame."""
    texture = cv2.resize(np.random.default_rng(seed).random((8, 16, 3)), (64, 32), interpolation=cv2.INTER_LINEAR)
    return np.stack([texture[:, at : at + 48].transpose(2, 0, 1) for at in range(frames)])


def make_data(root, frames, scenes=(0, 1), clips=2):
    create_or_resume(root, Recipe(0, *SIZE, samples=1, clips=clips, frames=frames))
    for scene in scenes:
        scene_folder(root, scene).mkdir(parents=True)
        for clip in range(clips):
            colours = panning(10 * scene + clip, frames)
            layers = {name: (60 + 180 * colours).astype(np.uint8) for name in ("albedo", "material")}
            layers["material"][:, 1:] = 0
            layers["normal"] = np.maximum(layers["albedo"][..., ::-1, :], np.uint8([[[0]], [[0]], [[230]]]))
            layers |= {"irradiance": (0.5 + colours / 4).astype(np.float16), "residual": np.zeros_like(colours, "f2")}
            np.savez(scene_folder(root, scene) / f"{clip}.npz", **layers)
    return root


@pytest.fixture
def data(tmp_path):
    return make_data(tmp_path / "data", frames=5)


def run_eval(*words):
    return CliRunner().invoke(app, ["eval", *map(str, words)], catch_exceptions=False).stdout


def rows_of(record):
    return {(row["target"], row["method"]): row for row in record["rows"]}


class Copyist:
    """Knows the true passes but halves the albedo, and draws nothing but its key."""

    def __init__(self, paths):
        self.truths = [plain_clip(path, SIZE, 13) for path in paths]
        self.decomposed, self.windows = [], []

    def decompose(self, pictures, passes, settings, on_progress):
        self.decomposed.append(settings.seed)
        true = next(clip for clip in self.truths if torch.equal(clip["rgb"], pictures))
        return {name: true[name] * (0.5 if name == "albedo" else 1) for name in passes}

    def render(self, window, settings, on_progress):
        self.windows.append(window)
        pictures = torch.zeros(window.length, 3, *SIZE[::-1])
        for key in window.keys:
            pictures[key.index] = key.picture
        return pictures


def copied(paths, protocols=PROTOCOLS, wanted=("psnr",)):
    settings = engines.choose("vrgbx", engines.EngineRequest(GOLDEN, SIZE, SIZE))
    engine = Copyist(paths)
    return engine, evaluate(engine, settings, Plan(paths, 13, protocols, wanted), lambda _: None)


def test_the_command_scores_every_row_and_saves_the_same_record(data, tmp_path):
    options = data, "--weights", GOLDEN, "--steps=1", "--clips=1", "--work-size=48x32", "-o", tmp_path / "out"
    table = run_eval(*options)
    record = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert (record["version"], record["clips"]) == (1, [str(data / "held-out" / "000001" / "0.npz")])
    assert all(set(row["scores"]) == {"psnr", "ssim", "flicker"} for row in record["rows"])
    assert f"{rows_of(record)['rgb', 'RGB→X→RGB']['scores']['psnr']:.2f}" in table
    assert set(record["missing"]) == {"lpips", "fid", "fvd"}
    assert "FVD is missing: save https" in table and "FVD ↓" not in table
    assert cv2.imread(str(tmp_path / "out" / "sheet-000.png")).shape[1] == 4 * 192

    with pytest.raises(ReplateError, match="--overwrite"):
        run_eval(*options)
    alone = rows_of(json.loads(run_eval(*options, "--overwrite", "--json", "--protocols=key")))
    assert alone["rgb", "X→RGB, with the key"] == rows_of(record)["rgb", "X→RGB, with the key"]


def test_lite_is_scored_on_what_it_can_do_and_says_what_it_cannot(data):
    options = "--engine=lite", "--work-size=48x32", "--protocols=no-key,first-frame", "--metrics=psnr", "--json"
    rows = rows_of(json.loads(run_eval(data, *options)))
    assert rows["rgb", "X→RGB, no key"]["scores"]["psnr"] > rows["rgb", "the key, repeated"]["scores"]["psnr"] + 3
    for name in ("albedo", "irradiance"):
        assert rows["rgb", f"{name} on the first frame"]["not_run"].startswith("lite")
        assert rows["rgb", f"{name} on the first frame"]["scores"] == {}


def test_a_copied_key_earns_nothing_and_a_gain_forgives_only_scale(data):
    engine, record = copied(unseen_clips([data]))
    psnr = {name: row["scores"]["psnr"] for name, row in rows_of(record).items()}
    assert psnr["rgb", "X→RGB, with the key"] == psnr["rgb", "X→RGB, no key"] < 10
    held = [metrics.psnr(clip["rgb"][:1], clip["rgb"][1:]) for clip in engine.truths]
    assert psnr["rgb", "the key, repeated"] == pytest.approx(np.mean(held))
    assert psnr["albedo", "RGB→X"] < 15 and psnr["albedo", "RGB→X, gain fitted"] == pytest.approx(60)
    for name in PASSES:
        assert psnr[name, "one colour for all clips"] < psnr[name, "each clip's mean colour"] < 35


def test_each_protocol_shows_the_engine_what_it_names_and_no_call_is_repeated(data):
    engine, _ = copied(unseen_clips([data]))
    assert engine.decomposed == [1, 2] and len(engine.windows) == 2 * 7
    no_key, keyed, cycle, *ablations = engine.windows[:7]
    true = engine.truths[0]
    assert not no_key.keys and torch.equal(keyed.keys[0].picture, true["rgb"][0])
    assert torch.equal(keyed.passes["albedo"], true["albedo"])
    assert torch.equal(cycle.passes["albedo"], true["albedo"] / 2)
    assert torch.equal(cycle.keys[0].passes["albedo"], true["albedo"][0] / 2)
    for name, dropped, first in zip(("albedo", "irradiance"), ablations[::2], ablations[1::2], strict=True):
        (_, without), (shown, with_first) = interleave(dropped, None), interleave(first, None)
        assert name not in {*without, *dropped.passes, *dropped.keys[0].passes}
        assert with_first == [name, *without[1:]] and torch.equal(shown[0], true[name][0])


def test_stills_give_pass_scores_and_stay_out_of_the_picture_rows(data, tmp_path):
    stills = unseen_clips([make_data(tmp_path / "stills", frames=1, scenes=[26])])
    rows = rows_of(copied(stills, wanted=METRICS)[1])
    assert "two frames" in rows["rgb", "X→RGB, no key"]["not_run"]
    assert set(rows["normal", "RGB→X"]["scores"]) == {"psnr", "ssim"}
    mixed = rows_of(copied(unseen_clips([data]) + stills)[1])
    assert [len(mixed[row]["by_clip"]) for row in (("normal", "RGB→X"), ("rgb", "X→RGB, no key"))] == [4, 2]
    assert mixed["rgb", "X→RGB, no key"]["not_run"] is None
    with pytest.raises(ReplateError, match="stills"):
        copied(stills, ["key"])


def test_a_limit_spreads_over_scenes_and_training_scenes_need_asking_for(tmp_path):
    root = make_data(tmp_path / "data", frames=1, scenes=(0, 1, 26))
    assert [path.parent.name + path.stem for path in unseen_clips([root, root])] == [
        *("0000010", "0000260", "0000011", "0000261")
    ]
    assert len(unseen_clips([root], all_scenes=True)) == 6
    with pytest.raises(ReplateError, match="--all-scenes"):
        unseen_clips([make_data(tmp_path / "small", frames=1, scenes=[0])])


@pytest.mark.parametrize("option", ["--protocols=keys", "--metrics=", "--length=14", "--work-size=16x16"])
def test_wrong_options_are_refused_by_name(data, option):
    with pytest.raises(UsageError, match=option.partition("=")[0]):
        run_eval(data, "--weights", GOLDEN, option)


def test_flicker_counts_an_error_that_changes_and_not_one_that_stays_on_its_surface():
    true = torch.from_numpy(panning(0, 6)).float()
    motion = metrics.motion_of(srgb.encode(true))
    pulsing = true + 4 / 255 * (torch.arange(6) % 2)[:, None, None, None]
    assert metrics.flicker(pulsing, true, motion) == pytest.approx(4, abs=0.01)
    assert metrics.flicker(true / 2, true, motion) < 1 < 5 < metrics.flicker(true[:1].expand_as(true), true, motion)


def test_frechet_distance_of_a_shift_is_its_square():
    features = torch.randn(50, 4, generator=torch.Generator().manual_seed(0))
    assert networks.frechet_distance(features + 3, features) == pytest.approx(4 * 9, rel=1e-4)


class MeanColour(torch.nn.Module):
    """Has the call of the published I3D file."""

    def forward(self, x: torch.Tensor, rescale: bool, resize: bool, return_features: bool):
        assert rescale and resize and return_features and x.shape[1] == 3 and x.shape[2] >= 9
        return x.float().mean([2, 3, 4])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_fvd_is_computed_once_its_file_is_there_and_the_clips_are_long_enough(data, tmp_path):
    path = networks.SOURCES["fvd"].path
    path.parent.mkdir(parents=True)
    path.write_bytes(b"half a download")
    with pytest.raises(ReplateError, match=r"i3d_torchscript\.pt does not load"):
        copied(unseen_clips([data]), ["no-key"], ["fvd"])
    torch.jit.script(MeanColour()).save(path)
    assert "10 frames or more" in copied(unseen_clips([data]), ["no-key"], ["fvd"])[1]["missing"]["fvd"]
    engine, record = copied(unseen_clips([make_data(tmp_path / "long", frames=10)]), ["no-key"], ["fvd"])
    colours = torch.stack([255 * clip["rgb"][1:].mean((0, 2, 3)) for clip in engine.truths])
    from_black = float(colours.mean(0).square().sum() + colours.var(0).sum())
    assert rows_of(record)["rgb", "X→RGB, no key"]["scores"]["fvd"] == pytest.approx(from_black, rel=1e-3)
