"""What a run keeps in its folder: the checkpoint, the losses, and pictures of its progress."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch
from einops import rearrange
from matplotlib.figure import Figure
from matplotlib.image import imsave
from torch import Tensor

from replate.errors import ReplateError
from replate.files import write_text, written_whole
from replate.training.optimizer import Optimizer
from replate.training.resuming import refuse_changes

CHECKPOINT, VERSION = "checkpoint.pt", 1
CURVE_POINTS = 200


@dataclass
class Record:
    folder: Path
    settings: Mapping[str, object]
    weights: Mapping[str, Tensor]
    optimizer: Optimizer
    losses: list[float] = field(default_factory=list)  # one for each step
    held_out: dict[int, float] = field(default_factory=dict)  # by the steps done

    @classmethod
    def resume(
        cls, folder: Path, settings: Mapping[str, object], weights: Mapping[str, Tensor], optimizer: Optimizer
    ) -> Self:
        """Puts the weights and the optimizer back as they were saved, if they were."""
        path = folder / CHECKPOINT
        if not path.is_file():
            return cls(folder, settings, weights, optimizer)
        try:
            # A machine's processes share a mapping. On a CPU, the optimizer would go on using it once it is replaced.
            mapped = any(weight.is_cuda for weight in weights.values())
            state = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
        except (PermissionError, MemoryError):
            raise
        except Exception as error:  # zip, pickle and torch each have their own
            raise ReplateError(f"{path} is damaged: train into a new folder, with --start-from this one") from error
        if state["version"] > VERSION:
            raise ReplateError(f"{path} was written by a newer replate: upgrade")
        refuse_changes(folder, state["settings"], settings)
        for name, weight in weights.items():
            weight.detach().copy_(state["weights"][name])
        optimizer.restore(state["optimizer"])
        return cls(folder, settings, weights, optimizer, state["losses"], state["held_out"])

    def save(self) -> None:
        facts = {"version": VERSION, "settings": dict(self.settings), "losses": self.losses, "held_out": self.held_out}
        weights = {name: weight.detach() for name, weight in self.weights.items()}
        path = self.folder / CHECKPOINT
        try:
            with written_whole(path) as partial, partial.open("wb") as file:
                torch.save({**facts, "weights": weights, "optimizer": self.optimizer.state()}, file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as a wrong position in its zip
            cause = error.__context__ if isinstance(error.__context__, OSError) else error
            raise ReplateError(f"cannot write {path} ({cause}): make room, and repeat the command") from error
        write_text(self.folder / "losses.json", json.dumps(facts) + "\n")

    def draw(self, sheet: list[list[Tensor]]) -> None:
        pictures = torch.stack([torch.stack([picture.float().cpu() for picture in row]) for row in sheet])
        joined = rearrange(pictures.clamp(0, 1), "row column c h w -> (row h) (column w) c")
        imsave(self.folder / f"sample-{len(self.losses):06d}.png", joined.contiguous().numpy())
        runs = np.array_split(np.array(list(enumerate(self.losses, 1))), min(CURVE_POINTS, len(self.losses)))
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(xlabel="Step", ylabel="Loss", yscale="log")
        axes.plot(*np.transpose([run.mean(0) for run in runs]), label="training")
        axes.plot(list(self.held_out), list(self.held_out.values()), "o-", label="held-out scenes")
        axes.legend()
        figure.savefig(self.folder / "loss.png")
