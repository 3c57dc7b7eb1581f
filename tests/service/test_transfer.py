import hashlib
import os
import shutil
import time

import cv2
import numpy as np
import pytest

from replate import ReplateError, pipeline
from replate.errors import UsageError
from replate.service.transfers import Transfers
from replate.v1 import replate_pb2 as pb
from replate.v1.chunks import write_chunks
from replate.v1.convert import to_message
from replate.v1.refusals import Corrupted
from service.servers import command, edit_spec, leftovers, paused, pixels, run_alone, spoil, write_shot


def info(name, data):
    return pb.FileInfo(name=name, size=len(data), sha256=hashlib.sha256(data).hexdigest())


def test_the_server_needs_none_of_the_clients_files(client, server, shot, shot_pixels, tmp_path):
    copy = shutil.copytree(shot, tmp_path / "shot [v1]")
    spec = edit_spec(copy, tmp_path / "out")
    with paused(client):
        job = client.submit(spec, transfer=True)
        shutil.rmtree(copy)
    list(job.watch())
    assert not (tmp_path / "out").exists()

    assert command("jobs", "watch", job.id, "--server", server.address).exit_code == 0
    assert pixels(tmp_path / "out") == shot_pixels
    result = job.wait()
    assert result == pipeline.read_result(tmp_path / "out")
    assert (result.job, str(copy / "key.png") in result.inputs) == (spec, True)
    assert "transfers" not in (tmp_path / "out" / "result.json").read_text()


def test_a_plate_is_sent_once_and_an_earlier_result_is_kept_unless_overwritten(client, server, shot, tmp_path):
    def uploaded():
        return {path: path.stat().st_ctime_ns for path in server.folder.glob("queue/transfers/uploads/*/files/*.png")}

    first = client.submit(edit_spec(shot, tmp_path / "out"), transfer=True, request_id=tmp_path).wait()
    assert client.submit(edit_spec(shot, tmp_path / "out"), transfer=True, request_id=tmp_path).wait() == first
    before, whole = uploaded(), pixels(first.folder)
    with pytest.raises(ReplateError, match="already holds a result"):
        client.submit(edit_spec(shot, tmp_path / "out"), transfer=True)

    redo = {"frames": (1002, 1002), "base": first.folder}
    result = client.submit(edit_spec(shot, tmp_path / "redone", **redo), transfer=True).wait()
    assert pixels(result.folder) == pixels(run_alone(edit_spec(shot, tmp_path / "alone", **redo)).folder)
    assert (uploaded(), pixels(first.folder)) == (before, whole)

    client.submit(edit_spec(shot, tmp_path / "out", frames=(1001, 1001), overwrite=True), transfer=True).wait()
    assert [path.name for path in (tmp_path / "out" / "edit").iterdir()] == ["edit.1001.exr"]


def test_a_1080p_frame_crosses_in_both_directions(client, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "plate.png"), noise)
    plate = tmp_path / "plate.png"
    result = client.edit(plate, {1: plate}, tmp_path / "out", compression="none", transfer=True).wait()
    assert result.path("edit", 1).stat().st_size > plate.stat().st_size > 4 * 2**20
    assert (tmp_path / "out" / result.keys[0]).read_bytes() == plate.read_bytes()


def test_errors_name_the_clients_own_files(client, tmp_path):
    shot = write_shot(tmp_path / "shot")
    frame = spoil(shot / "plate" / "plate.1002.png")
    job = client.submit(edit_spec(shot, tmp_path / "out"), transfer=True)
    with pytest.raises(ReplateError) as failed:
        job.wait()
    frame.unlink()
    with pytest.raises(ReplateError) as refused:
        client.submit(edit_spec(shot, tmp_path / "out"), transfer=True)
    assert str(frame) in str(failed.value)
    assert str(shot / "plate") in str(refused.value)
    assert not leftovers(tmp_path)


def test_an_upload_is_whole_or_absent(client, shot, tmp_path):
    call, data = client._connection.call, os.urandom(100)
    listing = pb.PrepareUploadRequest(files=[info("a.png", data)])
    upload = call("PrepareUpload", listing).upload_id

    def send(*chunks):
        call("UploadFile", iter([pb.UploadFileRequest(upload_id=upload, name="a.png", data=data) for data in chunks]))

    for wrong in ([data[:50]], [data, b"more"], [data[::-1]]):
        with pytest.raises(Corrupted, match=r"a\.png"):
            send(*wrong)
    assert call("PrepareUpload", listing).missing == ["a.png"]
    spec = to_message(edit_spec(shot, tmp_path / "out"), pb.JobSpec)
    transfer = pb.Transfer(inputs={spec.plate: pb.UploadedInput(upload_id=upload)})
    with pytest.raises(ReplateError, match="has not been uploaded"):
        call("SubmitJob", pb.SubmitJobRequest(spec=spec, transfer=transfer))
    with pytest.raises(ReplateError, match="its disk has 1 free"):
        call("SubmitJob", pb.SubmitJobRequest(spec=spec, transfer=pb.Transfer(free_bytes=1)))
    send(data[:50], data[50:])
    assert call("PrepareUpload", listing).missing == []


@pytest.mark.parametrize("name", ["../a", "a/../../b", "/a", "C:a", "..\\a", "\\\\host\\share\\a", "a\0"])
def test_a_name_cannot_leave_its_folder(name, tmp_path):
    with pytest.raises(UsageError):
        Transfers(tmp_path, 100).prepare([info(name, b"x")])
    with pytest.raises(UsageError):
        write_chunks(tmp_path / "download", info(name, b"x"), [b"x"])


def test_old_uploads_are_removed_unless_a_job_waits_for_them(tmp_path):
    transfers = Transfers(tmp_path, 100)
    old, needed, reused = (transfers.prepare([info(name, b"x")]).upload_id for name in "abc")
    for upload in (old, needed, reused):
        os.utime(tmp_path / "uploads" / upload, (0, 0))
    transfers.prepare([info("c", b"x")])
    transfers.sweep(time.time() - 1000, keep={needed})
    assert {path.name for path in (tmp_path / "uploads").iterdir()} == {needed, reused}
