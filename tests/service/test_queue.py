import asyncio
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from replate import Cancelled, JobSpec, Key, ReplateError, pipeline
from replate.client import Conflict, OverLimit
from service.servers import (
    GOLDEN,
    Server,
    command,
    edit_spec,
    leftovers,
    paused,
    paused_pids,
    pixels,
    reach,
    run_alone,
    worker_pids,
    write_shot,
)


def test_a_served_job_equals_a_local_one(client, shot, shot_pixels, tmp_path):
    estimate = client.estimate(edit_spec(shot, tmp_path / "out"))
    assert (estimate.engine, estimate.frames, list(tmp_path.iterdir())) == ("lite", (1001, 1003), [])

    job = client.edit(shot / "plate", {1001: shot / "key.png"}, tmp_path / "out")
    fractions = [progress.fraction for progress in job.watch()]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert job.wait() == pipeline.read_result(tmp_path / "out")
    assert pixels(tmp_path / "out") == shot_pixels
    assert client.attach(job.id).status().state == "succeeded"


def test_the_command_gives_the_same_pixels_with_a_server(server, shot, shot_pixels, tmp_path):
    key = f"1001={shot / 'key.png'}"
    assert command("edit", shot / "plate", "--key", key, "-o", tmp_path, "--server", server.address).exit_code == 0
    assert pixels(tmp_path) == shot_pixels


def test_jobs_can_be_awaited(client, shot, tmp_path):
    async def both():
        return await asyncio.gather(*(client.submit(edit_spec(shot, tmp_path / name)) for name in "ab"))

    assert [Path(result.folder).name for result in asyncio.run(both())] == ["a", "b"]


def test_a_wait_can_be_given_up_and_any_number_of_jobs_awaited(client, shot, tmp_path):
    many = client.capabilities().limits.watchers + 10

    async def main():
        with paused(client):
            job = client.submit(edit_spec(shot, tmp_path / "out"))
            with pytest.raises(TimeoutError, match=job.id):
                job.wait(timeout=0.05)
            waits = [asyncio.ensure_future(job) for _ in range(many)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(job, 0.1)
            assert threading.active_count() < many  # a thread that waits for the job would keep Python from exiting
        assert await asyncio.gather(*waits) == [job.wait(timeout=60)] * many

    asyncio.run(main())


def test_a_request_id_makes_resubmission_harmless(client, shot, tmp_path):
    spec = edit_spec(shot, tmp_path / "out")
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: client.submit(spec, request_id=str(tmp_path)), range(4)))
    assert len({job.id for job in jobs}) == 1
    jobs[0].wait()
    assert client.submit(spec, request_id=str(tmp_path)).id == jobs[0].id
    with pytest.raises(Conflict, match=jobs[0].id):
        client.submit(edit_spec(shot, tmp_path / "other"), request_id=str(tmp_path))
    shutil.rmtree(tmp_path / "out")
    with pytest.raises(Conflict, match="result is no longer in"):
        client.submit(spec, request_id=str(tmp_path))


