"""Keep a key's intended change, and drop what saving, resizing or an image generator did to the rest of it."""

import cv2
import numpy as np

from replate.imaging import (
    Image,
    blur,
    box,
    connected_to,
    grow,
    local_slope,
    ramp,
    resize,
    shrink,
    size_of,
    strongest,
    weighted_blur,
)
from replate.tracking.track import guide_size

CODE = 1 / 255
NOISY = 0.9 * CODE  # fine differences above this, all over a key, mean that it was redrawn
LARGEST_DRIFT = 7 * CODE  # a redrawn key that differs by more everywhere is a deliberate grade


def telling(plate: Image) -> Image:
    """The pixels that show how a key was saved. Black bars and clipped whites come through anything unchanged."""
    inside = (strongest(plate) > 1.5 * CODE) & (strongest(1 - plate) > 1.5 * CODE)
    return inside if inside.mean() > 0.05 else np.ones_like(inside)


def redraw_noise(key: Image, plate: Image) -> float:
    """The typical fine difference that no smooth change of light or colour explains."""
    size = guide_size(size_of(plate))
    middle = tuple(
        slice((full - part) // 2, (full + part) // 2) for full, part in zip(plate.shape, size[::-1], strict=False)
    )
    key, plate = key[middle], plate[middle]
    slope, offset = _local_fit(key, plate, 7)
    return float(np.quantile(strongest(np.abs(key - slope * plate - offset))[telling(plate)], 0.35))


def intended(key: Image, plate: Image, soft_plate: Image, tolerance: float) -> tuple[Image, Image]:
    """The cleaned key, and a mask outside which it is the plate. All pictures are display-referred.

    `soft_plate` is the plate at the key's sharpness. A shift of less than `tolerance` everywhere is not an edit.
    """
    size, scale = guide_size(size_of(plate)), max(round(plate.shape[1] / guide_size(size_of(plate))[0]), 1)
    small_key, small_plate = resize(key, size), resize(soft_plate, size)
    noise = redraw_noise(small_key, small_plate)
    tells = telling(small_plate)
    tone = _tone_drift(small_key[tells], small_plate[tells])
    drift = float(np.median(strongest(np.abs(cv2.transform(small_plate, tone) - small_plate))[tells]))
    graded = drift > max(tolerance, min(5 * noise, LARGEST_DRIFT))
    if graded:
        mask = np.ones(plate.shape[:2], np.float32)
    else:
        key = np.maximum(key - cv2.transform(soft_plate, tone) + soft_plate, np.minimum(key, 0))
        small_key = resize(key, size)
        mask = _standing_out(small_key, small_plate, small_plate, noise)
        key = key - resize(_level_at_rim(mask, small_key - small_plate, tells), size_of(plate))
        mask = resize(mask, size_of(plate))
    # Where the key only recolours or relights, the plate's own pixels are sharper and cleaner than the key's.
    slope, offset = _local_fit(key, soft_plate, 6 * scale + 1)
    fit = slope * soft_plate + offset
    change = resize(key, size) - small_plate
    outline = ramp(box(strongest(grow(change, 3) - shrink(change, 3)), 3), 0.15, 0.3)  # no fit spans it
    drawn = np.maximum(_standing_out(resize(key, size), resize(fit, size), small_plate, noise), outline)
    drawn = resize(drawn, size_of(plate))
    cleaned = slope * plate + offset + drawn[..., None] * (key - fit)
    return plate + mask[..., None] * (cleaned - plate), mask


def _local_fit(key: Image, plate: Image, side: int) -> tuple[Image, Image]:
    key_mean, plate_mean = box(key, side), box(plate, side)
    slope = local_slope(key, plate, side, doubt=0.3 * CODE, prior=1.0).clip(0, 2.5)
    return box(slope, side), box(key_mean - slope * plate_mean, side)


def _tone_drift(key: Image, plate: Image) -> Image:
    """(3,4): the colour matrix and offset that most of the key differs from the plate by."""
    step = max(key.size // 60_000, 1)
    before, after = plate.reshape(-1, 3)[::step], key.reshape(-1, 3)[::step]
    terms, difference = np.c_[before, np.ones(len(before))], after - before
    error, solution = difference - np.median(difference, axis=0), np.zeros((4, 3))
    for _ in range(4):
        size = strongest(np.abs(error))
        weighted = terms * (size < 3 * np.quantile(size, 0.35) + 0.5 * CODE)[:, None]
        # The ridge keeps a colour that only the edit covers from being explained away.
        solution = np.linalg.solve(
            weighted.T @ terms + np.diag([1, 1, 1, 0]) * 2e-3 * len(terms), weighted.T @ difference
        )
        error = difference - terms @ solution
    return (np.eye(3, 4) + solution.T).astype(np.float32)


def _against_noise(difference: Image, tells: Image) -> tuple[Image, float]:
    """The size of each difference, and the most that noise explains."""
    size = strongest(np.abs(blur(difference, 1.0)))
    return size, max(1.5 * CODE, 3 * float(np.quantile(size[tells], 0.35)))


def _level_at_rim(mask: Image, difference: Image, tells: Image) -> Image:
    """A glow or shadow sinks into the noise by degrees. Cut off there with this left in, it would end in a step."""
    limit, sigma = _against_noise(difference, tells)[1], max(mask.shape) / 40
    rim = ((grow(mask, 1) > 0) & (mask < 0.5)).astype(np.float32)
    level = weighted_blur(blur(difference, 1.0).clip(-2 * limit, 2 * limit), rim, sigma, doubt=0.1 / sigma)
    return level * ramp(strongest(np.abs(level)), 0.2 * limit, 0.6 * limit)[..., None]


def _standing_out(key: Image, expected: Image, plate: Image, noise: float) -> Image:
    """A soft mask of the differences too large to be noise."""
    difference, limit = _against_noise(key - expected, telling(plate))
    # A redrawn edge is never quite where it was, and colour is saved at half size.
    contrast = strongest(grow(plate, 2) - shrink(plate, 2))
    difference = difference / (limit + min(0.04 + 0.12 * noise / CODE, 0.3) * contrast)
    reach = 2 if noise > NOISY else 0
    seeds = shrink(difference, reach) > 2.5 if reach else difference > 2
    seeds |= difference > 6
    mask = connected_to(difference > 1, seeds).astype(np.float32)
    mask = shrink(grow(mask, 6), 5)
    return ramp(box(mask, 3), 0.02, 0.98)
