"""Small file helpers that the readers and writers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replate.errors import ReplateError
from replate.files import written_whole


def one_line(reason: object) -> str:
    """A library's error, which may run to several lines, cut to fit inside ours."""
    lines = str(getattr(reason, "strerror", None) or reason).strip().splitlines()
    return lines[0].rstrip(". ") if lines else "no reason given"


def as_utf8(text: str) -> str:
    """OpenImageIO hands out text in any encoding, but takes only UTF-8."""
    return text.encode(errors="replace").decode()


def utf8_name(path: Path) -> str:
    name = as_utf8(str(path))
    if name != str(path):
        raise ReplateError(f"{name} has a name that is not UTF-8; rename it")
    return name


def require_content(path: Path, where: str) -> None:
    try:
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise ReplateError(f"{where} cannot be opened ({one_line(error)}); check its path and permissions") from error
    if empty:
        raise ReplateError(f"{where} is empty; render or copy it again")


def damaged(where: str, reason: object) -> ReplateError:
    return ReplateError(f"{where} is damaged or half-copied ({one_line(reason)}); render or copy it again")


@contextmanager
def whole_or_absent(path: Path) -> Iterator[Path]:
    try:
        with written_whole(path.absolute()) as partial:
            yield partial
    except OSError as error:
        raise ReplateError(
            f"{path} cannot be written ({one_line(error)}); check the free space and the folder's permissions"
        ) from error
