"""Install the Nuke plug-in as one folder, and tell Nuke where it is."""

import codecs
import tempfile
from pathlib import Path

from replate.errors import ReplateError
from replate.install.packaging import addon_source, copy_addon, copy_hostlink

FOLDER = "replate_plugin"
SOURCE = "nuke_plugin"
OURS = ("replate_nuke", "replate_selftest", "selftest.py", "Python/StartupUI/replate_timeline.py")
LOADER = f'__import__("nuke").pluginAddPath("./{FOLDER}")'.encode()


def install_for_user(dot_nuke: Path) -> Path:
    """Writes the plug-in inside `dot_nuke`, and appends one line to its init.py."""
    addition = _addition(dot_nuke / "init.py", LOADER)
    write_plugin(dot_nuke / FOLDER)
    _append(dot_nuke / "init.py", addition)
    return dot_nuke / FOLDER


def write_plugin(folder: Path) -> None:
    """Replaces an earlier install's files, and no others. A menu.py is its user's, and only ever gains one line."""
    if (folder / "selftest.py").exists() and not (folder / "replate_selftest").exists():
        raise ReplateError(f"{folder / 'selftest.py'} is not replate's: give the plug-in a folder of its own")
    addition = _addition(folder / "menu.py", (addon_source(SOURCE) / "menu.py").read_bytes().strip())
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        fresh = Path(temporary, "fresh")
        copy_addon(SOURCE, fresh)
        copy_hostlink(fresh / "replate_nuke")
        for name in OURS:
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                target.rename(Path(temporary, target.name))
            (fresh / name).rename(target)
    _append(folder / "menu.py", addition)


def _addition(script: Path, line: bytes) -> bytes:
    """What the script needs at its end, to run the line once."""
    text = script.read_bytes() if script.exists() else b""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ReplateError(f"{script} is UTF-16, which Nuke cannot run: save it as UTF-8, and install again")
    if any(old.strip().startswith(line) for old in text.removeprefix(codecs.BOM_UTF8).splitlines()):
        return b""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    gap = newline if text.endswith(b"\n") else newline * 2
    return (gap if text else b"") + line + newline


def _append(script: Path, addition: bytes) -> None:
    if addition:
        with script.open("ab") as file:  # in place: it may be a link, and its other bytes are the user's
            file.write(addition)
