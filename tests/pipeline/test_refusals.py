"""Bad input gets one line and leaves nothing behind."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.shots import Pan, edit, files_here, refusal, spec, write, write_sequence
from replate import pipeline
from replate.errors import ReplateError


@pytest.fixture
def plate():
    return Pan(width=48, height=32).write(5, first=1001)


KEY = {1001: "plate/plate.1001.exr"}


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def command_fails(*words, status=1, **environment):
    before = files_here()
    done = subprocess.run(
        [sys.executable, "-m", "replate", *words], capture_output=True, text=True, env=os.environ | environment
    )
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1), done.stderr
    assert files_here() == before
    return done.stderr


def test_a_missing_file(plate):
    assert "lost.png" in command_fails("edit", plate, "--key", "1001=lost.png", "-o", "new/out")
    assert "lost" in refusal("decompose", "lost.####.exr")


def test_a_gap_matters_only_where_frames_are_needed(plate):
    Path("plate/plate.1004.exr").unlink()
    assert "1004" in command_fails("edit", plate, "--key", f"1001={KEY[1001]}", "-o", "out")
    assert "1004" in refusal("edit", plate, KEY, frames=(1005, 1005))
    assert edit(plate, KEY, frames=(1001, 1003)).frames == (1001, 1003)


def test_a_key_outside_the_shot(plate):
    line = command_fails("edit", plate, "--key", f"1={KEY[1001]}", "-o", "out")
    assert "frame 1 " in line and "1001-1005" in line


def test_a_server_that_is_not_running(plate):
    address = f"127.0.0.1:{closed_port()}"
    line = command_fails("decompose", plate, "-o", "out", "--server", address)
    assert address in line and "replate serve" in line


def test_a_backbone_that_cannot_be_downloaded(plate):
    hub = {"HF_HOME": "home/hub", "HF_HUB_CACHE": "home/hub", "HF_ENDPOINT": f"http://127.0.0.1:{closed_port()}"}
    assert "dinov2-small" in command_fails("decompose", plate, "-o", "out", **hub, REPLATE_BACKBONE="")


def test_wrong_usage_has_status_2(plate):
    assert "1001=key.png" in command_fails("edit", plate, "--key", "key.png", "-o", "out", status=2)


def test_a_half_copied_frame_is_named_and_the_retry_reads_the_whole_one(plate):
    frame = Path("plate/plate.1004.exr")
    whole = frame.read_bytes()
    frame.write_bytes(whole[: len(whole) // 2])
    assert "plate.1004.exr" in refusal("edit", plate, KEY)
    frame.write_bytes(whole)
    assert edit(plate, KEY).frames == (1001, 1005)


def test_a_frame_replaced_while_the_job_runs(plate):
    def replace(progress):
        if progress.stage == "key":
            write("plate/plate.1003.exr", Pan(width=48, height=32, seed=3).frame(0))

    with pytest.raises(ReplateError, match=r"plate\.1003\.exr was changed"):
        pipeline.run(pipeline.settle(spec("edit", plate, KEY)), replace)
    assert not Path("out").exists()


def test_a_matte_that_is_numbered_otherwise(plate):
    matte = write_sequence("matte", [Pan(width=48, height=32).frame(0)] * 5)
    assert "has frames 1-5, but the matte is needed for frames 1001-1005" in refusal("edit", plate, KEY, matte=matte)


def test_an_output_that_is_a_file(plate):
    assert "is a file" in refusal("edit", plate, KEY, output="plate/plate.1002.exr/out")


def test_a_result_from_a_newer_release(plate):
    edit(plate, KEY, output="first")
    record = Path("first/result.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    assert "newer replate" in refusal("edit", plate, KEY, base="first", frames=(1002, 1002))


def test_a_file_that_cannot_be_moved_leaves_the_earlier_result_whole(plate, monkeypatch):
    edit(plate, KEY)
    rename = Path.rename

    def locked(path, target):
        if path.name == "matte.1003.exr" and "replaced" in target.parts:
            raise PermissionError(13, "The file is open in another program", str(path))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", locked)
    assert "matte.1003.exr" in refusal("edit", plate, KEY, overwrite=True)


@pytest.mark.parametrize("stopped_at", ["replaced/matte/matte.1003.exr", "out/edit/edit.1002.exr", "out/result.json"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_job_stopped_while_it_replaces_a_result_leaves_that_whole(plate, monkeypatch, stopped_at, killed):
    edit(plate, KEY)
    before, rename, stops = files_here(), Path.rename, [KeyboardInterrupt]

    def stopping(path, target):
        if target.match(stopped_at) and stops:
            raise stops.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", stopping)
    if killed:  # the merge gets no chance to tidy up
        monkeypatch.setattr("replate.pipeline.publish.roll_back", lambda job: None)
    with pytest.raises(KeyboardInterrupt):
        edit(plate, {1002: KEY[1001]}, overwrite=True, movie="mov")
    assert files_here() == before


@pytest.mark.parametrize("change", ["size", "length"])
def test_a_plate_that_is_rendered_again_while_the_job_waits(plate, change):
    job = pipeline.settle(spec("edit", plate, KEY))
    for frame in range(1001, 1006) if change == "size" else [1006]:
        write(f"plate/plate.{frame}.exr", Pan(width=64 if change == "size" else 48, height=32).frame(0))
    with pytest.raises(ReplateError, match="while the job waited"):
        pipeline.run(job)


def test_an_unknown_space_names_the_option_that_gave_it(plate):
    assert "give --colorspace" in refusal("edit", plate, KEY, colorspace="none such")
    assert "give --key-colorspace" in refusal("edit", plate, KEY, key_colorspace="none such")
