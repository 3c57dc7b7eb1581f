"""The data set format, which docs/datasets.md describes."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock, Timeout

from replate.errors import ReplateError
from replate.training.resuming import refuse_changes

FORMAT, VERSION = "replate-dataset", 1
MANIFEST = "dataset.json"
LAYERS = ("albedo", "normal", "material", "irradiance", "residual")
HELD_OUT_EVERY = 25

Split = Literal["train", "held-out"]


@dataclass(frozen=True)
class Recipe:
    """With a scene's number, this settles all of its pixels. An import has no seed, samples or clips: they are 0."""

    seed: int
    width: int
    height: int
    samples: int
    clips: int  # per scene
    frames: int  # per clip; an imported shot that is shorter makes a shorter one

    @property
    def is_imported(self) -> bool:
        return not self.samples


def scene_folder(root: Path, number: int) -> Path:
    split: Split = "held-out" if number % HELD_OUT_EVERY == 1 else "train"
    return root / split / f"{number:06d}"


def read_recipe(root: Path) -> Recipe:
    path = root / MANIFEST
    if not path.is_file():
        raise ReplateError(f"{root} has no {MANIFEST}; name a folder that `replate dataset` wrote")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["version"] > VERSION:
            raise ReplateError(f"{path} was written by a newer replate (version {manifest['version']}); upgrade")
        return Recipe(**manifest["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        raise ReplateError(f"{path} is damaged; delete the data set and render it again") from error


def _is_unused(root: Path) -> bool:
    return not root.is_dir() or not any(root.iterdir())


def check_recipe(root: Path, recipe: Recipe) -> None:
    """Refuses a folder that holds anything but a data set of this recipe."""
    if _is_unused(root):
        return
    stored = read_recipe(root)
    if stored.is_imported != recipe.is_imported:
        kind = "imported renders" if stored.is_imported else "generated scenes"
        raise ReplateError(f"{root} holds {kind}; choose another folder, and give the trainer both")
    refuse_changes(root, asdict(stored), asdict(recipe))


def create_or_resume(root: Path, recipe: Recipe) -> None:
    if _is_unused(root):
        root.mkdir(parents=True, exist_ok=True)
        manifest = {"format": FORMAT, "version": VERSION, "recipe": asdict(recipe)}
        (root / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    check_recipe(root, recipe)


@contextmanager
def writing(root: Path, recipe: Recipe) -> Iterator[None]:
    """Creates or resumes the data set, and keeps other writers out."""
    create_or_resume(root, recipe)
    try:
        with FileLock(root / ".lock", blocking=False):
            yield
    except Timeout as error:
        raise ReplateError(f"another `replate dataset` is writing {root}; wait, or choose another folder") from error


def clip_paths(root: Path, split: Split) -> list[Path]:
    read_recipe(root)
    return sorted(root.glob(f"{split}/*[0-9]/*.npz"))


def unseen_clips(roots: Sequence[Path], all_scenes: bool = False) -> list[Path]:
    """A clip of each held-out scene, then a second of each, and so on, so that any first few are varied."""
    splits: tuple[Split, ...] = ("held-out", "train") if all_scenes else ("held-out",)
    scenes = []
    for root in {root.resolve(): root for root in roots}.values():
        paths = [path for split in splits for path in clip_paths(root, split)]
        if not paths:
            other = "" if all_scenes else ", or add --all-scenes if it was never trained on"
            raise ReplateError(f"{root} has no held-out scene yet; finish it with `replate dataset`{other}")
        scenes += [list(clips) for _, clips in groupby(paths, lambda path: path.parent)]
    return [path for turn in zip_longest(*scenes) for path in turn if path]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise ReplateError(f"{path} is damaged; delete its folder and run `replate dataset` again") from error


def clip_length(path: Path) -> int:
    """From the header alone. An imported shot may be shorter than the recipe's clips."""
    with _reading(path), zipfile.ZipFile(path) as archive, archive.open("albedo.npy") as array:
        np.lib.format.read_magic(array)
        return np.lib.format.read_array_header_1_0(array)[0][0]


def read_clip(path: Path, frames: slice = slice(None)) -> dict[str, np.ndarray]:
    """Float32 (N,3,H,W) layers: linear colours, and normals from -1 to 1 that are near zero where the sky shows."""
    with _reading(path), np.load(path) as packed:
        layers = {name: packed[name][frames].astype(np.float32) for name in LAYERS}
    layers["albedo"] = np.square(layers["albedo"] / 255)
    layers["normal"] = layers["normal"] / 127.5 - 1
    layers["material"] /= 255
    return layers
