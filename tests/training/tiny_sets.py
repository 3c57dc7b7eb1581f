"""Data sets that need no renderer."""

import numpy as np

from replate.training.dataset import Recipe, create_or_resume, scene_folder


def sliding_squares(root, scenes=3, frames=5, size=(32, 32)):
    """A square of its own colour and slope slides over a floor, which is lit from the right."""
    create_or_resume(root, Recipe(seed=0, width=size[0], height=size[1], samples=1, clips=1, frames=frames))
    shape = (frames, 3, *size[::-1])
    for number in range(scenes):
        rng = np.random.default_rng(number)
        floor = {"albedo": (200, 200, 200), "normal": (204, 229, 128), "material": (200, 0, 0)}
        square = {"albedo": rng.integers(60, 250, 3), "normal": (128, 128, 255), "material": (40, 0, 0)}
        layers = {name: np.full(shape, np.reshape(colour, (3, 1, 1)), np.uint8) for name, colour in floor.items()}
        for name, colour in square.items():
            for frame in range(frames):
                layers[name][frame, :, 8:24, 4 + 2 * frame : 16 + 2 * frame] = np.reshape(colour, (3, 1, 1))
        layers["irradiance"] = np.full(shape, np.linspace(0.3, 1, size[0]), np.float16)
        layers["residual"] = np.zeros(shape, np.float16)
        scene_folder(root, number).mkdir(parents=True)
        np.savez(scene_folder(root, number) / "0.npz", **layers)
    return root
