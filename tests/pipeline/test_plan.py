import gc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.shots import Pan, edit, read, spec, write
from replate import pipeline
from replate.errors import Cancelled, ReplateError
from replate.media.image_file import ImageFile
from replate.pipeline.store import Store
from replate.pipeline.view import View
from replate.pipeline.windows import PassGrid, RenderChains, key_shares
from replate.pipeline.work import Work
from replate.tracking.tracker import Tracker

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
shots = st.builds(lambda first, count: range(first, first + count), st.integers(-20, 1001), st.integers(1, 140))


@quick
@given(shots, st.sampled_from([1, 5, 13, 16, 49]))
def test_pass_windows_share_out_every_frame(shot, length):
    grid = PassGrid(shot, length)
    for frame in shot:
        assert sum(grid.shares(frame).values()) == pytest.approx(1)
        assert all(frame in grid.window(number) for number in grid.shares(frame))
    assert len(shot) > length or grid.covering(shot) == [0]


@quick
@given(shots, st.sampled_from([5, 13, 49]), st.data())
def test_render_windows_start_on_a_key_or_where_another_ended(shot, length, data):
    keys = sorted(data.draw(st.sets(st.sampled_from(shot), min_size=1, max_size=5)))
    chains = RenderChains(shot, keys, length)
    assert set(chains.owner) == set(shot)
    for number, window in enumerate(chains.windows):
        assert len(window) <= length
        assert window[0] == chains.windows[number - 1][-1] if chains.anchored[number] else window[0] in keys
    for frame in shot:
        assert sum(key_shares(keys, frame).values()) == pytest.approx(1)


@quick
@given(st.sampled_from([1.0, 2.0, 32.0]), st.sampled_from([1 / 64, 1.0, 16.0]))
def test_the_models_copy_can_be_undone(white, exposure):
    view, values = View(np.eye(3), exposure, white), np.geomspace(1e-4, white, 60, dtype=np.float32) / exposure
    shown = view.show(values.reshape(1, -1, 3))
    assert shown.max() == pytest.approx(1, abs=1e-5)
    assert view.unshow(shown).ravel() == pytest.approx(values, rel=2e-3)


@pytest.fixture
def job_fields():
    shot = Pan(width=48, height=32, speed=0)
    return shot.write(60), {20: write("key.exr", shot.frame(19, shot.repainted()))}


def test_a_preview_runs_only_what_its_frame_needs(job_fields):
    tasks = pipeline.plan(pipeline.settle(spec("edit", *job_fields, frames=(2, 2))))
    assert [frame for task in tasks if task.stage == "track" for frame in task.frames] == list(range(19, 1, -1))
    assert {task.stage for task in tasks} == {"inputs", "key", "track", "finish", "publish"}


def test_each_task_runs_alone_and_may_run_twice(job_fields):
    whole = edit(*job_fields, output="whole")
    job = pipeline.settle(spec("edit", *job_fields), cache=Path("farm"))
    done = set()
    for task in pipeline.plan(job):
        assert done >= set(task.needs)
        for _ in range(2):
            pipeline.Runner().run(type(job).model_validate_json(job.model_dump_json()), task.name, lambda _: None)
        done.add(task.name)
    result = pipeline.read_result(Path("out"))
    assert all(np.array_equal(read(result, "edit", frame), read(whole, "edit", frame)) for frame in (1, 37, 60))


def test_a_second_edit_reuses_tracks_until_a_frame_is_replaced(job_fields, monkeypatch):
    edit(*job_fields)
    steps, step = [], Tracker.step
    monkeypatch.setattr(Tracker, "step", lambda *args: steps.append(1) or step(*args))
    edit(job_fields[0], {20: "plate/plate.0020.exr"}, output="second")
    assert not steps
    write("plate/plate.0058.exr", Pan(width=48, height=32).frame(1))
    edit(*job_fields, output="third")
    assert len(steps) == 3


def test_trimming_drops_the_oldest_entries_but_never_a_running_jobs():
    store, running = Store("store"), Store("store", holder="job")
    running.put("held", {"a": np.zeros(1000)})
    for name in ("old", "new"):
        store.put(name, {"a": np.zeros(1000)})
    store.trim(17_000)
    assert [store.get(name) is not None for name in ("held", "old", "new")] == [True, False, True]
    running.release()
    store.trim(0)
    assert store.usage() == (0, 0)


def test_a_damaged_entry_is_made_again():
    store = Store("store")
    store.put("entry", {"a": np.zeros(1000)})
    Path("store/entries/entry").write_bytes(Path("store/entries/entry").read_bytes()[:500])
    assert store.fetch("entry", lambda: {"a": np.ones(2)})["a"].tolist() == [1, 1]


def test_a_stopped_job_leaves_the_store_within_its_limit(job_fields):
    def stop(progress):
        if progress.stage == "track":
            raise Cancelled("stop")

    Store().set_limit(0)
    with pytest.raises(Cancelled):
        pipeline.run(pipeline.settle(spec("edit", *job_fields)), stop)
    assert Store().usage() == (0, 0)


def test_a_finished_job_frees_its_frames_without_the_collector(job_fields):
    def alive():
        return sum(type(held) in (Work, Tracker) for held in gc.get_objects())

    gc.disable()
    try:
        before = alive()
        edit(*job_fields, frames=(19, 21))
        assert alive() <= before
    finally:
        gc.enable()


def test_a_frame_is_checked_again_only_once_it_changes(job_fields, monkeypatch):
    pipeline.settle(spec("edit", *job_fields))
    checked, check_whole = [], ImageFile.check_whole
    monkeypatch.setattr(ImageFile, "check_whole", lambda file: checked.append(file.where) or check_whole(file))
    pipeline.settle(spec("edit", *job_fields, frames=(50, 50)))
    assert not checked
    frame = Path("plate/plate.0033.exr")
    frame.write_bytes(frame.read_bytes()[:-20])
    with pytest.raises(ReplateError, match=r"plate\.0033"):
        pipeline.settle(spec("edit", *job_fields, frames=(50, 50)))
