"""RGB→X→RGB on the start of a plate, at each quality: what `replate models verify` measures."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from replate import engines
from replate.engines.protocol import Engine, EngineRequest, EngineSettings, OnProgress, Quality
from replate.engines.vrgbx.quality import step_count
from replate.errors import ReplateError
from replate.imaging import resize
from replate.media import Clip, open_clip
from replate.passes import PASSES
from replate.pipeline.view import View
from replate.spec import Progress
from replate.training.evaluation.metrics import psnr
from replate.training.evaluation.protocols import keyed_window, mean_colour

FASTER: Sequence[Quality] = ("fast", "draft")


@dataclass(frozen=True)
class Variant:
    """The cycle with other settings. Scores are PSNR."""

    name: str
    steps: int
    passes_to_default: float
    picture_to_default: float
    picture_to_plate: float


@dataclass(frozen=True)
class Cycle:
    settings: EngineSettings
    frames: int
    psnr: float
    flat_psnr: float  # of the shot's mean colour, which broken weights rarely beat
    held_psnr: float  # of the first frame, repeated
    variants: list[Variant]


def run_cycle(
    engine_name: str, request: EngineRequest, plate: str, length: int, show: Callable[[Progress], None]
) -> Cycle:
    with open_clip(plate) as clip:
        if len(clip.frames) < 2:
            raise ReplateError(f"{plate} is one frame, which the key would give away: give --plate a shot")
        size = max(round(clip.canvas.width * clip.pixel_aspect), 1), clip.canvas.height
        request = replace(request, plate_size=size)
        settings = engines.choose(engine_name, request)
        pictures = _model_copies(clip, min(length, settings.window), settings)
    return score_cycle(pictures, request, settings, show)


def score_cycle(
    pictures: Tensor, request: EngineRequest, settings: EngineSettings, show: Callable[[Progress], None]
) -> Cycle:
    """The first frame is the key, as in the paper. It is not scored."""
    engine, others = engines.load(settings), _variations(request, settings)
    runs, started = [settings, *others.values()], time.monotonic()
    costs = np.array([run.seconds_per_frame for run in runs])

    def cycle(index: int) -> tuple[Tensor, Tensor]:
        def report(fraction: float) -> None:
            done = float((costs[:index].sum() + fraction * costs[index]) / costs.sum())
            left = (time.monotonic() - started) * (1 - done) / done if done else None
            show(Progress(stage="cycle", fraction=done, seconds_left=left))

        return _there_and_back(engine, pictures, runs[index], report)

    (passes, drawn), variants = cycle(0), []
    for index, (name, other) in enumerate(others.items(), 1):
        its_passes, it_drew = cycle(index)
        distances = psnr(its_passes, passes), psnr(it_drew, drawn), psnr(it_drew, pictures[1:])
        variants.append(Variant(name, other.steps, *distances))
    cycled, flat, held = (psnr(guess, pictures[1:]) for guess in (drawn, mean_colour(pictures), pictures[:1]))
    return Cycle(settings, len(pictures), cycled, flat, held, variants)


def _variations(request: EngineRequest, settings: EngineSettings) -> dict[str, EngineSettings]:
    if settings.name != "vrgbx":
        return {}
    others = {}
    if settings.compiled or settings.cudnn_attention:
        others["stock kernels"] = replace(settings, compiled=False, cudnn_attention=False)
    for quality in FASTER:
        faster = engines.choose("vrgbx", replace(request, quality=quality, steps=step_count(quality, settings.steps)))
        others[f"--quality {quality}{' (FP8)' if faster.fp8 else ''}"] = faster
    return others | {"another seed": replace(settings, seed=settings.seed + 1)}


def _there_and_back(
    engine: Engine, pictures: Tensor, settings: EngineSettings, report: OnProgress
) -> tuple[Tensor, Tensor]:
    """The frames of all passes, and the pictures after the key."""
    passes = engine.decompose(pictures, PASSES, settings, lambda done: report(0.8 * done))
    drawn = engine.render(keyed_window(pictures[0], passes), settings, lambda done: report(0.8 + done / 5))
    return torch.cat(list(passes.values())), drawn[1:]


def _model_copies(clip: Clip, length: int, settings: EngineSettings) -> Tensor:
    linear = [resize(clip.read(frame).rgb, settings.work_size) for frame in clip.frames[:length]]
    gamut = clip.space.to_rec709
    view = View(gamut) if clip.space.display_referred else View.fitted(gamut, linear[:1])
    return torch.from_numpy(np.stack([view.show(picture) for picture in linear])).permute(0, 3, 1, 2).float()
