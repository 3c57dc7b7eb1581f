"""Trains lite's head. A run is a function of its data, plan and seed, so it resumes to the same weights."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from replate.engines.lite.network import Design, Network, load_network, save_head
from replate.engines.lite.settings import PATCH
from replate.engines.lite.weights import HEAD_FILE, ensure_backbone, head_path
from replate.errors import ReplateError
from replate.files import written_whole
from replate.passes import PASSES, Pass
from replate.training.augment import load_frame, photograph
from replate.training.dataset import Split, clip_length, clip_paths, read_recipe
from replate.training.optimizer import as_matrix, rate_at
from replate.training.resuming import refuse_changes

CHECKPOINT, CHECKPOINT_VERSION, CHECKPOINT_EVERY = "checkpoint.pt", 1, 100
REPORT = "training.json"
SHIPPED = "shipped"
ASPECTS = (16 / 9, 16 / 9, 16 / 9, 16 / 9, 2, 4 / 3, 4 / 3, 1, 2 / 3)
SKY_WEIGHT = 0.2
COOLING_SHARE = 0.5
MUON_RATE_FACTOR = 2

Batch = dict[str, Tensor]
Frame = tuple[Path, int]


@dataclass(frozen=True)
class Plan:
    steps: int
    batch: int
    learning_rate: float
    seed: int
    start_from: str | None = None  # a weights folder to fine-tune


def frames_of(data: Sequence[Path], split: Split) -> list[Frame]:
    paths = [path for root in dict.fromkeys(data) for path in clip_paths(root, split)]
    return [(path, frame) for path in paths for frame in range(clip_length(path))]


def picture_size(area: float, aspect: float) -> tuple[int, int]:
    width, height = (PATCH * max(2, round(math.sqrt(area * side) / PATCH)) for side in (aspect, 1 / aspect))
    return width, height


def make_batch(frames: list[Frame], size: tuple[int, int], rng: np.random.Generator, device: torch.device) -> Batch:
    loaded = [load_frame(*frame) for frame in frames]
    samples = [photograph(layers, loaded[index - 1], size, rng) for index, layers in enumerate(loaded)]
    stacked = {name: np.stack([sample[name].transpose(2, 0, 1) for sample in samples]) for name in samples[0]}
    return {name: torch.from_numpy(values).contiguous().to(device) for name, values in stacked.items()}


def batch_at(step: int, plan: Plan, frames: list[Frame], full_area: int, device: torch.device) -> Batch:
    """Small pictures teach most things at a fraction of the cost, so only the last steps see large ones."""
    places = [divmod(step * plan.batch + index, len(frames)) for index in range(plan.batch)]
    chosen = [np.random.default_rng([plan.seed, 0, epoch]).permutation(len(frames))[at] for epoch, at in places]
    rng = np.random.default_rng([plan.seed, 1, step])
    area = full_area * (0.41 if step < 0.65 * plan.steps else 0.65 if step < 0.88 * plan.steps else 1)
    return make_batch([frames[index] for index in chosen], picture_size(area, rng.choice(ASPECTS)), rng, device)


def edge_loss(error: Tensor) -> Tensor:
    """The error's gradients at several scales: this is what takes shadows out of albedo and texture out of light."""
    total = error.new_zeros(())
    for _ in range(3):
        error = F.avg_pool2d(error, 2)
        total = total + error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    return total


def fit_scale(estimate: Tensor, truth: Tensor) -> Tensor:
    """Colour and light are known only up to a gain for each picture and channel."""
    gain = (estimate * truth).sum((2, 3), keepdim=True) / (estimate.square().sum((2, 3), keepdim=True) + 1e-6)
    return estimate * gain.detach()


def loss_of(passes: dict[Pass, Tensor], batch: Batch) -> Tensor:
    weight = SKY_WEIGHT + (1 - SKY_WEIGHT) * batch["surface"]
    errors = {name: (passes[name] - batch[name]) * weight for name in PASSES}
    loss = 2 * (errors["normal"].abs().mean() + 2 * errors["normal"].square().mean() + edge_loss(errors["normal"]))
    # Metal and glass are rare, and under an absolute error the safest answer would be that there is none.
    loss = loss + 2 * F.binary_cross_entropy(passes["material"], batch["material"], weight)
    loss = loss + edge_loss(errors["material"]) / 4
    for name in ("albedo", "irradiance"):
        scaled = (fit_scale(passes[name], batch[name]) - batch[name]) * weight
        loss = loss + 0.5 * errors[name].abs().mean() + scaled.abs().mean() + 2 * scaled.square().mean()
        loss = loss + edge_loss(scaled)
    mismatch = passes["albedo"] * passes["irradiance"] - batch["albedo"] * batch["irradiance"]
    return loss + (mismatch * weight).abs().mean()


