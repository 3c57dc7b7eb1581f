"""Line a key up with its plate frame, and tell when it was made from another picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, box, brightness, pixel_grid, resize, size_of
from replate.tracking.flow import detail, follow, optical_flow
from replate.tracking.planes import corners, find_planes, grip
from replate.tracking.track import guide_size

LEAST_SHIFT = 0.15  # pixels at the tracking size
LEAST_CORNERS = 30


@dataclass(frozen=True)
class Registration:
    warp: Image | None = None  # homography from the plate's pixels to the key's; None if it is in place
    shift: float = 0.0  # typical movement, as a share of the width
    foreign: bool = False  # it does not show what the plate frame shows


def register(key: Image, plate: Image, may_move: bool) -> Registration:
    """Both are display-referred, at the same size."""
    size = guide_size(size_of(plate))
    moving, fixed = (_structure(resize(picture, size)) for picture in (key, plate))
    x, y = corners(grip(detail(brightness(resize(plate, size))) * 3)).T
    if len(x) < LEAST_CORNERS or _likeness(moving, fixed)[y, x].min() > 0.99:
        return Registration()
    points, warp = pixel_grid(size)[y, x], np.eye(3)
    in_place = _likeness(moving, fixed)[y, x]
    if may_move and np.quantile(in_place, 0.7) < 0.998:
        for _ in range(2):
            flow = optical_flow(_bytes(fixed), _bytes(warped(moving, warp)))
            warp = warp @ next(iter(find_planes(points, points + flow[y, x])), np.eye(3))
    shift = float(np.median(np.hypot(*(cv2.perspectiveTransform(points[None], warp)[0] - points).T)))
    likeness = _likeness(warped(moving, warp), fixed)[y, x]
    if shift < LEAST_SHIFT or np.median(likeness) < max(np.median(in_place), 0.5):
        return Registration(foreign=_is_foreign(moving, fixed, (y, x)))
    scale = _scaling(size, size_of(plate))
    return Registration(
        scale @ warp @ np.linalg.inv(scale), shift / size[0], _is_foreign(warped(moving, warp), fixed, (y, x))
    )


def warped(picture: Image, warp: Image) -> Image:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, warp, size_of(picture), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _is_foreign(key: Image, plate: Image, at: tuple[Image, Image]) -> bool:
    """Little of it matches, or some of what differs is the same thing in another place, which paint is not."""
    likeness = _likeness(key, plate)[at]
    if (likeness > 0.5).mean() < 0.15:
        return True
    flow = optical_flow(_bytes(plate), _bytes(key))
    moved = (np.hypot(*flow[at].T) > 1.5) & (likeness < 0.5) & (_likeness(follow(key, flow), plate)[at] > 0.85)
    return bool(moved.sum() >= 10 and moved.mean() > 0.03)


def _structure(shown: Image) -> Image:
    """Texture at unit contrast, which a change of light or colour leaves alone."""
    grey = brightness(shown)
    texture = blur(grey, 0.8) - blur(grey, 4)
    return texture / np.sqrt(box(texture * texture, 15) + 0.01**2)


def _likeness(first: Image, second: Image) -> Image:
    return (box(first * second, 11) + 1e-4) / np.sqrt(
        (box(first * first, 11) + 1e-4) * (box(second * second, 11) + 1e-4)
    )


def _bytes(structure: Image) -> Image:
    return np.clip(128 + 40 * structure, 0, 255).astype(np.uint8)


def _scaling(small: Size, large: Size) -> Image:
    sx, sy = np.divide(large, small)
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
