"""What every task of one job needs: its inputs, its store and its engine."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from replate.engines.protocol import Engine, OnProgress
from replate.errors import ReplateError
from replate.files import digest
from replate.imaging import Image, resize
from replate.media import MATTE_SAMPLES, Frame, is_drawn_in_alpha, read_matte
from replate.pipeline.canvas import fitted
from replate.pipeline.job import Job
from replate.pipeline.manifest import Manifest
from replate.pipeline.sources import Source, Sources
from replate.pipeline.store import Arrays, Store, entry_name
from replate.pipeline.view import View

if TYPE_CHECKING:
    from torch import Tensor

MODEL_STEPS = 16383  # model outputs are stored as 16-bit integers, with room for irradiance up to 4
VIEW_SAMPLE = (96, 54)
METERED_AT = (1 / 6, 1 / 2, 5 / 6)  # of the shot


@dataclass
class Notes:
    """What a task has to tell the result."""

    warnings: list[str] = field(default_factory=list)
    bad_pixels: dict[int, int] = field(default_factory=dict)  # NaN or Inf, in each frame of the plate
    bad_elsewhere: list[tuple[str, int, int]] = field(default_factory=list)  # source, frame and count
    beyond_cut: list[int] = field(default_factory=list)
    confidence: dict[int, float] = field(default_factory=dict)
    guessed: dict[int, float] = field(
        default_factory=dict
    )  # the share of the frame that is edited with no key to go by


class Work:
    def __init__(self, job: Job, load_engine: Callable[[], Engine]) -> None:
        self.job, self.spec = job, job.spec
        self.sources = Sources(job.spec)
        self.manifest = Manifest(job)
        self.store = Store(job.cache, holder=job.id)
        self.load_engine = load_engine
        self.notes = Notes()
        self.on_progress: OnProgress = lambda fraction: None
        self._in_alpha: dict[str, bool] = {}

    def pulse(self, _: float = 0.0) -> None:
        """Progress for work that the plan does not count: it gives cancelling a chance."""
        self.on_progress(0.0)

    def identity(self, source: Source, frame: int) -> list[object]:
        """All that decides the pixels of one frame, and nothing else: a renamed file is the same frame."""
        return [
            self.manifest.digest(source.path(frame)),
            source.own(frame) if source.is_movie else None,
            source.options,
            source.is_mask and self._is_drawn_in_alpha(source),
        ]

    def _is_drawn_in_alpha(self, mask: Source) -> bool:
        """Frames that the job does not read have a say in how a sequence's others are read."""
        if mask.held or mask.is_movie:
            return False
        if mask.name not in self._in_alpha:
            files = [mask.path(frame) for frame in mask.clip.spread(MATTE_SAMPLES) if mask.is_sound(frame)]
            name = entry_name("in alpha", [digest(file) for file in files], mask.options)
            found = self.store.fetch(name, lambda: {"found": np.array([is_drawn_in_alpha(mask.clip)])})
            self._in_alpha[mask.name] = bool(found["found"][0])
        return self._in_alpha[mask.name]

    @cached_property
    def engine_identity(self) -> dict[str, object]:
        return asdict(self.job.engine) | {"weights": None, "seconds_per_frame": None}

    def read(self, source: Source, frame: int) -> Frame:
        self.manifest.digest(source.path(frame))
        try:
            return source.clip.read(source.own(frame))
        finally:
            self.manifest.verify(source.path(frame))

    def plate(self, frame: int) -> Frame:
        return self.read(self.sources.plate, frame)

    def mask(self, path: str | None, frame: int) -> Image | None:
        source = self.sources.mask(path)
        if source is None:
            return None
        matte = read_matte(source.clip, source.own(frame))
        self.manifest.verify(source.path(frame))
        return np.clip(fitted(matte, source.clip, self.sources.plate.clip), 0, 1)

    @cached_property
    def view(self) -> View:
        """The same for every job on this shot, whatever its range and keys."""
        plate, shot = self.sources.plate, self.job.shot_range
        space = plate.space
        metered = plate if self.spec.plate else None
        if "irradiance" in self.spec.sources:
            metered = self.sources.render_pass("irradiance")
        if metered is None or metered.clip.space.display_referred:
            return View(space.to_rec709)
        spread = sorted({shot[int(len(shot) * share)] for share in METERED_AT})
        frames = [frame for frame in spread if metered.is_sound(frame)] or [self.job.frames[0]]

        def measure() -> Arrays:
            pictures = []
            for frame in frames:
                with suppress(ReplateError):  # if the job needs a damaged frame, it will say so itself
                    pictures.append(resize(self.read(metered, frame).rgb, VIEW_SAMPLE))
            pictures = pictures or [resize(self.read(metered, self.job.frames[0]).rgb, VIEW_SAMPLE)]
            # The middle one in brightness, so that neither a flash nor a fade sets the exposure.
            pictures.sort(key=lambda picture: float(np.median(picture)))
            view = View.fitted(space.to_rec709, [pictures[len(pictures) // 2]])
            return {"levels": np.array([view.exposure, view.white])}

        name = entry_name("view", [self.identity(metered, frame) for frame in frames])
        exposure, white = self.store.fetch(name, measure)["levels"].tolist()
        return View(space.to_rec709, exposure, white if self.spec.plate else 1.0)


def to_tensor(pictures: Image | Sequence[Image]) -> "Tensor":
    """(...,H,W,3) to (...,3,H,W)."""
    import torch

    return torch.from_numpy(np.array(pictures, np.float32)).movedim(-1, -3).contiguous()


def packed(pictures: "Tensor") -> Image:
    """The stored form of a model's (...,3,H,W) output, channels last."""
    return np.rint(pictures.movedim(-3, -1).contiguous().numpy().clip(0, 4) * MODEL_STEPS).astype(np.uint16)


def unpacked(stored: Image) -> Image:
    return stored / np.float32(MODEL_STEPS)
