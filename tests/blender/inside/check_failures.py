"""Each failure shows a clear message, and leaves the timeline as it was."""

import os
import shutil
import signal
import socket

from desk import (
    MEDIA,
    add_key,
    editor,
    finish,
    images,
    layout,
    movie,
    new_folder,
    ops,
    preferences,
    problems,
    refusal,
    result,
    scene,
    session,
    short,
    source,
    until,
    until_queued,
)


def keyed(strip):
    short(strip)
    add_key(15)
    return layout()


def long_job():
    """Holds up the queue, so that the next job cannot finish before the test has acted."""
    folder = new_folder()
    for number in range(1, 401):
        shutil.copy(MEDIA / "png/shot.1001.png", folder / f"{number:03}.png")
    job = session.link.edit(new_folder(), folder / "###.png", {1: {"picture": MEDIA / "png/shot.1002.png"}})
    until(lambda: job.id or not job.is_running)
    assert job.is_running, job.error
    return job


def check_a_missing_server():
    before = keyed(images())
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        preferences.current().server = address = f"127.0.0.1:{silent.getsockname()[1]}"
        ops.render_edit()
        (problem,) = problems()
    assert f"no replate server answers at {address}" in problem.lower()
    assert session.link.server.state == "failed"
    assert layout() == before and not scene().replate_tickets


def check_a_killed_bridge_and_connecting_again():
    before = keyed(images())
    ahead = long_job()
    ops.render_edit()
    until_queued()
    os.kill(session.link.bridge.pid, signal.SIGKILL)
    (problem,) = problems()
    assert "it was killed" in problem and "press Connect" in problem
    assert layout() == before and scene().replate_tickets
    ops.connect()
    session.link.cancel(ahead)
    finish()
    assert result().replate.shows == "v001"


def check_a_missing_source_file():
    footage = shutil.copytree(MEDIA / "png", new_folder() / "footage")
    strip = images()
    strip.directory = f"{footage}/"
    before = keyed(strip)
    (footage / "shot.1004.png").unlink()
    assert "shot.1004.png is missing" in refusal(ops.render_edit)
    assert layout() == before and not session.runs
    movie("gone.mp4", start=50)
    assert "gone.mp4 is missing" in refusal(ops.decompose)


def check_a_failed_job():
    before = keyed(images())
    source().shot.active_key.file.path.write_text("not a picture")
    ops.render_edit()
    (problem,) = problems()
    assert "picture.1005.png" in problem and "\n" not in problem
    assert layout() == before
    ops.cancel()
    assert not session.runs


def check_cancelling_while_rendering_out():
    short(movie())
    before = layout()
    ops.decompose()
    assert session.runs[0].progress == (0, "Rendering out")
    ops.cancel(number=session.runs[0].number)
    assert layout() == before and not session.runs and not scene().replate_tickets
    assert not list(source().folder.glob(".work*"))


def check_a_source_that_is_deleted_meanwhile():
    keyed(images())
    ops.render_edit()
    editor().strips.remove(editor().strips[0])
    assert problems() == ["shot has been deleted, so v001 stays in its folder"]
    assert not layout()
