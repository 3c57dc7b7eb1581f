"""Render generated rooms, each with a moving camera and a passing figure, and again after six kinds of edit.

    BPY_PYTHON benchmarks/edit_shots.py DIR 1 4 4m ...

Each scene number gives DIR/SCENE/plate/plate.####.png and DIR/SCENE/EDIT/truth.####.png, for benchmarks/edits.py.
With an m, the scene's plain paint is faintly mottled, which gives a tracker something to hold.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector

sys.path.append(str(Path(__file__).parents[1] / "server/replate/training"))  # bpy's Python has no replate

from scenes import cycles, places, props, skies, staging, textures
from scenes.dice import Dice
from scenes.finishes import Finish, add_node, material
from scenes.workshop import Workshop, mesh

SIZE, SAMPLES, FRAMES, TRUTH_FRAMES = (480, 270), 5, 17, (0, 8, 16)
PROBES = [Vector((x, y, -1)).normalized() for x in np.linspace(-0.6, 0.6, 16) for y in np.linspace(-0.33, 0.33, 9)]


class Shot:
    def __init__(self, number: int, mottled: bool) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            cycles.set_up(*SIZE, SAMPLES, 0, Path(scratch))
        self.scene, self.dice = bpy.context.scene, Dice(77, number)
        self.scene.use_nodes, self.scene.cycles.use_denoising = False, True
        self.scene.cycles.denoising_prefilter, self.scene.cycles.denoising_quality = "NONE", "FAST"
        self.scene.view_settings.view_transform, self.scene.camera.data.lens = "Standard", 28
        self.scene.render.dither_intensity = 0
        shop = Workshop(self.dice)
        self.place = places.room(shop)
        self.finishes = list(dict.fromkeys(patch.finish for patch in shop.patches if not patch.finish.transmission))
        mottle = np.exp(0.05 * textures.noise(Dice(number), 1.2))[..., None]
        for finish in self.finishes:
            if mottled and finish.colour.ndim == 1:
                finish.colour, finish.repeat = finish.colour * mottle, 3
        shop.build()
        self.solid = bpy.data.objects["solid"].data
        staging.set_sky(self.dice, self.place)
        self.eye, self.target = max((self._view() for _ in range(40)), key=self._interest)
        self.seen = self._probe(self.eye, self.target)
        staging.relight(shop, self.place, self.eye)
        self.across = np.array(staging.pose(self.eye, self.target, 0).col[0][:3]) * self.dice.pick([-1, 1])
        self.dolly, self.pan = self.across * self.dice(0.3, 0.7), self.across * self.dice(0, 0.9)
        self.dolly += (self.target - self.eye) * self.dice(-0.05, 0.1)
        self.figure = self._figure()

    def _view(self) -> tuple[np.ndarray, np.ndarray]:
        dice = self.dice
        eye = np.append(dice.rng.uniform(-0.33, 0.33, 2) * self.place.size[:2], dice(1.1, 1.7))
        heading = dice.angle()
        return eye, eye + 4 * np.array([np.cos(heading), np.sin(heading), dice(-0.2, -0.05)])

    def _probe(self, eye: np.ndarray, target: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """The finish, place and normal of the solid surfaces in view."""
        turn, solid = staging.pose(eye, target, 0).to_3x3(), bpy.data.objects["solid"]
        hits = (solid.ray_cast(Vector(eye), turn @ ray) for ray in PROBES)
        return [
            (self.solid.polygons[face].material_index, np.array(at), np.array(n)) for hit, at, n, face in hits if hit
        ]

    def _interest(self, view: tuple[np.ndarray, np.ndarray]) -> float:
        seen = self._probe(*view)
        clear = np.quantile([np.linalg.norm(at - view[0]) for _, at, _ in seen], 0.05)
        return min(clear, 2) ** 3 * sum(np.sqrt(list(Counter(finish for finish, _, _ in seen).values())))

    def _figure(self) -> bpy.types.Object:
        shop = Workshop(self.dice)
        props.person(shop)
        made = bpy.data.objects.new("figure", mesh(shop.patches))
        self.scene.collection.objects.link(made)
        return made

    def render(self, frame: int, path: Path) -> None:
        time = frame / (FRAMES - 1) - 0.5
        self.scene.camera.matrix_world = staging.pose(self.eye + self.dolly * time, self.target + self.pan * time, 0)
        ground = (self.eye + 0.55 * (self.target - self.eye) - self.across * (1.5 * time - 0.55)) * (1, 1, 0)
        self.figure.matrix_world = Matrix.Translation(ground) @ Matrix.Rotation(time, 4, "Z")
        self.scene.render.filepath = str(path)
        bpy.ops.render.render(write_still=True)

    def expose(self, path: Path) -> None:
        self.render(FRAMES // 2, path)
        shown = np.quantile(skies.pixels_of(bpy.data.images.load(str(path))), 0.7)
        self.scene.view_settings.exposure = 2.2 * np.log2(0.65 / shown)

    def wall(self) -> tuple[int, list[int]]:
        """The finish and faces of the upright plane that fills most of the view."""
        planes = Counter(
            (finish, tuple(normal.round(1) + 0), round(float(at @ normal), 1))
            for finish, at, normal in self.seen
            if abs(normal[2]) < 0.1
        )
        finish, normal, offset = planes.most_common(1)[0][0]
        return finish, [
            face.index
            for face in self.solid.polygons
            if face.material_index == finish and abs(face.center.dot(normal) - offset) < 0.12
        ]

    def furnishing(self, rank: int) -> tuple[int, list[int]]:
        """One of the finishes that fill much of the view, other than the wall's, floor's and ceiling's."""
        wall, top = self.wall()[0], self.place.size[2] - 0.3
        counts = Counter(finish for finish, at, _ in self.seen if 0.05 < at[2] < top and finish != wall)
        finish = counts.most_common()[rank][0]
        return finish, [face.index for face in self.solid.polygons if face.material_index == finish]

    @contextmanager
    def refinished(self, index: int, faces: list[int], **changes: object) -> Iterator[bpy.types.NodeTree]:
        self.solid.materials.append(made := material(replace(self.finishes[index], **changes)))
        for face in faces:
            self.solid.polygons[face].material_index = len(self.solid.materials) - 1
        yield made.node_tree
        for face in faces:
            self.solid.polygons[face].material_index = index

    def edits(self) -> Iterator[str]:
        """Each name is given while its edit is in place."""
        dice = self.dice
        index, faces = self.furnishing(0)
        old = self.finishes[index].colour
        new = (old / old.reshape(-1, 3).mean(0) * dice.hsv(dice(0, 1), 0.7, 0.7)).clip(0, 0.9)
        with self.refinished(index, faces, colour=new):
            yield "recolour"
        pattern = dice.pick([textures.stripes, textures.ornament, textures.bricks])(dice, dice.vivid())
        with self.refinished(*self.wall(), colour=pattern.clip(0.01, 0.9), repeat=dice(1.5, 3), bump=0):
            yield "retexture"
        with self.refinished(*self.furnishing(dice.count(0, 1)), metallic=1, roughness=0.25):
            yield "material"
        with self.refinished(*self.wall()) as tree:
            place = add_node(tree, "ShaderNodeNewGeometry", {}).outputs["Position"]
            cells = add_node(tree, "ShaderNodeTexVoronoi", {"Vector": place, "Scale": 5}).outputs[0]
            bump = add_node(tree, "ShaderNodeBump", {"Height": cells, "Distance": 0.06})
            tree.links.new(bump.outputs[0], tree.nodes["Principled BSDF"].inputs["Normal"])
            yield "normal"
        lamp = max(bpy.data.lights, key=lambda light: light.energy * (40 if light.type == "SUN" else 1))
        colour, lamp.color = tuple(lamp.color), dice.hsv(dice(0, 1), 0.55, 1)
        yield "light_colour"
        lamp.color = colour
        self._add_slats()
        yield "shadow"

    def _add_slats(self) -> None:
        """Unseen bars that stand before the wall, and shade it."""
        shop, wall = Workshop(self.dice), self.wall()[0]
        at, normal = np.median([(at, n) for finish, at, n in self.seen if finish == wall and abs(n[2]) < 0.1], axis=0)
        with shop.at(*(at + 0.25 * normal), turn=np.arctan2(normal[1], normal[0])):
            for height in np.arange(-0.8, 0.8, 0.35):
                shop.box(Finish(np.zeros(3), 1), (0.03, 2, 0.18), (0, 0, height))
        made = bpy.data.objects.new("slats", mesh(shop.patches))
        made.visible_camera = made.visible_glossy = False
        self.scene.collection.objects.link(made)


def main(root: Path, numbers: list[str]) -> None:
    for number in numbers:
        shot, folder = Shot(int(number.rstrip("m")), number.endswith("m")), root.absolute() / number
        shot.expose(folder / "plate/plate.0001.png")
        for frame in range(FRAMES):
            shot.render(frame, folder / f"plate/plate.{frame + 1:04d}.png")
        for edit in shot.edits():
            for frame in TRUTH_FRAMES:
                shot.render(frame, folder / edit / f"truth.{frame + 1:04d}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
