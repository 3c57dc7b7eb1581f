"""An import: check everything, then write the clips that the data set lacks."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from replate.errors import ReplateError
from replate.files import written_whole
from replate.training.dataset import LAYERS, Recipe, check_recipe, writing
from replate.training.importing.channel_map import read_map
from replate.training.importing.layers import Layers, packed
from replate.training.importing.ledger import Ledger
from replate.training.importing.shots import Shot, find_shots

BYTES_A_PIXEL = 21
USUAL_READERS = 4  # each holds a whole frame's channels

OnCount = Callable[[int], None]


class Import:
    def __init__(self, root: Path, channel_map: Path, recipe: Recipe) -> None:
        check_recipe(root, recipe)
        self.root, self._recipe, self._size = root, recipe, (recipe.width, recipe.height)
        channels = read_map(channel_map)
        shots = find_shots(channels, channel_map.absolute().parent)
        self._before, self._ledger = Ledger.read(root), Ledger.read(root)
        self._ledger.add_sets(list(channels.sets), channels.held_out)
        for shot in shots:
            self._ledger.add_shot(shot)
        self._clips = {shot: dict(self._clips_of(shot)) for shot in shots}
        lacking = {shot: [path for path in paths if not path.exists()] for shot, paths in self._clips.items()}
        self.pending = {shot: paths for shot, paths in lacking.items() if paths}
        self.frames = sum(len(self._clips[shot][path]) for shot, paths in self.pending.items() for path in paths)
        self.bytes = self.frames * recipe.width * recipe.height * BYTES_A_PIXEL
        self._exposures: dict[Shot, float] = {}
        self._bad_pixels: dict[str, int] = {}

    def _clips_of(self, shot: Shot) -> Iterator[tuple[Path, range]]:
        for clip in shot.clips(self._recipe.frames):
            yield self.root / f"{self._ledger.shots[shot.name]}_{clip[0]:04}_{shot.fingerprint(clip)}.npz", clip

    def check(self, on_shot: OnCount) -> None:
        free = shutil.disk_usage(next(filter(Path.exists, (self.root, *self.root.absolute().parents)))).free
        if self.bytes > free:
            raise ReplateError(
                f"{self.root} needs {self.bytes / 1e9:.1f} GB more and its disk has {free / 1e9:.1f}; "
                "choose another disk, fewer shots, or a smaller --width and --height"
            )
        for count, shot in enumerate(self.pending, 1):
            self._exposures[shot] = shot.check(self._size)
            on_shot(count)

    def write(self, threads: int, on_frame: OnCount) -> None:
        readers = threads or min(os.cpu_count() or 1, USUAL_READERS)
        with writing(self.root, self._recipe), ThreadPoolExecutor(readers) as pool:
            if Ledger.read(self.root) != self._before:
                raise ReplateError(f"another import has extended {self.root} meanwhile; run this one again")
            self._ledger.write(self.root)
            for abandoned in self.root.glob("*/*/.*.partial"):
                abandoned.unlink()
            done = 0
            for shot, clips in self._clips.items():
                for path in self.pending.get(shot, ()):
                    frames = []
                    for frame in self._frames(shot, clips[path], pool):
                        frames.append(frame)
                        on_frame(done := done + 1)
                    _write_clip(path, frames)
                for outdated in set(self.root.glob(f"{self._ledger.shots[shot.name]}_*.npz")) - set(clips):
                    outdated.unlink()

    def _frames(self, shot: Shot, clip: range, pool: Executor) -> Iterator[Layers]:
        def convert(frame: int) -> Layers:
            layers, bad_pixels = shot.read(frame, self._size)
            if bad_pixels:
                self._bad_pixels[str(shot.sequence.files[frame])] = bad_pixels
            return packed(layers, self._exposures[shot])

        return pool.map(convert, clip)

    def summary(self) -> str:
        ledger = self._ledger
        return f"sets: {len(ledger.sets)}, shots: {len(ledger.shots)}, held out: {', '.join(ledger.held_out) or 'none'}"

    def warnings(self) -> Iterator[str]:
        if self._bad_pixels:
            worst = max(self._bad_pixels, key=self._bad_pixels.__getitem__)
            yield (
                f"NaN or Inf was filled from its neighbours in {len(self._bad_pixels)} of the frames; "
                f"{worst} had the most pixels of it, {self._bad_pixels[worst]}"
            )
        listed = {shot.name for shot in self._clips}
        for name, place in self._ledger.shots.items():
            if name not in listed and any(self.root.glob(f"{place}_*.npz")):
                yield f"{name} is not in this channel map, and is kept; to drop it, delete {self.root / place}_*.npz"


def _write_clip(path: Path, frames: list[Layers]) -> None:
    arrays: dict[str, Any] = {name: np.array([frame[name] for frame in frames], order="C") for name in LAYERS}
    with written_whole(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)
