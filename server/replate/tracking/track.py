"""One frame's correspondence with a key, and its stored form."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from replate.imaging import Image, Size, halved, pixel_grid, size_of
from replate.tracking.history import History
from replate.tracking.things import Things, as_array, from_array

GUIDE_AREA = 960 * 540
SHADING_STEPS, LIGHT_STEPS, ROUGHNESS_STEPS, FLOW_STEPS = 2048, 1024, 31, 64


def guide_size(size: Size) -> Size:
    """The size to track at: a whole fraction of the plate's, which is the quickest to resize to."""
    divisor = int(np.ceil(np.sqrt(size[0] * size[1] / GUIDE_AREA) - 0.08))
    return max(round(size[0] / max(divisor, 1)), 8), max(round(size[1] / max(divisor, 1)), 8)


@dataclass(frozen=True)
class Track:
    source: Image  # (H,W,2) x, y in the key; for a point that the key does not show, where it would be
    visible: Image  # (H,W) 0..1: the key shows this very point
    shading: Image  # (H,W) log of how much brighter the point is than in the key
    light: Image  # (H/2,W/2,3) how the appearance of its surface has changed since the key
    roughness: Image  # (H/2,W/2) of the frame's own surfaces
    stranger: Image  # (h,w) 0..1: it came into the shot after the key
    history: History
    flow: Image  # (H/2,W/2,2) to the next frame on the key's side, in its own pixels
    things: Things = ()
    lost: bool = False  # a cut lies between the frame and the key

    @classmethod
    def of_key(cls, size: Size) -> Self:
        ones, light, none = (
            np.ones(size[::-1], np.float32),
            np.zeros((1, 1, 3), np.float32),
            np.zeros((1, 1), np.float32),
        )
        history, flow = History.of_key(halved(size)), 0 * pixel_grid(halved(size))
        return cls(pixel_grid(size), ones, 0 * ones, light, none, none, history, flow)

    def as_lost(self) -> Self:
        return replace(self, lost=True)

    def pack(self) -> dict[str, Image]:
        motion = self.source - pixel_grid(size_of(self.source))
        steps = np.float32(2.0 ** np.floor(np.log2(32000 / max(float(np.abs(motion).max()), 1))))
        return {
            "motion": np.rint(motion * steps).astype(np.int16),
            "motion_steps": np.array([steps]),
            "visible": np.rint(self.visible * 255).astype(np.uint8),
            "shading": np.rint(self.shading.clip(-8, 8) * SHADING_STEPS).astype(np.int16),
            "light": np.rint(self.light.clip(-30, 30) * LIGHT_STEPS).astype(np.int16),
            "roughness": np.rint(self.roughness.clip(-4, 4) * ROUGHNESS_STEPS).astype(np.int8),
            "stranger": np.rint(self.stranger * 255).astype(np.uint8),
            "flow": np.rint(self.flow.clip(-500, 500) * FLOW_STEPS).astype(np.int16),
            "things": as_array(self.things),
            "lost": np.array([self.lost]),
            **self.history.pack(),
        }

    @classmethod
    def unpack(cls, arrays: dict[str, Image]) -> Self:
        return cls(
            pixel_grid(size_of(arrays["motion"])) + arrays["motion"] / arrays["motion_steps"][0],
            arrays["visible"] / np.float32(255),
            arrays["shading"] / np.float32(SHADING_STEPS),
            arrays["light"] / np.float32(LIGHT_STEPS),
            arrays["roughness"] / np.float32(ROUGHNESS_STEPS),
            arrays["stranger"] / np.float32(255),
            History.unpack(arrays),
            arrays["flow"] / np.float32(FLOW_STEPS),
            from_array(arrays["things"]),
            bool(arrays["lost"][0]),
        )
