"""The clips that a run trains on, and the order in which it meets them."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import get_args

import numpy as np

from replate.errors import ReplateError
from replate.files import digest
from replate.training.dataset import Split, clip_paths

READERS = 8


class Footage:
    def __init__(self, data: Sequence[Path], seed: int) -> None:
        found = {split: [path for root in data for path in clip_paths(root, split)] for split in get_args(Split)}
        if not found["train"]:
            raise ReplateError(f"{data[0]} has no finished scene to train on: run `replate dataset` again")
        self.clips: dict[Split, list[Path]] = {split: paths for split, paths in found.items() if paths}
        self.seed = seed

    def pick(self, split: Split, number: int) -> tuple[Path, int]:
        """A clip, and how many times it came before. Each comes once in a round."""
        rounds, place = divmod(number, len(self.clips[split]))
        return self.clips[split][_shuffled(len(self.clips[split]), self.seed, rounds)[place]], rounds

    def to_show(self) -> Path:
        return self.clips.get("held-out", self.clips["train"])[0]

    def describe(self) -> str:
        """Changes with the clips' contents and order, but not with where they lie."""
        with ThreadPoolExecutor(READERS) as pool:
            contents = hashlib.sha256("".join(pool.map(digest, self.clips["train"])).encode()).hexdigest()
        return f"of {len(self.clips['train'])} clips (digest {contents[:12]})"


@lru_cache(8)
def _shuffled(count: int, seed: int, rounds: int) -> np.ndarray:
    return np.random.default_rng([seed, rounds]).permutation(count)
