"""Helpers that track and finish frames beside the model."""

import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from pipeline.shots import Pan, read, refusal, spec, write
from replate import engines, pipeline
from replate.errors import Cancelled, ReplateError
from replate.pipeline import backlog, runner
from replate.pipeline.backlog import Backlog
from replate.pipeline.store import Store
from replate.pipeline.tracks import Tracks
from vrgbx.golden import GOLDEN


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(backlog, "WORTH_HELP_SECONDS", 0)
    before = cv2.getNumThreads()
    cv2.setNumThreads(4)
    yield
    cv2.setNumThreads(before)


@pytest.fixture
def shot():
    pan = Pan(width=96, height=64, speed=1, post=True, grain=0.02)
    return pan.write(36), {18: write("key.exr", pan.frame(17, pan.repainted()))}


@pytest.fixture
def threads(monkeypatch):
    """The thread of each task that was run."""
    seen, run = {}, pipeline.Runner.run

    def noted(self, job, name, on_progress):
        seen[name] = threading.current_thread()
        run(self, job, name, on_progress)

    monkeypatch.setattr(pipeline.Runner, "run", noted)
    return seen


def test_helpers_share_the_work_and_change_no_pixel(shot, threads):
    fractions = []
    shared = pipeline.run(pipeline.settle(spec("edit", *shot)), lambda progress: fractions.append(progress.fraction))
    assert len(set(threads.values())) > 1
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    cv2.setNumThreads(1)
    alone = pipeline.run(pipeline.settle(spec("edit", *shot, output="alone"), cache=Path("other")))
    assert set(threads.values()) == {threading.current_thread()}
    assert shared.confidence == alone.confidence
    for frame in range(1, 37):
        assert np.array_equal(read(shared, "edit", frame), read(alone, "edit", frame))


def test_numpys_blas_threads_leave_the_cores_to_the_lanes():
    blas = ThreadpoolController().select(prefix="libscipy_openblas")
    with blas.limit(limits=2):
        runner._quieten_numpy.cache_clear()
        pipeline.Runner()
        assert {library["num_threads"] for library in blas.info()} == {1}


def test_the_model_goes_first_while_a_helper_tracks(shot):
    job = pipeline.settle(spec("edit", *shot, weights=GOLDEN))
    tasks = Backlog(job, {"inputs"}, lanes=2)
    assert tasks.start_next(as_helper=True) is None
    assert [tasks.start_next(), tasks.start_next(as_helper=True)] == ["key.18", "track.18.back.0"]
    assert tasks.start_next(as_helper=True) is None
    tasks.finish("key.18")
    assert tasks.start_next().startswith("decompose")


@pytest.mark.parametrize(("size", "lanes"), [((640, 360), 4), ((1920, 1080), 3), ((3840, 2160), 1)])
def test_large_frames_get_fewer_lanes(shot, size, lanes):
    assert Backlog(pipeline.settle(spec("edit", *shot)).model_copy(update={"size": size}), lanes=4).lanes == lanes


def test_a_helper_hands_back_a_task_that_turns_out_to_need_the_model(shot, monkeypatch):
    loaders, load, finish = [], engines.load, Backlog.finish
    monkeypatch.setattr(engines, "load", lambda *given: loaders.append(threading.current_thread()) or load(*given))
    handed_back, put_back = [], Backlog.put_back
    monkeypatch.setattr(Backlog, "put_back", lambda *given, **why: handed_back.append(1) or put_back(*given, **why))

    def lose_the_passes(tasks, name):
        finish(tasks, name)
        for entry in (Store().root / "entries").iterdir() if name.startswith("decompose") else ():
            entry.unlink()

    monkeypatch.setattr(Backlog, "finish", lose_the_passes)
    options = {"weights": GOLDEN, "steps": 1, "work_size": (16, 16), "passes": ["normal"]}
    result = pipeline.run(pipeline.settle(spec("decompose", shot[0], **options)))
    assert result.path("normal", 36).is_file()
    assert handed_back
    assert loaders == [threading.current_thread()]


def test_a_helpers_failure_stops_the_job_and_leaves_nothing(shot, monkeypatch):
    ensure = Tracks.ensure

    def fail_in_a_helper(*given):
        if threading.current_thread() is not threading.main_thread():
            raise ReplateError("a helper's own message")
        ensure(*given)

    monkeypatch.setattr(Tracks, "ensure", fail_in_a_helper)
    before = threading.active_count()
    assert refusal("edit", *shot) == "a helper's own message"
    assert threading.active_count() == before


def test_cancelling_stops_every_lane(shot, threads):
    def cancel(progress):
        if progress.fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        pipeline.run(pipeline.settle(spec("edit", *shot)), cancel)
    assert [thread for thread in set(threads.values()) if thread.is_alive()] == [threading.current_thread()]
    assert not [*Path().glob("out"), *Path().glob(".replate-*")]