def test_two_unfinished_jobs_cannot_share_an_output(client, shot, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with paused(client):
        first = client.submit(edit_spec(shot, tmp_path / "out"))
        with pytest.raises(Conflict, match=first.id):
            client.submit(edit_spec(shot, tmp_path / "link" / "out", overwrite=True))
    first.wait()


def test_a_preview_overtakes_between_tasks(client, server, shot, tmp_path):
    with paused(client):
        batch = client.submit(edit_spec(shot, tmp_path / "batch"), priority="batch")
        reach(batch, "inputs")
        normal = client.submit(edit_spec(shot, tmp_path / "normal"))
        preview = client.submit(edit_spec(shot, tmp_path / "preview", frames=(1002, 1002)), priority="preview")
        assert [job.id for job in client.jobs("queued")] == [preview.id, normal.id]
    batch.wait()
    order = [
        event["job"] for event in server.events("task started") if event["job"] in (batch.id, normal.id, preview.id)
    ]
    assert order[0] == batch.id
    assert order[1:] == sorted(order[1:], key=[preview.id, normal.id, batch.id].index)


def test_cancel_takes_effect_within_a_frame_and_retry_finishes(client, long_shot, long_pixels, tmp_path):
    pids = worker_pids(client)
    job = client.submit(edit_spec(long_shot, tmp_path / "out"))
    reach(job, "finish")
    with paused_pids(pids):
        written = list(tmp_path.glob(".replate-*/edit/*.exr"))
        job.cancel()
        time.sleep(0.3)  # for the server to pass the request on
        assert job.status().cancelling
        [staging] = leftovers(tmp_path)
        # Discarding does not follow links, so the frames that are written from here on stay to be counted.
        (staging / "edit").mkdir(exist_ok=True)
        (staging / "edit").rename(tmp_path / "kept")
        (staging / "edit").symlink_to(tmp_path / "kept")
    with pytest.raises(Cancelled):
        job.wait()
    assert len(list((tmp_path / "kept").glob("*.exr"))) <= len(written) + 1
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert worker_pids(client) == pids

    assert pixels(job.retry().wait().folder) == long_pixels
    job.cancel()
    assert job.status().state == "succeeded"
    with pytest.raises(ReplateError, match="only a failed or cancelled job"):
        job.retry()


def test_a_half_copied_frame_fails_by_name_and_the_retry_reads_the_new_pixels(client, shot, shot_pixels, tmp_path):
    copy = shutil.copytree(shot, tmp_path / "shot")
    frame = copy / "plate" / "plate.1002.png"
    whole = frame.read_bytes()
    with paused(client):
        job = client.submit(edit_spec(copy, tmp_path / "out"))
        frame.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ReplateError, match=r"plate\.1002\.png"):
        job.wait()
    assert [path.name for path in tmp_path.iterdir()] == ["shot"]
    frame.write_bytes(whole)
    assert pixels(job.retry().wait().folder) == shot_pixels


def test_a_replaced_frame_is_never_served_stale(client, tmp_path):
    shot, other = write_shot(tmp_path / "shot", seed=5), write_shot(tmp_path / "other", seed=6)
    before = pixels(client.submit(edit_spec(shot, tmp_path / "before")).wait().folder)
    shutil.copy2(other / "plate" / "plate.1003.png", shot / "plate")
    after = pixels(client.submit(edit_spec(shot, tmp_path / "after")).wait().folder)
    assert before != after == pixels(run_alone(edit_spec(shot, tmp_path / "alone")).folder)


def test_a_frame_replaced_mid_job_fails_it_by_name(client, long_shot, tmp_path):
    copy, pids = shutil.copytree(long_shot, tmp_path / "shot"), worker_pids(client)
    job = client.submit(edit_spec(copy, tmp_path / "out"))
    reach(job, "finish")
    with paused_pids(pids):
        shutil.copy(copy / "key.png", copy / "plate" / "plate.1040.png")
    with pytest.raises(ReplateError, match=r"plate\.1040\.png was changed"):
        job.wait()
    assert [path.name for path in tmp_path.iterdir()] == ["shot"]


def test_clearing_the_cache_spares_a_running_job(client, long_shot, long_pixels, tmp_path):
    pids = worker_pids(client)
    job = client.submit(edit_spec(long_shot, tmp_path / "out"))
    next(progress for progress in job.watch() if progress.fraction > 0.3)
    with paused_pids(pids):
        assert json.loads(command("cache", "--clear", "--json").stdout)["entries"] > 0
    assert pixels(job.wait().folder) == long_pixels
    assert json.loads(command("cache", "--clear", "--json").stdout)["entries"] == 0


def test_the_jobs_command(client, server, shot, tmp_path):
    def jobs(*arguments):
        result = command("jobs", *arguments, "--server", server.address)
        assert result.exit_code == 0, result.exception
        return result.stdout

    with paused(client):
        first = client.submit(edit_spec(shot, tmp_path / "first"))
        reach(first, "inputs")
        job = client.submit(edit_spec(shot, tmp_path / "out"))
        assert [row["state"] for row in json.loads(jobs("--unfinished", "--json"))] == ["queued", "running"]
        assert "cancelled" in jobs("cancel", job.id)
    assert "cancelled" not in jobs("retry", job.id)
    assert str(tmp_path / "out" / "report.html") in jobs("watch", job.id)
    assert jobs("list", "--limit", 1).split()[0] == job.id
    assert json.loads(jobs("show", job.id))["result"]["frames"] == [1001, 1003]


