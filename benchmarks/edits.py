"""PSNR of `lite`'s edits against true renders, over whole sRGB frames.

    python benchmarks/edits.py DIR...

Each DIR is a scene from edit_shots.py. The first true frame is the key, and then the middle one; the others are scored.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from replate import pipeline, srgb
from replate.media import open_clip
from replate.spec import JobSpec

EDITS = ("recolour", "retexture", "light_colour", "shadow", "material", "normal")


def score(scene: Path, edit: str, output: Path) -> float:
    truths = {int(path.suffixes[0][1:]): str(path) for path in sorted((scene / edit).glob("truth.*.png"))}
    figures = []
    for key in (min(truths), list(truths)[len(truths) // 2]):
        keys = [{"frame": key, "picture": truths[key]}]
        plate = str(scene / "plate")
        spec = JobSpec.create(kind="edit", plate=plate, keys=keys, output=str(output), engine="lite", overwrite=True)
        pipeline.run(pipeline.settle(spec))
        for frame in truths.keys() - {key}:
            with open_clip(str(output / "edit")) as result, open_clip(truths[frame]) as truth:
                got, true = (
                    srgb.encode(one.rgb.clip(0, 1)) for one in (result.read(frame), truth.read(truth.frames[0]))
                )
            figures.append(-10 * np.log10(np.square(got - true).mean()))
    return float(np.mean(figures))


def main(scenes: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REPLATE_HOME"] = f"{scratch}/home"
        figures = np.array([[score(scene, edit, Path(scratch, "out")) for edit in EDITS] for scene in scenes]).mean(0)
    print(*(f"{edit} {figure:.2f}" for edit, figure in zip(EDITS, figures, strict=True)), f"mean {figures.mean():.2f}")


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
