"""Run the examples of docs/td-guide.md as they are printed."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from replate.client import ensure_server, stop_server
from service.servers import command, pixels

GUIDE = (Path(__file__).parents[2] / "docs" / "td-guide.md").read_text(encoding="utf-8")


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def show(shot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("sh010", "sh020"):
        shutil.copytree(shot, Path("shots", name))
    Path("shots", "sh015").mkdir()


def test_the_python_examples(shot_pixels, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path / "home"))
    one_job, folder_of_shots = examples("python")
    ensure_server()
    try:
        for code in (one_job, folder_of_shots, folder_of_shots):
            exec(code, {})
    finally:
        stop_server()
    printed = capsys.readouterr().out
    assert (printed.count("sh015 was refused"), printed.count("sh020 is in"), "failed" in printed) == (2, 2, False)
    assert pixels("first") == pixels("repainted/sh010") == pixels("repainted/sh020") == shot_pixels


def test_the_shot_list(server, shot_pixels):
    Path("shots.csv").write_text(*examples("csv"))
    for line in "".join(examples("sh")).splitlines():
        assert command(*shlex.split(line, comments=True)[1:], "--server", server.address).exit_code == 0
    assert pixels("night/sh010") == shot_pixels
    assert len(list(Path("night/sh020/edit").iterdir())) == 2


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl(server, shot_pixels):
    environment = os.environ | {"SERVER": server.address}
    printed = subprocess.check_output(["bash", "-ec", *examples("bash")], env=environment, text=True)
    assert '"SERVING"' in printed
    assert "STATE_SUCCEEDED" in printed
    assert pixels("by-grpcurl") == shot_pixels
