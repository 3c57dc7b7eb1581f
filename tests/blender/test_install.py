import subprocess
import sys
import tomllib
import zipfile

import pytest
from typer.testing import CliRunner

import replate
from replate.cli import app
from replate.errors import ReplateError


def install(*arguments):
    return CliRunner().invoke(app, ["install", "blender", *map(str, arguments)], catch_exceptions=False).output


def test_blenders_own_validator_accepts_the_zip(bpy_python, archive):
    find = (
        "import importlib.util as u, pathlib as p; print(*p.Path(u.find_spec('bpy').origin).parent.glob('*/scripts'))"
    )
    scripts = subprocess.check_output([bpy_python, "-c", find], text=True).strip()
    validator = f"{scripts}/addons_core/bl_pkg/cli/blender_ext.py"
    assert "Success" in subprocess.check_output([bpy_python, validator, "validate", archive], text=True)


def test_the_zip_knows_the_bridge_and_the_version(tmp_path):
    assert "Drag that file" in install("-o", tmp_path / "new folder")
    with zipfile.ZipFile(*(tmp_path / "new folder").iterdir()) as built:
        assert tomllib.loads(built.read("blender_manifest.toml").decode())["version"] == replate.__version__
        assert repr(sys.executable) in built.read("hostlink/location.py").decode()
        assert not [name for name in built.namelist() if "__pycache__" in name or name.endswith(".whl")]


@pytest.mark.parametrize(
    ("says", "cure"),
    [("Blender 3.4.1", "needs 4.5 or later"), ("GIMP 3.0", "is not Blender"), ("Blender 5.0.1", "drag .* into its")],
)
def test_a_program_that_cannot_take_the_add_on_is_named(tmp_path, says, cure):
    program = tmp_path / "blender"
    program.write_text(f"#!/bin/sh\necho {says}\n")
    program.chmod(0o755)
    with pytest.raises(ReplateError, match=cure):
        install("--blender", program)
