"""Build the Blender extension, and hand it to Blender."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from replate import __version__
from replate.errors import ReplateError
from replate.files import written_whole
from replate.install.packaging import copy_addon, copy_hostlink

OLDEST = (4, 5)
ZIP_NAME = f"replate-{__version__}.zip"


def build_zip(target: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch, written_whole(target) as partial:
        folder = Path(scratch, "replate")
        copy_addon("blender_addon", folder)
        copy_hostlink(folder)
        manifest = folder / "blender_manifest.toml"
        manifest.write_text(re.sub(r"(?m)^version = .*", f'version = "{__version__}"', manifest.read_text()))
        shutil.move(shutil.make_archive(str(folder), "zip", folder), partial)
    return target


def find_blenders() -> list[Path]:
    """The one on PATH, and those in the usual places of macOS and Windows."""
    on_path = shutil.which("blender")
    found = [
        *([Path(on_path)] if on_path else []),
        *Path("/Applications").glob("Blender*.app/Contents/MacOS/Blender"),
        *Path(os.environ.get("PROGRAMFILES", "/"), "Blender Foundation").glob("Blender */blender.exe"),
    ]
    return list({path.resolve(): path for path in found}.values())


def install(blender: Path, archive: Path) -> str:
    """Installs and enables the extension. Returns that Blender's version."""
    if blender.suffix == ".app":
        blender = blender / "Contents/MacOS/Blender"
    version = re.search(r"Blender (\d+)\.(\d+)", _run(blender, "--version"))
    if not version:
        raise ReplateError(f"{blender} is not Blender: give --blender the path of Blender's program file")
    if (int(version[1]), int(version[2])) < OLDEST:
        raise ReplateError(f"{blender} is {version[0]}, and the add-on needs 4.5 or later: name another with --blender")
    said = _run(blender, "--command", "extension", "install-file", "--repo", "user_default", "--enable", str(archive))
    if not re.search(r'(?i)installed "replate"', said):
        reason = said.strip().splitlines()[-1:] or ["it said nothing"]
        raise ReplateError(f"{version[0]} did not install the add-on ({reason[0]}): drag {archive} into its window")
    return version[0]


def _run(blender: Path, *arguments: str) -> str:
    try:
        ran = subprocess.run([blender, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    except OSError as error:
        raise ReplateError(f"{blender} cannot be run ({error.strerror}): give --blender its program file") from None
    return ran.stdout.decode(errors="replace")
