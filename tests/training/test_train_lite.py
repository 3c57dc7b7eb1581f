import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model
from typer.testing import CliRunner

from replate import srgb
from replate.cli import app
from replate.engines.lite.decomposer import Decomposer
from replate.engines.lite.weights import BACKBONE_VARIABLE, head_path
from replate.errors import Cancelled, ReplateError
from replate.training import augment, lite
from replate.training.dataset import Recipe, clip_paths, create_or_resume, scene_folder

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def tiny_backbone(tmp_path, monkeypatch):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=24, num_hidden_layers=4, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(tmp_path / "backbone")
    monkeypatch.setenv(BACKBONE_VARIABLE, str(tmp_path / "backbone"))


@pytest.fixture
def data(tmp_path):
    """Three scenes of a floor with a blue half, lit from the right, where its normals lean."""
    root, shape = tmp_path / "data", (2, 3, 42, 56)
    create_or_resume(root, Recipe(seed=0, width=56, height=42, samples=1, clips=1, frames=2))
    colours = {"albedo": (200, 200, 200), "normal": (204, 229, 128), "material": (200, 0, 0)}
    layers = {name: np.full(shape, np.reshape(colour, (3, 1, 1)), np.uint8) for name, colour in colours.items()}
    layers["albedo"][:, :2, :21] = 120
    layers |= {
        "irradiance": np.full(shape, np.linspace(0.3, 1, 56), np.float16),
        "residual": np.zeros(shape, np.float16),
    }
    for number in range(3):
        scene_folder(root, number).mkdir(parents=True)
        np.savez(scene_folder(root, number) / "0.npz", **layers)
    return root


def test_augmented_passes_still_explain_the_picture(data):
    layers = augment.load_frame(clip_paths(data, "train")[0], 0)
    leans = set()
    for seed in range(30):
        sample = augment.photograph(layers, layers, (42, 28), np.random.default_rng(seed))
        rebuilt = srgb.encode(srgb.decode(sample["albedo"]) * srgb.decode(sample["irradiance"]))
        assert np.abs(rebuilt - sample["picture"]).mean() < 0.03
        mirrored = augment.reframe(layers, (42, 28), np.random.default_rng(seed))
        lean = np.sign(mirrored["normal"][0, 0, 0])
        assert lean == np.sign(mirrored["irradiance"][0, -1, 0] - mirrored["irradiance"][0, 0, 0])
        leans.add(lean)
    assert leans == {-1, 1}


def test_the_command_learns_and_writes_weights_that_load(data, tmp_path):
    folder = tmp_path / "weights"
    words = ["train", "lite", str(data), "-o", str(folder), "--steps=30", "--batch=1", "--learning-rate=0.004"]
    assert "Held-out scenes: albedo" in CliRunner().invoke(app, words, catch_exceptions=False).output
    report = json.loads((folder / lite.REPORT).read_text())
    assert report["training frames"] == 4
    assert report["held-out PSNR"]["material"] > 14  # untrained, it scores 7
    normal = Decomposer(folder, CPU)(torch.full((1, 3, 28, 42), 0.4), lambda fraction: None)["normal"]
    assert normal[0, 1].mean() > 0.75

    unchanged = lite.Plan(steps=1, batch=1, learning_rate=0, seed=2, start_from=str(folder))
    scores = lite.train([data], tmp_path / "tuned", unchanged, CPU, lambda step, loss: None)
    assert scores == pytest.approx(report["held-out PSNR"], abs=0.3)


def test_an_interrupted_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    def interrupt(step, loss):
        if step == 3:
            raise Cancelled

    monkeypatch.setattr(lite, "CHECKPOINT_EVERY", 2)
    plan, steps = lite.Plan(steps=4, batch=1, learning_rate=0.01, seed=3), []
    lite.train([data], tmp_path / "whole", plan, CPU, lambda step, loss: None)
    with pytest.raises(Cancelled):
        lite.train([data], tmp_path / "resumed", plan, CPU, interrupt)
    with pytest.raises(ReplateError, match="begun with seed 3"):
        lite.train([data], tmp_path / "resumed", replace(plan, seed=4), CPU, interrupt)
    lite.train([data], tmp_path / "resumed", plan, CPU, lambda step, loss: steps.append(step))
    assert steps == [3, 4]
    whole, resumed = (load_file(head_path(tmp_path / name)) for name in ("whole", "resumed"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_finished_weights_are_never_trained_over(data, tmp_path):
    folder = tmp_path / "weights"
    folder.mkdir()
    (folder / head_path().name).write_text("precious")
    with pytest.raises(ReplateError, match="already holds weights"):
        lite.train([data], folder, lite.Plan(1, 1, 0.01, 1), CPU, lambda step, loss: None)
    assert head_path(folder).read_text() == "precious"