@torch.no_grad()
def evaluate(network: Network, frames: list[Frame], size: tuple[int, int], device: torch.device) -> dict[str, float]:
    """Mean PSNR of each encoded pass, with no gain fitted, under the same photographic changes on every run."""
    scores: dict[str, list[float]] = {name: [] for name in PASSES}
    for index, frame in enumerate(frames):
        batch = make_batch([frame], size, np.random.default_rng(index), device)
        for name, values in network(batch["picture"]).items():
            scores[name].append(-10 * math.log10(F.mse_loss(values.clamp(0, 1), batch[name].clamp(0, 1)) + 1e-10))
    return {name: round(float(np.mean(figures)), 2) for name, figures in scores.items() if figures}


class Run:
    """The state of training, and its folder."""

    def __init__(self, folder: Path, settings: dict[str, object], network: Network) -> None:
        self.folder, self.settings, self.network = folder, settings, network
        parameters = list(network.head.parameters())
        # Muon takes only matrices, so it is given views of the decoder's inner kernels.
        self.matrices = {p: as_matrix(p) for p in parameters if p.ndim == 4 and min(p.shape[:2]) > 16}
        self.optimizers = [
            torch.optim.Muon(self.matrices.values(), weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([p for p in parameters if p not in self.matrices], betas=(0.9, 0.98), fused=True),
        ]
        self.losses: list[float] = []
        if (folder / CHECKPOINT).is_file():
            self._resume(folder / CHECKPOINT)
        elif folder.exists() and any(folder.glob("*.safetensors")):
            raise ReplateError(f"{folder} already holds weights; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)

    def _resume(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # zip, pickle and torch each have their own
            raise ReplateError(f"{path} is damaged; choose another folder to train afresh") from error
        if state["version"] > CHECKPOINT_VERSION:
            raise ReplateError(f"{path} was written by a newer replate; upgrade")
        refuse_changes(self.folder, state["settings"], self.settings)
        self.network.head.load_state_dict(state["head"])
        for optimizer, stored in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(stored)
        self.losses = state["losses"]

    def step(self, batch: Batch, learning_rate: float) -> None:
        self.network.zero_grad()
        loss = loss_of(self.network(batch["picture"]), batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.head.parameters(), 1)
        for kernels, matrix in self.matrices.items():
            assert kernels.grad is not None
            matrix.grad = as_matrix(kernels.grad)
        for optimizer, factor in zip(self.optimizers, (MUON_RATE_FACTOR, 1), strict=True):
            optimizer.param_groups[0]["lr"] = learning_rate * factor
            optimizer.step()
        self.losses.append(loss.item())

    def save(self) -> None:
        state = {
            "head": self.network.head.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "losses": self.losses,
        }
        with written_whole(self.folder / CHECKPOINT) as partial, partial.open("wb") as file:
            torch.save({"version": CHECKPOINT_VERSION, "settings": self.settings, **state}, file)
        save_head(self.network, self.folder / HEAD_FILE)


def first_network(plan: Plan) -> Network:
    if plan.start_from is None:
        return Network(ensure_backbone(), Design())
    start = None if plan.start_from == SHIPPED else Path(plan.start_from)
    return load_network(head_path(start), ensure_backbone(start))


def train(
    data: Sequence[Path], folder: Path, plan: Plan, device: torch.device, on_step: Callable[[int, float], None]
) -> dict[str, float]:
    """Train or resume, and return the scores on held-out scenes. `on_step` gets the steps done and the last loss."""
    recipes, frames = [read_recipe(root) for root in data], frames_of(data, "train")
    if not frames:
        raise ReplateError(f"{data[0]} has no finished scene to train on; run `replate dataset` again")
    torch.manual_seed(plan.seed)
    network = first_network(plan).to(device)
    settings: dict[str, object] = {**asdict(plan), "data": list(map(asdict, recipes)), "training frames": len(frames)}
    recipe = max(recipes, key=lambda each: each.width * each.height)
    run, area = Run(folder, settings, network), recipe.width * recipe.height
    for step in range(len(run.losses), plan.steps):
        rate = rate_at(step, plan.steps, plan.learning_rate, COOLING_SHARE)
        run.step(batch_at(step, plan, frames, area, device), rate)
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == plan.steps:
            run.save()
        on_step(step + 1, run.losses[-1])
    scores = evaluate(network, frames_of(data, "held-out"), picture_size(area, recipe.width / recipe.height), device)
    (folder / REPORT).write_text(json.dumps({**settings, "held-out PSNR": scores}, indent=2) + "\n")
    return scores
