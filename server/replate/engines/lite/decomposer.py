from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from replate.engines.lite.weights import ensure_backbone, head_path
from replate.passes import PASSES, Pass

if TYPE_CHECKING:
    from replate.engines.lite.network import Network

REMEMBERED_FRAMES = 3  # as many as a window shares with the next


class Decomposer:
    def __init__(self, weights: Path | None, device: torch.device) -> None:
        head, backbone = head_path(weights), ensure_backbone(weights)
        from replate.engines.lite.network import load_network  # seconds to import, so only once the files are there

        network = load_network(head, backbone).to(device).eval()
        network.freeze()
        self._passes_of = lru_cache(REMEMBERED_FRAMES)(partial(_passes_of, network, device))

    def __call__(self, pictures: Tensor, on_progress: Callable[[float], None]) -> dict[Pass, Tensor]:
        """(T,3,H,W) display-referred pictures to encoded passes. Frames go singly, so none depends on its window."""
        passes = {name: torch.empty(pictures.shape) for name in PASSES}
        for index, picture in enumerate(pictures):
            for name, values in self._passes_of(picture.float().numpy().tobytes(), picture.shape).items():
                passes[name][index] = values[0]
            on_progress((index + 1) / len(pictures))
        passes["albedo"].clamp_(0, 1)
        return passes


@torch.no_grad()
def _passes_of(network: "Network", device: torch.device, pixels: bytes, shape: torch.Size) -> dict[Pass, Tensor]:
    picture = torch.from_numpy(np.frombuffer(pixels, np.float32).clip(0, 1)).view(1, *shape)
    return network.both_ways(picture.to(device))
