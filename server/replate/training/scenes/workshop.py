"""Shapes, each a grid of quads, gathered under a moving frame of reference. Units are metres, Z is up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Euler, Matrix
from numpy.typing import ArrayLike

from .dice import Dice
from .finishes import Finish, Palette, material

OCTAGON_CORNERS = np.array([(1, 1), (1, 1), (-1, 1), (-1, 1), (-1, -1), (-1, -1), (1, -1), (1, -1), (1, 1)])
OCTAGON_CUTS = np.array([(0, 1), (1, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 0), (0, 1), (0, 1)])


class Patch(NamedTuple):
    points: np.ndarray  # (rows, columns, 3)
    finish: Finish
    smooth: bool


class Workshop:
    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.finish = Palette(dice)
        self.frame = np.eye(4)
        self.patches: list[Patch] = []
        self.marks: dict[str, list[np.ndarray]] = {"lamp": [], "subject": [], "tabletop": []}

    @contextmanager
    def at(
        self, x: float = 0, y: float = 0, z: float = 0, turn: float = 0, tilt: float = 0, scale: float = 1
    ) -> Iterator[None]:
        outer = self.frame
        self.frame = outer @ np.array(Matrix.LocRotScale((x, y, z), Euler((tilt, 0, turn)), (scale,) * 3))
        yield
        self.frame = outer

    def to_world(self, points: ArrayLike) -> np.ndarray:
        return np.asarray(points) @ self.frame[:3, :3].T + self.frame[:3, 3]

    def mark(self, kind: str, height: float) -> None:
        """Note a place for a light or for the camera to look at."""
        self.marks[kind].append(self.to_world((0, 0, height)))

    def sheet(self, finish: Finish, x: ArrayLike, y: ArrayLike, z: ArrayLike, smooth: bool = True) -> None:
        self.patches.append(Patch(self.to_world(np.stack(np.broadcast_arrays(x, y, z), -1)), finish, smooth))

    def box(self, finish: Finish, size: Sequence[float], base: Sequence[float] = (0, 0, 0)) -> None:
        """A chamfered box, standing on the point `base`."""
        cut = min(0.006, min(size) / 4)
        outline = OCTAGON_CORNERS * (np.array(size[:2]) / 2 - OCTAGON_CUTS * cut)
        inner = outline - OCTAGON_CORNERS * cut
        rings = np.stack([0 * inner, inner, outline, outline, inner, 0 * inner]) + base[:2]
        heights = np.array([0, 0, cut, size[2] - cut, size[2], size[2]])[:, None] + base[2]
        self.sheet(finish, rings[..., 0], rings[..., 1], heights, smooth=False)

    def lathe(self, finish: Finish, radii: ArrayLike, heights: ArrayLike, sides: int = 20, flutes: float = 0) -> None:
        around = np.linspace(0, 2 * np.pi, sides + 1)
        radius = np.asarray(radii)[:, None] * (1 + flutes * np.sin(around * (sides // 6)))
        self.sheet(finish, radius * np.cos(around), radius * np.sin(around), np.asarray(heights)[:, None], sides > 6)

    def disc(self, finish: Finish, radius: float, bottom: float, top: float) -> None:
        self.lathe(finish, [0, radius, radius, 0], [bottom, bottom, top, top], 32)

    def blob(
        self, finish: Finish, size: Sequence[float], base: Sequence[float], roundness: float = 1, lumps: float = 0
    ) -> None:
        """A superellipsoid: a ball at roundness 1, a cushion near 0.3."""
        up, around = np.mgrid[-np.pi / 2 : np.pi / 2 : 13j, 0 : 2 * np.pi : 25j]
        ball = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
        power = 2 / roundness
        points = ball / (np.abs(ball) ** power).sum(-1, keepdims=True) ** (1 / power)
        if lumps:
            waves = np.sin(ball @ self.dice.rng.normal(0, 3, (3, 6)) + self.dice.rng.uniform(0, 6, 6))
            points *= 1 + lumps * waves.mean(-1, keepdims=True)
        self.sheet(finish, *np.moveaxis((points + np.array([0, 0, 1])) * size / 2 + base, -1, 0))

    def tube(self, finish: Finish, path: ArrayLike, radii: ArrayLike) -> None:
        centres = np.asarray(path, float)
        along = np.gradient(centres, axis=0)
        across = np.cross(along, (0.31, 0.93, 0.17))
        axes = [a / np.linalg.norm(a, axis=1, keepdims=True) for a in (across, np.cross(along, across))]
        around = np.linspace(0, 2 * np.pi, 9)[:, None]
        ring = axes[0][:, None] * np.cos(around) + axes[1][:, None] * np.sin(around)
        self.sheet(finish, *np.moveaxis(centres[:, None] + ring * np.reshape(radii, (-1, 1, 1)), -1, 0))

    def build(self) -> None:
        """Glass is an object of its own that casts no shadow: light through it would be too noisy to trace."""
        for is_glass in (False, True):
            patches = [patch for patch in self.patches if bool(patch.finish.transmission) == is_glass]
            if patches:
                made = bpy.data.objects.new("glass" if is_glass else "solid", mesh(patches))
                made.visible_shadow = made.visible_diffuse = not is_glass
                bpy.context.scene.collection.objects.link(made)


def quads(points: np.ndarray, first: int) -> np.ndarray:
    index = np.arange(points[..., 0].size).reshape(points.shape[:2]) + first
    if np.abs(points[:, 0] - points[:, -1]).max() < 1e-6:
        index[:, -1] = index[:, 0]  # close the seam, so that it shades smoothly
    return np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).reshape(-1, 4)


def mesh(patches: list[Patch]) -> bpy.types.Mesh:
    points = [patch.points.reshape(-1, 3) for patch in patches]
    firsts = np.cumsum([0, *map(len, points)])
    faces = [quads(patch.points, first) for patch, first in zip(patches, firsts, strict=False)]
    counts = [len(group) for group in faces]
    finishes = list(dict.fromkeys(patch.finish for patch in patches))
    made = bpy.data.meshes.new("mesh")
    made.vertices.add(int(firsts[-1]))
    made.vertices.foreach_set("co", np.concatenate(points).astype(np.float32).ravel())
    made.loops.add(4 * sum(counts))
    made.loops.foreach_set("vertex_index", np.concatenate(faces).astype(np.int32).ravel())
    made.polygons.add(sum(counts))
    made.polygons.foreach_set("loop_start", np.arange(sum(counts), dtype=np.int32) * 4)
    made.update(calc_edges=True)
    made.polygons.foreach_set("material_index", np.repeat([finishes.index(p.finish) for p in patches], counts))
    made.polygons.foreach_set("use_smooth", np.repeat([patch.smooth for patch in patches], counts))
    made.set_sharp_from_angle(angle=0.9)
    made.polygons.foreach_set("use_smooth", np.repeat([patch.smooth for patch in patches], counts))
    for finish in finishes:
        made.materials.append(material(finish))
    return made
