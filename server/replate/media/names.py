"""From what the user typed to numbered files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from fileseq import FrameSet

from replate.errors import ReplateError
from replate.media.files import one_line

IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "exr sxr png jpg jpeg tif tiff dpx cin tga bmp hdr webp jp2 j2c jxl psd sgi ppm pgm pfm".split()  # noqa: SIM905
)
MOVIE_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "mov mp4 m4v mkv webm avi mxf mts m2ts ts mpg mpeg ogv wmv flv y4m 3gp gif".split()  # noqa: SIM905
)
PLACEHOLDER = re.compile(r"#+|@+|%(\d*)d|\$F(\d*)|\$\{F(\d*)\}")
# A hyphen is a minus sign only where it cannot be the separator: plate.-001, but not plate-001.
NUMBER = re.compile(r"(?:(?<![^._-])-)?[0-9]+")
VERSION_OR_SIZE = re.compile(r"(?:(?<![a-z])v(?:er|ersion)?|[0-9]x)$", re.IGNORECASE)
LISTED = 6


@dataclass(frozen=True)
class Sequence:
    pattern: Path
    files: dict[int, Path]
    is_still: bool = False

    def __str__(self) -> str:
        return self.pattern.name + ("" if self.is_still else f" ({min(self.files)}-{max(self.files)})")

    def gaps(self, frames: range) -> str:
        """The missing frames as text, such as 1004,1010-1012."""
        if frames.step != 1:
            return str(FrameSet([frame for frame in frames if frame not in self.files]))
        present = [frames.start - 1, *sorted(frame for frame in self.files if frame in frames), frames.stop]
        runs = [(before + 1, after - 1) for before, after in pairwise(present) if after - before > 1]
        return _listed((str(first) if first == last else f"{first}-{last}" for first, last in runs), ",")


def is_movie(path: Path) -> bool:
    return path.suffix.lower() in MOVIE_SUFFIXES


def find(source: str) -> Sequence:
    """The files that a path, folder or pattern names. A movie is found as a still."""
    try:
        path = Path(source).expanduser().absolute()
        if source and path.is_dir():
            return _only_sequence(path)
        if path.is_file():
            return _still(path)
        if placeholders := list(PLACEHOLDER.finditer(path.name)):
            return _matching(path, placeholders[-1])
    except (OSError, ValueError, RuntimeError) as error:
        raise ReplateError(f"{source} cannot be opened ({one_line(error)}); check its path and permissions") from error
    raise ReplateError(f"{source or repr(source)} does not exist; check the path{_hint(path.parent)}")


def _listed(items: Iterable[object], separator: str = ", ") -> str:
    texts = [str(item) for item in items]
    return separator.join(texts[:LISTED]) + (f" and {len(texts) - LISTED} more" if len(texts) > LISTED else "")


def _hint(folder: Path) -> str:
    try:
        found = _sequences(folder)
    except OSError:
        return ""
    return f" (the folder holds {_listed(found)})" if found else ""


def _numbers(path: Path) -> Iterator[re.Match[str]]:
    """The numbers in a name that could count frames, last first."""
    for number in reversed(list(NUMBER.finditer(path.stem))):
        if not VERSION_OR_SIZE.search(path.stem[: number.start()]):
            yield number


def _still(path: Path) -> Sequence:
    """plate.1001.exr and frame012.png keep their numbers; Rec709.exr and shot_v003.png are frame 1."""
    for number in _numbers(path):
        before, after, digits = path.stem[: number.start()], path.stem[number.end() :], number[0]
        set_apart = before[-1:] in "._- " or len(digits) >= 4 or (len(digits) == 3 and digits[0] == "0")
        if set_apart and len(digits) <= 7 and (not after or (before.endswith(".") and after.startswith("."))):
            return Sequence(path, {int(digits): path}, is_still=True)
    return Sequence(path, {1: path}, is_still=True)


def _comparable(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _matching(pattern: Path, placeholder: re.Match[str]) -> Sequence:
    width = len(placeholder[0]) if placeholder.lastindex is None else int(placeholder[placeholder.lastindex] or 1)
    before, after = _comparable(pattern.name[: placeholder.start()]), _comparable(pattern.name[placeholder.end() :])
    middle, dot, extension = after.rpartition(".")
    name = re.compile(f"{re.escape(before)}(-?[0-9]+){re.escape(middle + dot)}(?i:{re.escape(extension)})")
    # Of two files that differ only in the extension's case, the one spelt as in the pattern comes last, and wins.
    paths = sorted(pattern.parent.iterdir(), key=lambda path: path.suffix == pattern.suffix)
    numbered = {match[1]: path for path in paths if (match := name.fullmatch(_comparable(path.name)))}
    if not numbered:
        raise ReplateError(f"no file matches {pattern}; check the name{_hint(pattern.parent)}")
    paddings = _by_padding(numbered)
    asked = {path for digits, path in numbered.items() if _fits(digits, width)}
    fitting = [files for files in paddings.values() if asked <= set(files.values())]
    if len(fitting) > 1 and not asked:
        raise ReplateError(f"{pattern} matches files of several paddings; use one # a digit{_hint(pattern.parent)}")
    return Sequence(pattern, paddings.get(width) or fitting[0])


def _fits(digits: str, width: int) -> bool:
    """Some programs count the minus sign in the padding, and some do not."""
    number = int(digits)
    return digits == f"{number:0{width}}" or (number < 0 and digits == f"-{-number:0{width}}")


def _by_padding(numbered: dict[str, Path]) -> dict[int, dict[int, Path]]:
    """Splits files that differ only in their digits into as few paddings as explain them all."""
    widths = sorted({len(digits) for digits in numbered} | {1})
    groups = {width: {digits for digits in numbered if _fits(digits, width)} for width in widths}
    kept: dict[int, set[str]] = {}
    for width in sorted(widths, key=lambda width: (-len(groups[width]), -width)):
        if groups[width] and not any(groups[width] <= other for other in kept.values()):
            kept[width] = groups[width]
    return {width: {int(digits): numbered[digits] for digits in sorted(group)} for width, group in kept.items()}


def _sequences(folder: Path) -> list[Sequence]:
    """Every sequence in a folder, and then each image or movie that belongs to none."""
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    candidates: dict[tuple[int, str, str], dict[str, Path]] = defaultdict(dict)
    for path in images:
        for rank, number in enumerate(_numbers(path)):
            after = path.stem[number.end() :] + path.suffix.lower()
            candidates[rank, _comparable(path.stem[: number.start()]), _comparable(after)][number[0]] = path
    found: list[Sequence] = []
    taken: set[Path] = set()
    for (_, before, after), numbered in sorted(candidates.items()):
        free = {digits: path for digits, path in numbered.items() if path not in taken}
        for width, files in _by_padding(free).items():
            if len(files) > 1:
                found.append(Sequence(folder / f"{before}{'#' * width}{after}", files))
                taken.update(files.values())
    return found + [_still(path) for path in (*images, *filter(is_movie, paths)) if path not in taken]


def _only_sequence(folder: Path) -> Sequence:
    found = _sequences(folder)
    found = [sequence for sequence in found if not sequence.is_still] or found
    if not found:
        raise ReplateError(f"{folder} holds no images or movies; name the folder that holds the frames")
    if len(found) > 1:
        raise ReplateError(f"{folder} holds more than one sequence: {_listed(found)}; name one of them")
    only = found[0]
    has_number = only.is_still and any(number.end() == len(only.pattern.stem) for number in _numbers(only.pattern))
    return Sequence(only.pattern, only.files) if has_number else only
