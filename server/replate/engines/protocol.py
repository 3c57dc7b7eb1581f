"""What the pipeline asks of an engine.

Pictures and passes are CPU float32 tensors at the work size, as the model sees them: pictures, albedo and irradiance
display-encoded from 0 to 1, normal as (n+1)/2, material as roughness, metallic, transmission.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from replate.passes import Pass

if TYPE_CHECKING:
    from torch import Tensor

OnProgress = Callable[[float], None]  # takes the fraction done; raises Cancelled to stop the work
Size = tuple[int, int]  # width, height
Quality = Literal["default", "fast", "draft"]


@dataclass(frozen=True)
class EngineRequest:
    weights: Path | None
    plate_size: Size  # in square pixels
    work_size: Size | None = None
    seed: int = 1
    steps: int | None = None
    ref_guidance: float = 1.0
    needs_model: bool = True  # False lets `lite` carry a picture key without loading torch
    renders: bool = False  # the job draws from passes, with no plate
    quality: Quality = "default"
    directions: tuple[Literal["inverse", "forward"], ...] = ()  # of RGB→X and X→RGB, those that the job is sure to run


@dataclass(frozen=True)
class EngineSettings:
    """All that decides an engine's pixels. Settled at submission, recorded, and part of every cache key."""

    name: Literal["lite", "vrgbx"]
    weights: str | None
    weights_digest: str
    licence: str
    device: Literal["cpu", "cuda"]
    precision: str
    work_size: Size
    window: int  # the most frames in one call
    seed: int
    steps: int
    ref_guidance: float
    redraws: bool  # it draws every frame of an edit afresh, one pass or picture a call, from a window's first frame
    seconds_per_frame: float = field(default=0.0, compare=False)  # a rough cost of one call, for estimates only
    quality: Quality = "default"
    compiled: bool = False
    cudnn_attention: bool = False
    fp8: bool = False


@dataclass(frozen=True)
class WindowKey:
    index: int  # its place in the window; outside 0..T-1 only for an engine that does not redraw
    picture: Tensor | None  # (3,H,W)
    passes: Mapping[Pass, Tensor]  # (3,H,W): what this frame may be conditioned on, such as the passes that it edits


@dataclass(frozen=True)
class RenderWindow:
    """Frames in the order that they are drawn, which is backwards in time before a key."""

    length: int
    passes: Mapping[Pass, Tensor]  # (T,3,H,W): what frames without a key's own passes may be conditioned on
    keys: Sequence[WindowKey] = ()
    interleave: Sequence[Pass] = ()  # one pass for each frame, in place of the random draw


class Engine(Protocol):
    def decompose(
        self, pictures: Tensor, passes: Sequence[Pass], settings: EngineSettings, on_progress: OnProgress
    ) -> dict[Pass, Tensor]:
        """RGB→X: (T,3,H,W) to the same for each pass, for any T from 1 to the window."""

    def render(self, window: RenderWindow, settings: EngineSettings, on_progress: OnProgress) -> Tensor:
        """X→RGB: (T,3,H,W), for any T from 1 to the window."""

    def repaint(
        self,
        picture: Tensor,
        before: Mapping[Pass, Tensor],
        painted: Mapping[Pass, Tensor],
        settings: EngineSettings,
        on_progress: OnProgress,
    ) -> Tensor:
        """The (3,H,W) picture as it would look if its four passes, `before`, were replaced by those `painted`."""
