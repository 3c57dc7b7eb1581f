from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from replate.engines.lite.weights import ensure_backbone, head_path
from replate.passes import PASSES, Pass


class Decomposer:
    def __init__(self, weights: Path | None, device: torch.device) -> None:
        head, backbone = head_path(weights), ensure_backbone(weights)
        from replate.engines.lite.network import load_network  # seconds to import, so only once the files are there

        self._network = load_network(head, backbone).to(device).eval()
        self._device = device

    @torch.no_grad()
    def __call__(self, pictures: Tensor, on_progress: Callable[[float], None]) -> dict[Pass, Tensor]:
        """(T,3,H,W) display-referred pictures to encoded passes. Frames go singly, so none depends on its window."""
        passes = {name: torch.empty(pictures.shape) for name in PASSES}
        for index, picture in enumerate(pictures):
            for name, values in self._network.both_ways(picture[None].clamp(0, 1).to(self._device)).items():
                passes[name][index] = values[0]
            on_progress((index + 1) / len(pictures))
        passes["albedo"].clamp_(0, 1)
        return passes
