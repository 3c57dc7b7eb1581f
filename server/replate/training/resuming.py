"""A data set or a run goes on only with the settings that it was begun with."""

from collections.abc import Mapping
from pathlib import Path

from replate.errors import ReplateError


def refuse_changes(folder: Path, begun: Mapping[str, object], asked: Mapping[str, object]) -> None:
    if changed := [f"{name} {value}" for name, value in begun.items() if value != asked.get(name)]:
        raise ReplateError(f"{folder} was begun with {', '.join(changed)}; repeat that, or choose another folder")
