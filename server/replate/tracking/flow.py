"""Dense motion between two pictures."""

import cv2
import numpy as np

from replate.imaging import Image, box, grow, halved, pixel_grid, ramp, resize, sample, shrink, size_of

SMALLEST_SIDE = 48  # DIS crashes on pictures that are too small for its pyramid
FINE_WIDTH = 800  # a wider picture has detail to spare for a rough search
FAR, RUNAWAY_SHARE = 12, 0.02  # pixels; and of the frame, that would match better had it not moved
UNMATCHED, MOST_UNMATCHED = 12, 0.1  # grey levels, and of the frame
WINDOW, STIFFNESS = 5, 0.04


def optical_flow(first: Image, second: Image, roughly: bool = False, nearby: bool = False) -> Image:
    """(H,W,2): how far each pixel of one 8-bit grey picture moves to reach the other."""
    height, width = first.shape
    padding = (
        0,
        max(SMALLEST_SIDE - height, width // 8 - height, 0),
        0,
        max(SMALLEST_SIDE - width, height // 8 - width, 0),
    )
    padded = [cv2.copyMakeBorder(picture, *padding, cv2.BORDER_REPLICATE) for picture in (first, second)]
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    solver.setFinestScale(2 if roughly and width > FINE_WIDTH else 1)
    if nearby:
        solver.setCoarsestScale(2)
        solver.setUseSpatialPropagation(False)
    solver.setPatchStride(4)
    solver.setGradientDescentIterations(16)
    solver.setVariationalRefinementIterations(3)
    return solver.calc(padded[0], padded[1], None)[:height, :width]  # type: ignore[call-overload]


def checked_flow(first: Image, second: Image) -> Image:
    """Along long straight lines, such as wires, flow may run away, and take the surface behind them with it."""
    flow = optical_flow(first, second)
    far = cv2.magnitude(*cv2.split(flow)) > FAR

    def miss(moved: Image) -> Image:
        return box(cv2.absdiff(first, moved).astype(np.float32), 9)

    if far.mean() < RUNAWAY_SHARE:
        return flow
    own = miss(follow(second, flow))
    if (far & (own > 1.5 * miss(second) + 0.5)).mean() < RUNAWAY_SHARE:
        return flow
    near = optical_flow(first, second, nearby=True)
    other = miss(follow(second, near))
    if (other > UNMATCHED).mean() > MOST_UNMATCHED:  # something large came or went, and neither can follow it
        return flow
    return cv2.copyTo(near, (other < 2 * own + 2).view(np.uint8), flow.copy())


def detail(plane: Image) -> Image:
    """Texture without the light on it."""
    return cv2.GaussianBlur(plane, (3, 3), 0.7) - box(plane, 11)


def roughness(texture: Image) -> Image:
    """Log of a surface's own texture, without that of its outline. It tells cloth from a wall of its colour."""
    return np.log(grow(shrink(box(np.abs(texture), 5), 4), 2) + 0.03)


def gradients(plane: Image) -> tuple[Image, Image]:
    return cv2.Sobel(plane, -1, 1, 0, ksize=1, scale=0.5), cv2.Sobel(plane, -1, 0, 1, ksize=1, scale=0.5)


def nudge(frame: Image, warped: Image, weight: Image) -> Image:
    """One Lucas-Kanade step between two detail planes, over trusted pixels only. Flat areas get no motion."""
    dx, dy = gradients((frame + warped) * 0.5)
    error = frame - warped
    # Weak texture gets a say beside strong edges, and what will not line up gets none.
    weight = (
        weight * ramp(likeness(frame, warped, 9, 0.004), 0.1, 0.6) / (dx * dx + dy * dy + 2 * error * error + 0.04**2)
    )
    wx, wy = weight * dx, weight * dy
    width, height = size_of(frame)
    half = halved((width, height))
    xx, xy, yy, xe, ye = (
        box(box(resize(term, half), WINDOW), WINDOW) for term in (wx * dx, wx * dy, wy * dy, wx * error, wy * error)
    )
    xx += STIFFNESS
    yy += STIFFNESS
    determinant = xx * yy - xy * xy
    step = cv2.merge([(yy * xe - xy * ye) / determinant, (xx * ye - xy * xe) / determinant])
    return resize(np.clip(step, -1.5, 1.5), (width, height))


def likeness(first: Image, second: Image, side: int, noise: float, flat: float = 0.0) -> Image:
    """Local correlation of two detail planes; near `flat` where they hold nothing stronger than `noise`."""
    shared, one, other = box(first * second, side), box(first * first, side), box(second * second, side)
    if flat:
        shared += flat * noise**2
    one += noise**2
    other += noise**2
    one *= other
    return np.divide(shared, np.sqrt(one, out=one), out=shared)


def follow(field: Image, flow: Image, interpolation: int = cv2.INTER_LINEAR) -> Image:
    return sample(field, pixel_grid(size_of(flow)) + flow, interpolation)
