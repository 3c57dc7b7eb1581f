import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from replate.tracking import judge
from replate.tracking.evidence import CUES
from replate.training.judge import trainer
from replate.training.judge.__main__ import case_files
from replate.training.judge.network import Network, export


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cases")


@pytest.fixture(scope="module")
def held_out(folder):
    return [path for shot in (0, 20, 1000) for path in case_files(folder, shot)]


def test_the_shipped_judge_still_fits_the_cues_and_beats_every_fixed_answer(held_out):
    def shipped(cues):
        return torch.from_numpy(judge._answers(list(cues[0].numpy())))[None]

    def always(*channels):
        answers = torch.zeros(1, 2 * judge.TERMS + 2, 1, 1)
        answers[0, [5, 11, 12, 13]] = -20
        answers[0, list(channels)] = 20
        return lambda cues: answers.expand(1, -1, *cues.shape[2:])

    fixed = [trainer.psnr(always(*channels), held_out) for channels in ([], [5], [11], [12], [13])]
    assert trainer.psnr(shipped, held_out) > max(fixed) + 2


def test_training_improves_the_judge_and_opencv_runs_what_it_exports(held_out, tmp_path):
    torch.manual_seed(0)
    network, few = Network(), held_out[:6]
    before = trainer.psnr(network, few)
    assert np.isfinite(list(trainer.training(network, few, 40))).all()
    assert trainer.psnr(network, few) > before + 2

    export(network, tmp_path / "judge.onnx")
    exported, cues = cv2.dnn.readNetFromONNX(tmp_path / "judge.onnx"), torch.rand(1, CUES, 32, 96)
    exported.setInput(cues.numpy())
    assert exported.forward() == pytest.approx(network(cues).detach().numpy(), abs=1e-3)


def test_the_recipe_runs_and_keeps_its_cases(folder, held_out, tmp_path):
    written = held_out[0].stat().st_mtime_ns
    words = [folder, tmp_path / "judge.onnx", "--shots", "2", "--steps", "1"]
    subprocess.run([sys.executable, "-m", "replate.training.judge", *words], check=True)
    assert (tmp_path / "judge.onnx").stat().st_size == pytest.approx(judge.NETWORK.stat().st_size, rel=0.05)
    assert held_out[0].stat().st_mtime_ns == written
