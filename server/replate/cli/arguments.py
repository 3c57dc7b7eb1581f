"""The text forms of keys, ranges, sizes and lists."""

import re
from collections.abc import Iterable
from typing import Any

from replate.errors import UsageError
from replate.passes import PASSES


def frame_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(-?\d{1,9})\s*(?:-\s*(-?\d{1,9}))?\s*", text)):
        raise UsageError(f"--frames {text!r} is not a range: write it as 1001-1100, or 1001 for one frame")
    return int(match[1]), int(match[2] or match[1])


def size(text: str | None, option: str = "--work-size") -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text.strip())):
        raise UsageError(f"{option} {text!r} is not a size: write it as 832x480")
    return int(match[1]), int(match[2])


def names(text: str | None, all_means: Iterable[str] = PASSES) -> tuple[str, ...]:
    listed = tuple(name.strip().lower() for name in (text or "").split(",") if name.strip())
    return tuple(all_means) if listed == ("all",) else listed


def keys(texts: Iterable[str]) -> list[dict[str, Any]]:
    """`1001=key.png` and `1001:albedo=paint.exr`; those of one frame make one key."""
    files: dict[int, dict[str | None, str]] = {}
    for text in texts:
        if not (match := re.fullmatch(r"\s*(-?\d{1,9})(?::(\w+))?=(.+)", text, re.DOTALL)):
            raise UsageError(f"--key {text!r} is not a key: write it as 1001=key.png or 1001:albedo=paint.exr")
        frame, name = int(match[1]), match[2] and _pass_name("--key", match[2])
        if name in files.setdefault(frame, {}):
            raise UsageError(f"frame {frame} has two {name or 'picture'} keys: keep one")
        files[frame][name] = match[3]
    return [
        {"frame": frame, "picture": given.pop(None, None), "passes": given} for frame, given in sorted(files.items())
    ]


def pass_sources(texts: Iterable[str]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for text in texts:
        name, _, path = text.partition("=")
        if not path:
            raise UsageError(f"--pass {text!r} names no sequence: write it as albedo=albedo.####.exr")
        if _pass_name("--pass", name) in sources:
            raise UsageError(f"--pass {name} is given twice: keep one")
        sources[name.lower()] = path
    return sources


def _pass_name(option: str, name: str) -> str:
    if name.lower() not in PASSES:
        raise UsageError(f"{option} names the pass {name!r}: use one of {', '.join(PASSES)}")
    return name.lower()
