"""How much softer a frame is than the key, from motion blur or defocus, so that new texture can be as soft."""

import cv2
import numpy as np

from replate.imaging import Image, blur, box
from replate.tracking.flow import likeness

LEAST_VARIANCE, MOST_VARIANCE = 0.15, 30.0  # squared pixels at the tracking size
ROUNDS, FEWEST_PIXELS = 5, 200


def comparable(frame: Image, key: Image, weight: Image) -> tuple[Image, Image, Image] | None:
    """The two tones, and a mask of the detail that they share; None if there is too little of it to go by.

    Grain is in one and not the other, and must not count as sharpness.
    """
    frame, key = blur(frame, 1.0), blur(key, 1.0)
    shared = likeness(frame - box(frame, 15), key - box(key, 15), 15, 0.004)
    counted = (weight > 0.5) & (shared > 0.7)
    return (frame, key, counted) if counted.sum() >= FEWEST_PIXELS else None


def extra_blur(frame: Image, key: Image, counted: Image) -> Image | None:
    """The 2x2 covariance of the Gaussian that makes the warped key's tone look like the frame's, if any does.

    Blurring by a small covariance adds half of it times the picture's curvature, so each round is a linear fit.
    """
    covariance, errors = np.zeros((2, 2)), []
    for _ in range(ROUNDS):
        softened = soften(key, covariance)
        xx, xy, yy = (cv2.Sobel(softened, -1, dx, 2 - dx, ksize=3, scale=0.25)[counted] for dx in (2, 1, 0))
        difference = frame - softened
        error = (difference - blur(difference, 8))[counted]
        errors.append(float(np.abs(error).mean()))
        # Less contrast, as in a fade, is not blur.
        terms = np.stack([xx / 2, xy, yy / 2, (softened - blur(softened, 8))[counted]], -1)
        a, b, c, _ = np.linalg.solve(terms.T @ terms + 1e-6 * len(terms) * np.eye(4), terms.T @ error)
        spreads, axes = np.linalg.eigh(covariance + np.array([[a, b], [b, c]]))
        if spreads[1] < LEAST_VARIANCE:
            return None
        covariance = axes * spreads.clip(0, MOST_VARIANCE) @ axes.T
    # A poor track also looks like blur, but blur does not explain it.
    return covariance if errors[-1] < 0.8 * errors[0] else None


def soften(image: Image, covariance: Image) -> Image:
    radius = int(np.ceil(2.5 * np.sqrt(covariance.diagonal().max())))
    if not radius:
        return image
    offsets = np.moveaxis(np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1], 0, -1)
    kernel = np.exp(-0.5 * ((offsets @ np.linalg.inv(covariance + 0.08 * np.eye(2))) * offsets).sum(-1))
    return cv2.filter2D(image, -1, (kernel / kernel.sum()).astype(np.float32), borderType=cv2.BORDER_REPLICATE)
