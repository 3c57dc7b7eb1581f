"""An add-on as its host needs it: its own files, and a copy of hostlink that knows where the bridge is."""

import shutil
import sys
from pathlib import Path

import replate
from replate import hostlink

_NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*")


def addon_source(name: str) -> Path:
    """`blender_addon` or `nuke_plugin`: inside the package in a wheel, and at the top of a checkout."""
    package = Path(replate.__file__).parent
    shipped = package / "install" / name
    return shipped if shipped.is_dir() else package.parents[1] / name


def copy_addon(name: str, target: Path) -> None:
    shutil.copytree(addon_source(name), target, ignore=_NOT_SOURCE, dirs_exist_ok=True)


def copy_hostlink(package: Path) -> None:
    """Puts hostlink inside an add-on's Python package, to be imported as `.hostlink`."""
    target = package / "hostlink"
    shutil.copytree(Path(hostlink.__file__).parent, target, ignore=_NOT_SOURCE, dirs_exist_ok=True)
    # Never resolved: a virtual environment's python is a link to an interpreter that lacks replate.
    (target / "location.py").write_text(f"PYTHON = {sys.executable!a}\n")
