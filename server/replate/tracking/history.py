"""What the frames between the key and this one say of each pixel. All of it is at half the tracking size."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, Size, pixel_grid, ramp, shrink
from replate.tracking.flow import follow
from replate.tracking.lineage import Looks, corrected, inherited

SEEN_MEMORY, SLIP_MEMORY = 0.7, 0.85  # from one frame to the next
CLEAR_SLIP = 5.0  # pixels at the tracking size
LINEAGE_STEPS = np.array([1, 1, 255], np.float32)
SHARES = ("match", "steady", "restless")


@dataclass(frozen=True)
class Step:
    """What the tracker has found on one frame."""

    flow: Image  # (h,w,2) to the frame before
    source: Image  # (h,w,2) in the key
    slip: Image  # how far that lies from where the flow alone would have led
    looks: Looks
    visible: Image
    match: Image
    on_panels: Image


@dataclass(frozen=True)
class History:
    match: Image  # 0..1: its texture lines up with the key's
    steady: Image  # 0..1: it has been visible for some frames
    restless: Image  # 0..1: it has lately moved otherwise than its source
    lineage: Image  # (h,w,3) as in lineage.py

    @classmethod
    def of_key(cls, size: Size) -> Self:
        ones = np.ones(size[::-1], np.float32)
        return cls(ones, ones, 0 * ones, cv2.merge([pixel_grid(size), 0 * ones]))

    def after(self, step: Step) -> Self:
        steady = SEEN_MEMORY * follow(self.steady, step.flow) + (1 - SEEN_MEMORY) * step.visible
        slipped = cv2.medianBlur(np.minimum(step.slip / CLEAR_SLIP, 1), 3)
        restless = np.maximum(SLIP_MEMORY * follow(self.restless, step.flow), slipped)
        before = follow(self.lineage, step.flow, cv2.INTER_NEAREST)
        sure = np.maximum(ramp(shrink(step.match, 1), 0.5, 0.9), 0.7 * ramp(shrink(steady, 1), 0.8, 0.97))
        sure = np.maximum(sure, step.on_panels)
        lineage = corrected(inherited(before, step.looks), step.looks, step.source, step.visible * sure)
        return type(self)(step.match, steady, restless, lineage)

    def pack(self) -> dict[str, Image]:
        shares = {name: np.rint(getattr(self, name) * 255).astype(np.uint8) for name in SHARES}
        return shares | {"lineage": np.rint(self.lineage * LINEAGE_STEPS).clip(0, 2**16 - 1).astype(np.uint16)}

    @classmethod
    def unpack(cls, arrays: dict[str, Image]) -> Self:
        shares = {name: arrays[name] / np.float32(255) for name in SHARES}
        return cls(**shares, lineage=cv2.transform(arrays["lineage"].astype(np.float32), np.diag(1 / LINEAGE_STEPS)))
