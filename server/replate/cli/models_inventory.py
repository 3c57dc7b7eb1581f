"""What `replate models list` shows."""

from dataclasses import dataclass
from pathlib import Path

from replate.engines.lite.weights import backbone_folder, has_backbone
from replate.engines.vrgbx import release
from replate.engines.vrgbx.chosen import chosen_weights
from replate.engines.vrgbx.folder import WeightsFolder, read_config
from replate.engines.vrgbx.pull import pulled_folder
from replate.errors import ReplateError


@dataclass(frozen=True)
class Entry:
    name: str  # what `use` and `verify` take
    engine: str
    licence: str | None
    chosen: bool
    folder: str | None = None
    bytes: int = 0
    problem: str | None = None  # None when the weights are ready


def inventory() -> list[Entry]:
    chosen, pulled = chosen_weights(), pulled_folder()
    entries = [_lite(chosen is None)]
    if pulled.exists():
        entries.append(_vrgbx("vrgbx", pulled, chosen == pulled))
    else:
        advice = "not pulled: run `replate models pull vrgbx`"
        entries.append(Entry("vrgbx", "vrgbx", release.CONFIG.licence, chosen == pulled, problem=advice))
    if chosen and chosen != pulled:
        entries.append(_vrgbx(str(chosen), chosen, True))
    return entries


def describe(entry: Entry) -> str:
    state = entry.problem or f"{entry.bytes / 1e6:,.0f} MB in {entry.folder}"
    return f"{entry.name:<6} {'chosen' if entry.chosen else '':<7} {entry.licence or '':<13} {state}"


def problem_with(folder: Path) -> str | None:
    try:
        WeightsFolder.open(folder)
    except ReplateError as error:
        return str(error)
    return None


def _lite(chosen: bool) -> Entry:
    folder = backbone_folder()
    if folder and has_backbone():
        return Entry("lite", "lite", "Apache-2.0", chosen, str(folder), _size(folder))
    return Entry("lite", "lite", "Apache-2.0", chosen, problem="no backbone yet: run `replate models pull lite`")


def _vrgbx(name: str, folder: Path, chosen: bool) -> Entry:
    if problem := problem_with(folder):
        return Entry(name, "vrgbx", None, chosen, str(folder), problem=problem)
    return Entry(name, "vrgbx", read_config(folder).licence, chosen, str(folder), _size(folder))


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir() if path.is_file())
