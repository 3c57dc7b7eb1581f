"""Turn a key file, as people make them, into the whole picture at the plate's size and in its space."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate import srgb
from replate.imaging import Image, grow, ramp, resize, shrink, size_of, strongest, weighted_blur
from replate.media import Clip, Frame, convert, stored
from replate.pipeline.canvas import fitted, same_scale
from replate.pipeline.cleaning import CODE, NOISY, intended, redraw_noise, telling
from replate.pipeline.registration import Registration, register, warped
from replate.tracking.track import guide_size

HALF_ROUNDING, HALF_SMALLEST = 2.0**-10, 2.0**-24
FLOAT_ROUNDING = 2e-6  # what another program's colour curve adds
MATRIX_ROUNDING = 2e-4  # and its change of primaries, relative to the strongest channel
FINEST_BITS = 10  # programs disagree about the last bits of deeper integers; Photoshop keeps 15 of 16
HUGE = 1e30  # leaves room for arithmetic in float32


@dataclass(frozen=True)
class Encoding:
    """A display-like form of scene-linear pixels, in which equal steps look about equal, and back."""

    matrix: Image
    curved: bool = True
    offset: float = 0.0

    def apply(self, pixels: Image) -> Image:
        shown = cv2.transform(pixels.clip(-HUGE, HUGE), self.matrix.astype(np.float32)) + np.float32(self.offset)
        return srgb.encode(shown) if self.curved else shown

    def undo(self, shown: Image) -> Image:
        linear = (srgb.decode(shown) if self.curved else shown) - np.float32(self.offset)
        return cv2.transform(linear, np.linalg.inv(self.matrix).astype(np.float32))


@dataclass(frozen=True)
class Underlay:
    """What a key was painted on: a plate frame, or one of its passes."""

    pixels: Image
    alpha: Image | None
    clip: Clip  # the plate
    encoding: Encoding
    is_plate: bool


def whole_picture(key: Frame, clip: Clip, under: Underlay) -> tuple[Image, Registration]:
    pixels = convert(key.rgb, clip.space, under.clip.space) if under.encoding.curved else key.rgb
    if (alpha := _layer_alpha(key, clip, under)) is not None:
        painted = fitted(pixels, clip, under.clip) + (1 - alpha) * under.pixels
        return np.where(alpha > 0, painted, under.pixels), Registration()
    reach = fitted(np.ones(pixels.shape[:2], np.float32), clip, under.clip)[..., None]
    pixels = fitted(pixels, clip, under.clip, sharp=True)
    if not reach.all():  # the key was saved without the overscan
        pixels = np.where(reach > 0, pixels, under.pixels)
    if clip.bits is None and same_scale(clip, under.clip):
        return _as_given(pixels, _within_rounding(pixels, key, clip, under), under)
    picture, registration = _cleaned(pixels, clip, under)
    return np.where(reach > 0, picture, under.pixels), registration


def _layer_alpha(key: Frame, clip: Clip, under: Underlay) -> Image | None:
    """A paint layer is empty where it is transparent. A whole picture may carry any alpha, such as its strokes'."""
    if key.alpha is None or (np.abs(key.rgb[key.alpha <= 0]) > 1e-4).any():
        return None
    alpha = fitted(key.alpha, clip, under.clip).clip(0, 1)
    clearer = alpha < (1 if under.alpha is None else under.alpha) - 0.02
    return alpha[..., None] if clearer.any() else None


def _within_rounding(pixels: Image, key: Frame, clip: Clip, under: Underlay) -> Image:
    """Where a float key is what lies under it, judged in the key's own primaries, in which it was rounded."""
    some = key.rgb[::7, ::7]
    precision = HALF_ROUNDING if np.array_equal(some, stored(some, float32=False)) else FLOAT_ROUNDING
    now, was = (convert(side, under.clip.space, clip.space) for side in (pixels, under.pixels))
    rounding = np.abs(was) * precision + HALF_SMALLEST
    if was is not under.pixels:
        rounding += strongest(np.abs(was))[..., None] * MATRIX_ROUNDING
    return strongest(cv2.absdiff(now, was) - rounding) <= 0


def _as_given(pixels: Image, close: Image, under: Underlay) -> tuple[Image, Registration]:
    """A float key is never cleaned or moved. Rounding to its own precision is all that does not count as a change."""
    same = grow(shrink(close.view(np.uint8), 1), 1) > 0  # inside a change, a pixel may come close by chance
    picture = np.where(same[..., None], under.pixels, pixels)
    if same.mean() > 0.98 or not under.is_plate:
        return picture, Registration()
    key, plate = (
        under.encoding.apply(resize(side, guide_size(size_of(side)))).clip(0, 1) for side in (picture, under.pixels)
    )
    return picture, register(key, plate, may_move=False)


