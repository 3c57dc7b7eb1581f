"""Where each set and shot lies in a data set. A set never changes sides, however often the data set is extended."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from replate.errors import ReplateError
from replate.files import write_text
from replate.training.dataset import HELD_OUT_EVERY
from replate.training.importing.shots import Shot

FILE = "shots.json"


@dataclass
class Ledger:
    sets: dict[str, str] = field(default_factory=dict)  # name: folder
    shots: dict[str, str] = field(default_factory=dict)  # frames: folder and the start of its clips' names

    @classmethod
    def read(cls, root: Path) -> Self:
        try:
            return cls(**json.loads((root / FILE).read_bytes())) if (root / FILE).exists() else cls()
        except (ValueError, TypeError) as error:
            raise ReplateError(f"{root / FILE} is damaged; restore it, or import into another folder") from error

    def write(self, root: Path) -> None:
        write_text(root / FILE, json.dumps(asdict(self), indent=2) + "\n")

    @property
    def held_out(self) -> list[str]:
        return [name for name, folder in self.sets.items() if folder.startswith("held-out")]

    def add_sets(self, names: Sequence[str], held_out: Sequence[str] | None) -> None:
        new = [name for name in names if name not in self.sets]
        if held_out is None:
            held_out = [*self.held_out, *self._chosen(new)]
        for name in names:
            split = "held-out" if name in held_out else "train"
            if not self.sets.setdefault(name, f"{split}/{len(self.sets):06}").startswith(split):
                raise ReplateError(
                    f"the set {name} is already in {self.sets[name]}, and cannot change sides; "
                    "correct held_out in the channel map, or import into another folder"
                )

    def _chosen(self, new: list[str]) -> list[str]:
        chosen = [name for number, name in enumerate(new, len(self.sets)) if number % HELD_OUT_EVERY == 1]
        if chosen or self.held_out or not new:
            return chosen
        if not self.sets:
            raise ReplateError(
                f"{new[0]} is the only set, so none is left to score on; "
                "add another to the channel map, or write held_out = [] to train on everything"
            )
        return new[-1:]

    def add_shot(self, shot: Shot) -> None:
        folder = self.sets[shot.set_name]
        place = self.shots.setdefault(shot.name, f"{folder}/{len(self.shots):04}")
        if not place.startswith(folder):
            before = next(name for name, other in self.sets.items() if place.startswith(other))
            raise ReplateError(f"{shot.name} was imported in the set {before}; list it there, not in {shot.set_name}")
