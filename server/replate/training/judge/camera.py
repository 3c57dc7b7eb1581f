"""What a camera and a codec do to a picture."""

import cv2
import numpy as np

from replate import srgb
from replate.imaging import Image, blur, tripled
from replate.training.scenes.dice import Dice


class Camera:
    def __init__(self, dice: Dice, flawless: bool) -> None:
        self.dice, self.exposure = dice, dice.log(0.5, 1.6)
        self.swing = dice.chance(0.4) * (dice.rng.normal(0, 0.15) + dice.rng.normal(0, 0.03, 3))
        self.softness, self.sharpening = dice.log(0.15, 1.2), dice.chance(0.3) * dice(0, 0.8)
        self.grain, self.floor = dice.chance(0.7) * dice.log(0.003, 0.1), dice(0, 0.012)
        self.quality = dice.count(45, 95) if dice.chance(0.5) else None
        if flawless:
            self.swing, self.softness, self.sharpening, self.grain, self.quality = 0 * self.swing, 0.1, 0, 0, None

    def lens(self, picture: Image, time: float) -> Image:
        return (
            blur(picture, self.softness) * (self.exposure * np.exp(self.swing * time)).astype(np.float32) + self.floor
        )

    def record(self, picture: Image) -> Image:
        noise = self.dice.rng.standard_normal(picture.shape, np.float32)
        shown = srgb.encode(picture * (1 + self.grain * (0.7 * noise + 0.7 * tripled(noise[..., 0].copy()))))
        shown += self.sharpening * (shown - blur(shown, 1.2))
        if self.quality:
            _, packed = cv2.imencode(
                ".jpg", cv2.convertScaleAbs(shown.clip(0), alpha=255), [cv2.IMWRITE_JPEG_QUALITY, self.quality]
            )
            shown = np.array(cv2.imdecode(packed, cv2.IMREAD_COLOR), np.float32) / 255
        return srgb.decode(shown.clip(0))