def _cleaned(pixels: Image, clip: Clip, under: Underlay) -> tuple[Image, Registration]:
    plate, encoding = under.clip, under.encoding
    clips = clip.bits is not None and (clip.space.display_referred or not encoding.curved)
    if clips and encoding.curved:  # compare in the file's own code values, where it was rounded and clipped
        encoding = Encoding(np.linalg.inv(clip.space.to_rec709) @ plate.space.to_rec709)
    key, unclipped = encoding.apply(pixels), encoding.apply(under.pixels)
    shown = unclipped.clip(0, 1) if clips else unclipped
    exact = clip.bits is not None and not clip.lossy and same_scale(clip, plate)
    same = strongest(np.abs(key - shown)) <= (0.51 / (2 ** min(clip.bits, FINEST_BITS) - 1) if clip.bits else 0)
    untouched = exact and same.mean() > 0.98
    stretch = _aspect(plate) / _aspect(clip)
    registration = Registration() if untouched else register(key.clip(0, 1), shown.clip(0, 1), True, stretch)
    same_kind = under.is_plate and not plate.lossy and plate.bits is not None and plate.bits <= (clip.bits or 0)
    faithful = exact and registration.warp is None
    tells = telling(shown)
    if faithful and (_mostly_equal(same, tells) or (same_kind and redraw_noise(key, shown) < NOISY)):
        mask = (~same).astype(np.float32)
    else:
        soft = shown
        if clip.display.width < plate.display.width:
            small = np.multiply(size_of(shown), clip.display.width / plate.display.width).round().astype(int).clip(1)
            soft = resize(resize(shown, (int(small[0]), int(small[1]))), size_of(shown), cv2.INTER_CUBIC)
        if registration.warp is not None:
            covered = warped(np.pad(np.ones(np.subtract(same.shape, 2), np.float32), 1), registration.warp)
            key = warped(key, registration.warp)
            key = np.where(covered[..., None] > 0.9, key, soft + _inward(key - soft, covered > 0.9))
        key, mask = intended(key, shown, soft, tolerance=(3 if plate.lossy or clip.lossy else 1) * CODE)
        pixels = encoding.undo(np.maximum(key, np.minimum(shown, 0)))
        mask[same & ~tells] = 0
    if clips and not np.array_equal(shown, unclipped):
        pixels = pixels + _clipped_part(key, shown, unclipped, encoding)
    return np.where(mask[..., None] > 0, pixels, under.pixels), registration


def _aspect(clip: Clip) -> float:
    return clip.display.width * clip.pixel_aspect / clip.display.height


def _mostly_equal(same: Image, tells: Image) -> bool:
    """Whole areas equal to the last code value: the key was painted on these very pixels."""
    return bool((shrink(same.view(np.uint8), 2)[tells].mean() / max(same[tells].mean(), 0.3)) > 0.7)


def _inward(field: Image, known: Image) -> Image:
    """The field with each unknown pixel taken from the nearest known one."""
    if not known.any():
        return field
    _, labels = cv2.distanceTransformWithLabels((~known).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return field[known][labels.astype(np.intp) - 1]


def _clipped_part(key: Image, shown: Image, unclipped: Image, encoding: Encoding) -> Image:
    """What the file could not hold, where the key leaves it alone or changes it as it does its surroundings.

    Anything else is paint, such as a sky in a blown-out window, which the highlight must not shine through.
    """
    curve = srgb.decode if encoding.curved else np.asarray
    before, clipped = curve(shown), shown != unclipped
    stops = np.log2((curve(key.clip(0, 1)) + 0.02) / (before + 0.02))
    size = guide_size(size_of(shown))
    whole = resize(1 - strongest(clipped).astype(np.float32), size) > 0.99
    near = weighted_blur(resize(stops, size), whole.astype(np.float32), max(size) / 100)
    around = resize(_inward(near, shrink(whole.view(np.uint8), 2) > 0), size_of(shown))
    apart = np.minimum(*(strongest(np.abs(change) * clipped) for change in (stops, stops - around)))
    kept = ramp(apart, 0.4, 0.15)[..., None] * np.exp2(np.minimum(stops, 0))
    return cv2.transform((curve(unclipped) - before) * kept, np.linalg.inv(encoding.matrix).astype(np.float32))
