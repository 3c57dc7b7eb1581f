"""The self-test is for real Nuke. Here it only has to run, and to be able to fail."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from nuke_shots import add
from replate_selftest import assumptions, facts, run

import nuke


def test_it_passes_as_a_script(plugin, environment, model):
    done = subprocess.run(
        [nuke.EXE_PATH, "-t", plugin / "selftest.py"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok     a saved script renders without the plugin" in done.stdout


def test_it_names_each_difference_from_the_table(monkeypatch, capsys, tmp_path):
    other = {"Copy": {"from9": ("channel", ""), "bbox": ("menu", ("C",)), "mix": ("text", "")}}
    monkeypatch.setattr(assumptions, "facts", SimpleNamespace(**vars(facts) | {"CLASSES": other}))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert run.main([assumptions.knobs_match_the_table]) == 1
    assert "Copy has no knob from9; Copy.bbox has no choice 'C'; Copy.mix holds 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: nuke.nodes.Shuffle3(),
        lambda: add("Read", colour="linear"),
        lambda: add("Write", file_type="EXR"),
        lambda: add("Write", datatype="32 bit float"),
        lambda: add("Read", frame=1001),
        lambda: add("Read", file="C:\\shots\\a.exr"),
        lambda: add("Read", file="/shots/[v2]/a.exr"),
        lambda: add("Copy", to0="undeclared.red"),
        lambda: (nuke.root().addView("right"), nuke.execute(add("Write"), 1, 1)),
        lambda: ThreadPoolExecutor(1).submit(nuke.execute, add("Write"), 1, 1).result(),
    ],
)
def test_the_fake_is_strict(mistake):
    reasons = r"Unknown|no knob|choice|string|TCL|escapes|declared|one file|main thread"
    with pytest.raises((RuntimeError, NameError, ValueError, TypeError), match=reasons):
        mistake()
