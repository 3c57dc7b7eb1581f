import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from replate import ReplateError, pipeline
from replate.cli.batch_run import Batch
from replate.cli.shot_list import Shot, read_shots
from replate.client import RemoteJob
from service.servers import closed_address, command, edit_spec, leftovers, pixels, spoil, write_shot

CLEAN = "shot,plate,key,output,frames\nsh010,my plates/é.mov,1=key.png,out/sh010,1-3\n"


def outcomes(*arguments):
    result = command("batch", *arguments, "--json")
    return result.exit_code, {outcome["shot"]: outcome for outcome in json.loads(result.stdout)}


def states(*arguments):
    return [outcome["state"] for outcome in outcomes(*arguments)[1].values()]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Night batch,,,,\n\n" + CLEAN + ",,,,\n\n# sh020,on hold\n",
        '"Output","Key 1","Key 2",Notes,--frames,PLATE,#due\nout/sh010,1=key.png,,"red, wet",1-3,my plates/é.mov,May\n',
    ],
)
def test_a_list_reads_the_same_however_it_is_saved(text, tmp_path):
    (tmp_path / "shots.csv").write_bytes(text.encode())
    [shot] = read_shots(tmp_path / "shots.csv")
    keys = [{"frame": 1, "picture": tmp_path / "key.png"}]
    expected = edit_spec(tmp_path, tmp_path / "out/sh010", plate=tmp_path / "my plates/é.mov", keys=keys, frames=(1, 3))
    assert (shot.name, shot.spec) == ("sh010", expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.replace("frames", "mate").encode(), "unknown column 'mate': name it matte"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"", "no header"),
        (b"plate,output\n", "no shots"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(data, message, tmp_path):
    (tmp_path / "shots.csv").write_bytes(data)
    with pytest.raises(ReplateError, match=message):
        read_shots(tmp_path / "shots.csv")


def test_a_wrong_row_spoils_only_its_own_shot(tmp_path):
    rows = ["a,p,,a,", "b,p,1=k,b,3-Jan", "c,p,1=k,c,1-3,extra", "d,p,1=k,out/sh010/,", "e,p,1=k,,"]
    (tmp_path / "shots.csv").write_text(CLEAN + "\n".join(rows), encoding="utf-8")
    good, *bad = read_shots(tmp_path / "shots.csv")
    assert good.spec
    causes = ["line 3: edit needs a key", "'3-Jan' is not a range", "under no column", "same output", "no output"]
    for shot, cause in zip(bad, causes, strict=True):
        assert cause in shot.problem


def test_a_list_of_renders_may_have_keys_and_a_bare_pattern_is_no_comment(tmp_path):
    (tmp_path / "renders.csv").write_text("pass,key,output\nalbedo=a,1=k,out\n")
    assert [shot.spec.kind for shot in read_shots(tmp_path / "renders.csv")] == ["render"]
    (tmp_path / "plates.csv").write_text("plate,output\n####.exr,out\n#old.mov,old\n## later\n")
    assert [shot.spec.plate for shot in read_shots(tmp_path / "plates.csv")] == [str(tmp_path / "####.exr")]


def test_a_batch_fetches_the_transfers_that_ended_while_it_was_away(server, client, tmp_path):
    for name in "ab":
        write_shot(tmp_path / name, frames=1)
    shots = tmp_path / "shots.csv"
    shots.write_text("plate,key,output\n" + "".join(f"{name}/plate,1001={name}/key.png,out/{name}\n" for name in "ab"))
    jobs = [client.submit(shot.spec, transfer=True) for shot in read_shots(shots)]
    made = [list(job.statuses())[-1].result.id for job in jobs]
    shutil.copy(tmp_path / "b" / "plate" / "plate.1001.png", tmp_path / "b" / "key.png")

    assert states(shots, "--server", server.address, "--transfer") == ["done", "done"]
    assert [pipeline.read_result(tmp_path / "out" / name).id in made for name in "ab"] == [True, False]


def test_a_batch_waits_only_once_for_a_server_that_has_gone(server, shot, tmp_path, monkeypatch):
    watched = []

    def lose_server(job):
        watched.append(job.id)
        monkeypatch.setattr(job._connection, "_given_address", closed_address())
        monkeypatch.setattr(job._connection, "_channel", None)
        return (status.progress for status in job.statuses())

    monkeypatch.setattr(RemoteJob, "watch", lose_server)
    shots = [Shot(name, edit_spec(shot, tmp_path / name, frames=(1001, 1001))) for name in "abc"]
    with server.client(reconnect_seconds=0) as client:
        assert {outcome.state for outcome in Batch(client, False, print).run(shots)} == {"failed"}
    assert len(watched) == 1
    with server.client() as client:
        for status in client.jobs("queued", "running"):
            client.attach(status.id).wait()


def test_a_batch_skips_finished_shots_and_goes_on_past_failures(server, shot, shot_pixels, tmp_path):
    for name in "abc":
        shutil.copytree(shot, tmp_path / name)
    frame = spoil(tmp_path / "a" / "plate" / "plate.1002.png")
    shots = tmp_path / "shots.csv"
    shots.write_text(
        "plate,key,output\n" + "".join(f"{name}/plate,1001={name}/key.png,out/{name}\n" for name in "axbc")
    )
    served = (shots, "--server", server.address)

    status, checked = outcomes(*served, "--dry-run")
    assert (status, checked["x"]["state"], checked["b"]["estimate"]["licence"]) == (1, "failed", "Apache-2.0")
    assert not (tmp_path / "out").exists()

    result = command("batch", shots)
    assert (result.exit_code, result.stdout.splitlines()[-2:]) == (1, ["Shots: 2 done, 2 failed.", "Failed: a, x."])
    assert "plate.1002.png" in result.stdout
    assert pixels(tmp_path / "out" / "c") == shot_pixels

    shutil.copy(shot / "plate" / frame.name, frame)
    shutil.copy(frame, tmp_path / "b" / "plate" / "plate.1003.png")
    assert states(*served) == ["done", "failed", "failed", "skipped"]
    shutil.copy(frame, tmp_path / "a" / "plate" / "plate.1004.png")
    assert states(*served, "--overwrite") == ["done", "failed", "done", "skipped"]
    (tmp_path / "out" / "c" / "edit" / "edit.1002.exr").unlink()
    assert states(*served, "--overwrite") == ["skipped", "failed", "skipped", "done"]


def openjd(*arguments):
    program = shutil.which("openjd", path=Path(sys.executable).parent)
    if not program:
        pytest.skip("openjd-cli is not installed")
    finished = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_openjd_runs_a_template_to_the_pixels_of_a_local_run(shot, shot_pixels, tmp_path):
    output, template = tmp_path / "it's {{out}} $HOME", tmp_path / "farm {{x}}" / "job.json"
    job = ["edit", shot / "plate", "--key", f"1001={shot / 'key.png'}", "-o", output]
    assert command("farm", "--template", template, *job).exit_code == 0
    assert not output.exists()
    openjd("run", template)
    assert pixels(output) == shot_pixels
    assert not leftovers(tmp_path)
    assert "already exists" in str(command("farm", "--template", template, *job).exception)


def test_a_template_for_a_list_has_the_steps_of_every_plan(shot, long_shot, tmp_path):
    shots, template = tmp_path / "shots.csv", tmp_path / "night.json"
    rows = [
        f"{{{{same}}}},{folder / 'plate'},1001={folder / 'key.png'},{folder.name}\n" for folder in (shot, long_shot)
    ]
    shots.write_text("shot,plate,key,output\n" + "".join(rows))
    assert command("farm", shots, "--template", template).exit_code == 0
    openjd("check", template)
    steps = json.loads(template.read_text())["steps"]
    assert [step["name"] for step in steps if "publish" in step["name"]] == ["1-_same_ publish", "2-_same_ publish"]

    ticket = next((tmp_path / "night.jobs").glob("*.json"))
    assert "openjd_progress: 100" in command("task", ticket, "inputs").stdout
    assert leftovers(tmp_path)
    assert command("task", ticket, "discard").exit_code == 0
    assert not leftovers(tmp_path)
    ticket.write_text(json.dumps(json.loads(ticket.read_text()) | {"format": 2, "version": "9"}))
    assert "openjd_fail: " in command("task", ticket, "inputs").stdout

    shots.write_text(shots.read_text() + "gone,missing.mov,1=key.png,gone\n")
    assert "missing.mov" in str(command("farm", shots, "--template", tmp_path / "other.json").exception)
    assert not (tmp_path / "other.json").exists()
