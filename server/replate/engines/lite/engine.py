"""The embedded engine. It redraws nothing: the pipeline carries its edits along tracks, under the plate's own light."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from replate.engines.lite import shading
from replate.engines.lite.steadying import steadied
from replate.engines.protocol import EngineSettings, OnProgress, RenderWindow
from replate.passes import Pass

if TYPE_CHECKING:
    from replate.engines.lite.decomposer import Decomposer


class LiteEngine:
    def __init__(self, weights: Path | None, device: torch.device) -> None:
        self._weights, self._device = weights, device

    @cached_property
    def _decomposer(self) -> "Decomposer":
        """Only RGB→X needs the backbone."""
        from replate.engines.lite.decomposer import Decomposer

        return Decomposer(self._weights, self._device)

    def decompose(
        self, pictures: Tensor, passes: Sequence[Pass], settings: EngineSettings, on_progress: OnProgress
    ) -> dict[Pass, Tensor]:
        made = self._decomposer(pictures, on_progress)
        return steadied({name: made[name] for name in passes}, pictures)

    def render(self, window: RenderWindow, settings: EngineSettings, on_progress: OnProgress) -> Tensor:
        keys = sorted((key for key in window.keys if key.picture is not None), key=lambda key: key.index)
        if not keys:
            return shading.render(window.passes, {}, {}, settings.seed)
        looks = []
        for count, key in enumerate(keys):
            on_progress(count / len(keys))
            assert key.picture is not None
            looks.append(shading.render(window.passes, {0: key.picture}, {0: key.passes}, settings.seed))
        if len(keys) == 1:
            return looks[0]
        first, last = keys  # a window never runs past a key
        towards_last = ((torch.arange(window.length) - first.index) / (last.index - first.index)).clamp(0, 1)
        return torch.lerp(looks[0], looks[1], towards_last[:, None, None, None])

    def repaint(
        self,
        picture: Tensor,
        before: Mapping[Pass, Tensor],
        painted: Mapping[Pass, Tensor],
        settings: EngineSettings,
        on_progress: OnProgress,
    ) -> Tensor:
        return shading.reshade(picture, before, {**before, **painted})


def load(settings: EngineSettings, device: str) -> LiteEngine:
    return LiteEngine(Path(settings.weights) if settings.weights else None, torch.device(device))
