import codecs
import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from replate.cli import app
from replate.errors import ReplateError
from replate.install.nuke import install_for_user, write_plugin
from replate.install.packaging import addon_source

RECORDER = """
import sys, types
nuke = sys.modules["nuke"] = types.SimpleNamespace(pluginAddPath=print)
exec(compile(open(sys.argv[1], "rb").read(), "init.py", "exec"), {})
"""
IN_PYTHON_39 = """
import pkgutil, sys
import nuke, replate_nuke, replate_selftest.run, replate_nuke.timeline
assert sys.version_info[:2] == (3, 9)
node = replate_nuke.create(nuke.nodes.Read())
nuke.fake_press(node, "add_key")
assert node["key_list"].value() == "1"
link = replate_nuke.session.link
assert "has no job" in link.wait(link.attach(sys.argv[1]), 100).error
if pkgutil.find_loader("PySide2"):
    from PySide2.QtWidgets import QApplication
    application, nuke.env["studio"] = QApplication([]), True
    import menu
    nuke.fake_press(node, "show_jobs")
    assert len(nuke.fake_panes["replate.jobs"].rows) == 1
else:
    for module in pkgutil.iter_modules(replate_nuke.__path__):
        if not module.ispkg:
            compile(open(f"{replate_nuke.__path__[0]}/{module.name}.py").read(), module.name, "exec")
assert not {"grpc", "google", "numpy", "OpenImageIO", "OpenEXR", "replate"} & set(sys.modules)
"""


@pytest.mark.parametrize(
    "before",
    [
        None,
        b"",
        b"x = 1",
        b"if True:\n    x = 1  # last line",
        b"x = 1\r\ny = 2\r\n",
        codecs.BOM_UTF8 + "# café\n".encode(),
        "# coding: latin-1\nx = 'é'\n".encode("latin-1"),
        b'# __import__("nuke").pluginAddPath("./replate_plugin")\n',
    ],
)
def test_init_py_keeps_its_bytes_and_loads_the_plugin_once(tmp_path, before):
    init = tmp_path / "init.py"
    (tmp_path / "menu.py").write_text("mine")
    if before is not None:
        init.write_bytes(before)
    for _ in range(2):
        folder = install_for_user(tmp_path)
    added = subprocess.check_output([sys.executable, "-IS", "-c", RECORDER, init], text=True).split()
    assert [tmp_path / path for path in added] == [folder]
    assert init.read_bytes().startswith(before or b"")
    assert (tmp_path / "menu.py").read_text() == "mine"


def test_a_linked_init_py_stays_a_link(tmp_path):
    (tmp_path / "shared.py").write_text("x = 1\n")
    (tmp_path / "init.py").symlink_to("shared.py")
    install_for_user(tmp_path)
    assert (tmp_path / "init.py").is_symlink()


def test_utf16_is_refused_untouched(tmp_path):
    (tmp_path / "init.py").write_text("x = 1\n", encoding="utf-16")
    with pytest.raises(ReplateError, match="UTF-16"):
        install_for_user(tmp_path)
    assert (tmp_path / "init.py").read_text(encoding="utf-16") == "x = 1\n"


def test_someone_elses_selftest_is_never_replaced(tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    (folder / "selftest.py").write_text("mine")
    with pytest.raises(ReplateError, match="is not replate's"):
        write_plugin(folder)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_reinstalling_drops_old_modules_and_keeps_all_that_a_studio_added(tmp_path):
    (tmp_path / "menu.py").write_text("before = 1")
    write_plugin(tmp_path)
    menu = (tmp_path / "menu.py").read_text() + "after = 2\n"
    theirs = {"menu.py": menu, "init.py": "x = 1", "Python/StartupUI/studio.py": "y = 1"}
    for name, text in {**theirs, "replate_nuke/old.py": ""}.items():
        (tmp_path / name).write_text(text)
    write_plugin(tmp_path)
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    assert (menu.startswith("before = 1\n"), menu.count("install()")) == (True, 1)
    assert not (tmp_path / "replate_nuke/old.py").exists()


def test_every_file_of_the_plugin_is_installed(plugin):
    source = addon_source("nuke_plugin")
    assert not [path for path in source.rglob("*.py") if not (plugin / path.relative_to(source)).is_file()]


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "NUKE_PATH" in CliRunner().invoke(app, ["install", "nuke", "--to", str(tmp_path / "site")]).output
    assert not (tmp_path / ".nuke").exists()
    assert CliRunner().invoke(app, ["install", "nuke"]).exit_code == 0
    assert sys.executable in (tmp_path / ".nuke/replate_plugin/replate_nuke/hostlink/location.py").read_text()


def test_it_runs_in_python_39_with_nothing_heavy(environment, tmp_path):
    python = os.environ.get("REPLATE_PYTHON39") or shutil.which("python3.9")
    if not python:
        pytest.skip("set REPLATE_PYTHON39, or put python3.9 on PATH")
    subprocess.run([python, "-c", IN_PYTHON_39, tmp_path], env=environment, check=True, timeout=120)
