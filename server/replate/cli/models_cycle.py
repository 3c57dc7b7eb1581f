"""RGB→X→RGB on the start of a plate: what `replate models verify` measures."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from replate import engines
from replate.engines.protocol import EngineRequest, EngineSettings, RenderWindow, WindowKey
from replate.errors import ReplateError
from replate.imaging import resize
from replate.media import Clip, open_clip
from replate.passes import PASSES
from replate.pipeline.view import View
from replate.spec import Progress


@dataclass(frozen=True)
class Cycle:
    settings: EngineSettings
    frames: int
    psnr: float
    flat_psnr: float  # of the shot's mean colour, which broken weights rarely beat
    held_psnr: float  # of the first frame, repeated


def run_cycle(
    engine_name: str, request: EngineRequest, plate: str, length: int, show: Callable[[Progress], None]
) -> Cycle:
    """The first frame is the key, as in the paper. It is not scored."""
    with open_clip(plate) as clip:
        if len(clip.frames) < 2:
            raise ReplateError(f"{plate} is one frame, which the key would give away: give --plate a shot")
        size = max(round(clip.canvas.width * clip.pixel_aspect), 1), clip.canvas.height
        settings = engines.choose(engine_name, replace(request, plate_size=size))
        pictures = _model_copies(clip, min(length, settings.window), settings)
    engine = engines.load(settings)
    started = time.monotonic()

    def report(done: float) -> None:
        left = (time.monotonic() - started) * (1 - done) / done if done else None
        show(Progress(stage="cycle", fraction=done, seconds_left=left))

    passes = engine.decompose(pictures, PASSES, settings, lambda done: report(0.8 * done))
    key = WindowKey(0, pictures[0], {name: frames[0] for name, frames in passes.items()})
    drawn = engine.render(RenderWindow(len(pictures), passes, [key]), settings, lambda done: report(0.8 + done / 5))
    scores = (psnr(guess, pictures[1:]) for guess in (drawn[1:], pictures.mean((0, 2, 3), True), pictures[:1]))
    return Cycle(settings, len(pictures), *scores)


def psnr(found: Tensor, true: Tensor) -> float:
    """The mean over frames, in dB."""
    return float(-10 * (found - true).square().mean((1, 2, 3)).log10().mean())


def _model_copies(clip: Clip, length: int, settings: EngineSettings) -> Tensor:
    linear = [resize(clip.read(frame).rgb, settings.work_size) for frame in clip.frames[:length]]
    gamut = clip.space.to_rec709
    view = View(gamut) if clip.space.display_referred else View.fitted(gamut, linear[:1])
    return torch.from_numpy(np.stack([view.show(picture) for picture in linear])).permute(0, 3, 1, 2).float()
