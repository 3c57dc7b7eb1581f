"""Trains the judge on a folder of cases."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from replate.engines.precision import fast_precision
from replate.tracking.judge import STRIDE
from replate.training.judge.cases import CUE_STEPS
from replate.training.judge.loss import Batch, loss_of
from replate.training.judge.network import Network
from replate.training.optimizer import Optimizer, rate_at

BATCH, RATE = 6, 1.5e-3


def load_case(path: Path) -> Batch:
    with np.load(path) as arrays:
        return {name: torch.from_numpy(values) for name, values in arrays.items()}


def batch_of(paths: Sequence[Path]) -> Batch:
    cases = [load_case(path) for path in paths]
    return {name: torch.stack([case[name] for case in cases]) for name in cases[0]}


def turned(batch: Batch, rng: np.random.Generator) -> Batch:
    """No cue has a direction, so every mirror image is a case too."""
    cues, flips = batch["cues"], rng.random(2) < 0.5
    cues = cues.flip([axis for axis, flip in zip((3, 2), flips, strict=True) if flip])
    positions = batch["positions"] * torch.from_numpy(1 - 2 * flips)
    if rng.random() < 0.5:
        cues, positions = cues.transpose(2, 3), positions.flip(-1)
    return batch | {"cues": cues, "positions": positions}


def judged(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    height, width = batch["cues"].shape[2:]
    cues = F.pad(batch["cues"], (0, -width % STRIDE, 0, -height % STRIDE)).contiguous(memory_format=torch.channels_last)
    with fast_precision(cues.device):
        answers = network(cues / CUE_STEPS)
    return loss_of(
        answers[..., :height, :width].float(), {name: batch[name].float() for name in batch.keys() - {"cues"}}
    )


@torch.no_grad()
def psnr(network: Network, cases: Sequence[Path]) -> float:
    return float(np.mean([judged(network, batch_of([case]))[1] for case in cases]))


def training(network: Network, cases: Sequence[Path], steps: int) -> Iterator[float]:
    """Takes a step for each loss that it yields."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rng, optimizer = np.random.default_rng(0), Optimizer(list(network.parameters()), fresh=True)
    for step in range(steps):
        network.zero_grad()
        loss, _ = judged(network, turned(batch_of([cases[at] for at in rng.integers(len(cases), size=BATCH)]), rng))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step(rate_at(step, steps, RATE))
        yield loss.item()
