import os
import signal

from service.servers import Server, edit_spec, is_running, pixels, run_alone, until, write_shot


def test_a_helper_joins_a_long_job_and_may_die_without_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCV_FOR_THREADS_NUM", "2")
    shot = write_shot(tmp_path / "shot", frames=40, size=(384, 256))
    with Server(tmp_path / "server") as server, server.client() as client:
        (worker,) = client.capabilities().workers
        job = client.submit(edit_spec(shot, tmp_path / "out"))

        def helpers():
            return [event["pid"] for event in server.events("task started", job) if event["pid"] != worker.pid]

        os.kill(until(helpers)[0], signal.SIGKILL)
        assert pixels(job.wait().folder) == pixels(run_alone(edit_spec(shot, tmp_path / "alone")).folder)
        tasks = [event["task"] for event in server.events("task started", job) if event["pid"] != worker.pid]
        assert {task.partition(".")[0] for task in tasks} <= {"track", "finish"}
        server.stop()
        assert not any(map(is_running, helpers()))
