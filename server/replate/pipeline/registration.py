"""Line a key up with its plate frame, and tell when it was made from another picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, box, brightness, pixel_grid, resize, size_of
from replate.tracking.flow import detail, follow, likeness, optical_flow
from replate.tracking.planes import corners, find_planes, grip
from replate.tracking.track import guide_size

LEAST_SHIFT = 0.15  # pixels at the tracking size
LEAST_CORNERS = 30
SAME_SHAPE = 0.02  # a smaller difference in aspect is within reach of the flow


@dataclass(frozen=True)
class Registration:
    warp: Image | None = None  # homography from the plate's pixels to the key's; None if it is in place
    shift: float = 0.0  # typical movement, as a share of the width
    foreign: bool = False  # it does not show what the plate frame shows


@dataclass(frozen=True)
class _Fit:
    warp: Image
    shift: float  # in pixels, from its framing
    matched: float  # the share of the corners that it shows which are alike
    at: tuple[Image, Image]  # rows and columns of those that it shows


def register(key: Image, plate: Image, may_move: bool, stretch: float = 1.0) -> Registration:
    """Both are display-referred, at the same size. `stretch` is how much the key was widened to fit."""
    size = guide_size(size_of(plate))
    moving, fixed = (_structure(resize(picture, size)) for picture in (key, plate))
    x, y = corners(grip(detail(brightness(resize(plate, size))) * 3)).T
    if len(x) < LEAST_CORNERS or _likeness(moving, fixed)[y, x].min() > 0.99:
        return Registration()
    fits = [_fit(moving, fixed, (y, x), framing, may_move) for framing in _framings(size, stretch)]
    most = max(fit.matched for fit in fits)
    best = min((fit for fit in fits if fit.matched >= 0.8 * most), key=lambda fit: fit.shift)
    foreign = _is_foreign(warped(moving, best.warp), fixed, best.at)
    if np.array_equal(best.warp, np.eye(3)):
        return Registration(foreign=foreign)
    scale = _scaling(size, size_of(plate))
    return Registration(scale @ best.warp @ np.linalg.inv(scale), best.shift / size[0], foreign)


def _framings(size: Size, stretch: float) -> list[Image]:
    """A key of another shape was stretched, or else cropped or padded about its centre, across or down."""
    x, y = (np.array(size) - 1) / 2
    scales = [(1, 1)] if abs(np.log(stretch)) < SAME_SHAPE else [(1, 1), (stretch, 1), (1, 1 / stretch)]
    return [np.array([[sx, 0, x - sx * x], [0, sy, y - sy * y], [0, 0, 1]], float) for sx, sy in scales]


def _fit(moving: Image, fixed: Image, at: tuple[Image, Image], framing: Image, may_move: bool) -> _Fit:
    points = pixel_grid(size_of(fixed))[at]
    framed = cv2.perspectiveTransform(points[None], framing)[0]
    shown = ((framed >= 0) & (framed < size_of(fixed))).all(-1)
    if shown.sum() < LEAST_CORNERS:
        return _Fit(framing, 0.0, 0.0, at)
    at, points, framed, warp = (at[0][shown], at[1][shown]), points[shown], framed[shown], framing
    in_place = _likeness(warped(moving, warp), fixed)[at]
    if may_move and np.quantile(in_place, 0.7) < 0.998:
        for _ in range(2):
            flow = optical_flow(_bytes(fixed), _bytes(warped(moving, warp)))
            warp = warp @ next(iter(find_planes(points, points + flow[at])), np.eye(3))
    shift = float(np.median(np.hypot(*(cv2.perspectiveTransform(points[None], warp)[0] - framed).T)))
    alike = _likeness(warped(moving, warp), fixed)[at]
    if shift < LEAST_SHIFT or np.median(alike) < max(np.median(in_place), 0.5):
        warp, shift, alike = framing, 0.0, in_place
    return _Fit(warp, shift, float((alike > 0.5).mean()), at)


def warped(picture: Image, warp: Image) -> Image:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, warp, size_of(picture), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _is_foreign(key: Image, plate: Image, at: tuple[Image, Image]) -> bool:
    """Little of it matches, or some of what differs is the same thing in another place, which paint is not."""
    alike = _likeness(key, plate)[at]
    if (alike > 0.5).mean() < 0.15:
        return True
    flow = optical_flow(_bytes(plate), _bytes(key))
    moved = (np.hypot(*flow[at].T) > 1.5) & (alike < 0.5) & (_likeness(follow(key, flow), plate)[at] > 0.85)
    return bool(moved.sum() >= 10 and moved.mean() > 0.03)


def _structure(shown: Image) -> Image:
    """Texture at unit contrast, which a change of light or colour leaves alone."""
    grey = brightness(shown)
    texture = blur(grey, 0.8) - blur(grey, 4)
    return texture / np.sqrt(box(texture * texture, 15) + 0.01**2)


def _likeness(first: Image, second: Image) -> Image:
    return likeness(first, second, 11, noise=0.01, flat=1)


def _bytes(structure: Image) -> Image:
    return np.clip(128 + 40 * structure, 0, 255).astype(np.uint8)


def _scaling(small: Size, large: Size) -> Image:
    sx, sy = np.divide(large, small)
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