def test_passes_spread_over_workers_and_jobs_sent_together_equal_those_sent_alone(shot, tmp_path, monkeypatch):
    def spec(name, seed):
        fields = {"engine": "vrgbx", "weights": GOLDEN, "steps": 2, "work_size": (32, 32), "seed": seed}
        return JobSpec.create(kind="decompose", plate=shot / "plate", output=tmp_path / name, **fields)

    monkeypatch.setenv("REPLATE_HOME", str(tmp_path / "home"))
    with Server(tmp_path / "server", "--workers", 2) as server, server.client() as client:
        pids = worker_pids(client)
        first = client.submit(spec("alone1", 1))
        alone = [pixels(first.wait().folder), pixels(client.submit(spec("alone2", 2)).wait().folder)]
        passes = [event for event in server.events("task finished", first) if event["task"].startswith("decompose")]
        assert {event["pid"] for event in passes} == set(pids)

        assert json.loads(command("cache", "--clear", "--json").stdout)["entries"] == 0
        together = [client.submit(spec(f"together{seed}", seed)) for seed in (1, 2)]
        assert [pixels(job.wait().folder) for job in together] == alone
        assert alone[0] != alone[1]
        assert worker_pids(client) == pids


def test_the_job_calls_take_plain_values(client, shot, tmp_path):
    plate, key = shot / "plate", shot / "key.png"
    with paused(client):
        reach(first := client.submit(edit_spec(shot, tmp_path / "first")), "inputs")
        edit = client.edit(plate, {1001: key, 1003: {"picture": key, "albedo": key}}, tmp_path / "edit", seed=3)
        render = client.render(
            {"albedo": plate, "irradiance": plate}, tmp_path / "render", {1001: key}, priority="batch"
        )
        decompose = client.decompose(plate, tmp_path / "passes", passes="normal", frames=range(1001, 1004))
        for job in (edit, render, decompose):
            job.cancel()
    first.wait()
    assert edit.status().spec.keys == (
        Key(frame=1001, picture=key),
        Key(frame=1003, picture=key, passes={"albedo": key}),
    )
    assert (render.status().spec.sources["albedo"], render.status().priority) == (str(plate), "batch")
    assert (decompose.status().spec.outputs, decompose.status().spec.frames) == (("normal",), (1001, 1003))
    for wrong in (key, str(key), [key]):
        with pytest.raises(ReplateError, match="keys need their frame numbers"):
            client.edit(plate, wrong, tmp_path / "wrong")
    with pytest.raises(ReplateError, match="skips frames"):
        client.decompose(plate, tmp_path / "wrong", frames=range(1001, 1004, 2))


def test_watching_a_job_prints_its_warnings(client, server, tmp_path):
    picture = np.full((32, 32, 3), 0.5, np.float32)
    cv2.imwrite(str(tmp_path / "key.tif"), picture)
    picture[3, 3] = np.nan
    cv2.imwrite(str(tmp_path / "plate.tif"), picture)
    job = client.edit(tmp_path / "plate.tif", {1: tmp_path / "key.tif"}, tmp_path / "out")
    assert "1 NaN" in command("jobs", "watch", job.id, "--server", server.address).stderr


def test_watchers_are_limited_and_cannot_block_a_cancel(client, shot, tmp_path):
    limit = client.capabilities().limits.watchers
    with paused(client):
        job = client.submit(edit_spec(shot, tmp_path / "out"))
        watchers = []
        with pytest.raises(OverLimit, match=f"{limit} watchers"):
            for _ in range(limit + 1):
                watchers.append(job.watch())
                next(watchers[-1])
        job.cancel()
    assert {list(watcher)[-1].stage for watcher in watchers[:-1]} == {"cancelled"}
    with pytest.raises(Cancelled):
        job.wait()


def test_the_cache_keeps_to_its_limit(client, shot, tmp_path):
    def cache(*options):
        return json.loads(command("cache", "--json", *options).stdout)

    client.submit(edit_spec(shot, tmp_path / "out")).wait()
    before = cache()
    after = cache("--limit-gb", before["bytes"] / 2e9)
    assert cache("--limit-gb", before["limit"] / 1e9)["bytes"] <= after["limit"] < before["bytes"]
    assert after["freed"] == before["bytes"] - after["bytes"]
