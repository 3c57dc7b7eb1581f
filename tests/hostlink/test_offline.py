"""What needs no server."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from replate import spec
from replate.hostlink import PASSES, Job, Link, LinkError, file_name, new_version, read_result, results, versions
from replate.hostlink.process import clean_environment
from replate.install.packaging import copy_hostlink


def test_a_copy_needs_nothing_but_the_standard_library(tmp_path):
    copy_hostlink(tmp_path / "addon")
    code = "from addon.hostlink import location; print(location.PYTHON)"
    assert (
        subprocess.check_output([sys.executable, "-SE", "-c", code], cwd=tmp_path, text=True).strip() == sys.executable
    )


def test_its_own_constants_are_the_servers():
    assert (results.RESULT_FORMAT, PASSES) == (spec.RESULT_FORMAT, spec.PASSES)


def test_only_the_hosts_variables_are_dropped():
    kept = {"PATH": "a", "OCIO": "b", "REPLATE_HOME": "c", "CUDA_VISIBLE_DEVICES": "0"}
    dropped = ["PYTHONHOME", "PythonPath", "LD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH", "QT_PLUGIN_PATH"]
    assert clean_environment(kept | dict.fromkeys(dropped, "host")) == kept


def test_versions_are_never_shared_and_sort_by_number(tmp_path):
    (tmp_path / "v990").mkdir()
    with ThreadPoolExecutor(4) as pool:
        made = sorted(pool.map(new_version, [tmp_path] * 20), key=lambda folder: int(folder.name[1:]))
    assert [folder.name for folder in made] == [f"v{number}" for number in range(991, 1011)]
    for folder in made[8:10]:
        (folder / "result.json").touch()
    assert versions(tmp_path) == made[8:10]
    with pytest.raises(LinkError, match="choose another folder"):
        new_version(made[8] / "result.json")


@pytest.mark.parametrize(("name", "safe"), [("../a [b]#%d", "a_b_d"), ("Café.001", "Café_001"), ("..", "shot")])
def test_names_become_safe_folders(name, safe):
    assert file_name(name) == safe


@pytest.mark.parametrize(("record", "cure"), [({"format": 2}, "newer replate"), ([], "damaged"), (None, "restore")])
def test_an_unreadable_result_names_the_cure(tmp_path, record, cure):
    if record is not None:
        (tmp_path / "result.json").write_text(json.dumps(record))
    with pytest.raises(LinkError, match=cure):
        read_result(tmp_path)


@pytest.mark.parametrize(("seconds", "text"), [(0.2, "1 s"), (89, "89 s"), (600, "10 min"), (7199, "2 h 0 min")])
def test_time_left(tmp_path, seconds, text):
    assert Job(tmp_path, stage="track", seconds_left=seconds).describe() == f"Tracking, {text} left"


def test_a_python_that_has_gone_or_lacks_replate(tmp_path):
    job = Link(python=str(tmp_path / "python")).decompose(tmp_path, "plate.mov")
    assert job.state == "failed" and "run `replate install` again" in job.error
    (tmp_path / "python").write_text(f'#!/bin/sh\necho Welcome\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "python").chmod(0o755)
    link = Link(python=str(tmp_path / "python"))
    assert "No module named 'replate'" in link.wait(link.decompose(tmp_path, "plate.mov"), 60).error
