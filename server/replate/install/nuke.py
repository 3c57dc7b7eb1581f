"""Install the Nuke plug-in as one folder, and tell Nuke where it is."""

import codecs
import tempfile
from pathlib import Path

from replate.errors import ReplateError
from replate.install.packaging import copy_addon, copy_hostlink

FOLDER = "replate_plugin"
PACKAGE = "replate_nuke"
RECORD = ".installed"  # lists what an earlier install put in the folder
LOADER = f'__import__("nuke").pluginAddPath("./{FOLDER}")'.encode()


def install_for_user(dot_nuke: Path) -> Path:
    """Writes the plug-in inside `dot_nuke`, and appends one line to its init.py."""
    init = dot_nuke / "init.py"
    addition = _addition(init)
    write_plugin(dot_nuke / FOLDER)
    if addition:
        with init.open("ab") as file:  # in place: it may be a link, and its other bytes are the user's
            file.write(addition)
    return dot_nuke / FOLDER


def write_plugin(folder: Path) -> None:
    """Replaces an earlier install's files, and no others."""
    record = folder / RECORD
    ours = set(record.read_text().split()) if record.exists() else set()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        fresh, old = Path(temporary, "fresh"), Path(temporary)
        copy_addon("nuke_plugin", fresh)
        copy_hostlink(fresh / PACKAGE)
        names = sorted(path.name for path in fresh.iterdir())
        for name in names:
            if (folder / name).exists() and name not in ours:
                raise ReplateError(f"{folder / name} is not replate's: give the plug-in a folder of its own")
        record.write_text("\n".join(names))
        for name in names:
            if (folder / name).exists():
                (folder / name).rename(old / name)
            (fresh / name).rename(folder / name)


def _addition(init: Path) -> bytes:
    text = init.read_bytes() if init.exists() else b""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ReplateError(f"{init} is UTF-16, which Nuke cannot run: save it as UTF-8, and install again")
    if any(line.strip().startswith(LOADER) for line in text.removeprefix(codecs.BOM_UTF8).splitlines()):
        return b""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    gap = newline if text.endswith(b"\n") else newline * 2
    return (gap if text else b"") + LOADER + newline
