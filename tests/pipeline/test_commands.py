import json
import re
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.shots import Pan, psnr, read, write, write_sequence
from replate.cli import arguments
from replate.errors import UsageError
from replate.media import open_clip
from replate.passes import PASSES
from replate.pipeline import read_result
from replate.service import local_server
from vrgbx.commands import replate

quick = settings(max_examples=100, derandomize=True, database=None)
frames = st.integers(-99_999, 9_999_999)


@quick
@given(frames, frames)
def test_any_range_is_read(first, last):
    assert arguments.frame_range(f"{first}-{last}") == (first, last)
    assert arguments.frame_range(f"{first:04d}") == (first, first)


@quick
@given(frames, st.sampled_from(PASSES), st.text(min_size=1), st.text(min_size=1))
def test_a_keys_file_name_may_hold_anything(frame, name, picture, painted):
    keys = arguments.keys([f"{frame}={picture}", f"{frame}:{name}={painted}"])
    assert keys == [{"frame": frame, "picture": picture, "passes": {name: painted}}]


@pytest.mark.parametrize("texts", [["key.png"], ["1.5=a.png"], ["1="], ["1:depth=a.exr"], ["1=a.png", "01=b.png"]])
def test_wrong_keys_are_refused(texts):
    with pytest.raises(UsageError):
        arguments.keys(texts)


@pytest.mark.parametrize(
    "code", ["import replate", "from replate import Client", "import replate.cli; replate.cli.main()"]
)
def test_starting_up_does_not_load_torch(code):
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code, "--help"], capture_output=True, text=True)
    assert done.returncode == 0
    assert not re.search(r"\| +(torch|numpy)$", done.stderr, re.MULTILINE)


@pytest.fixture
def words():
    shot = Pan()
    return ["edit", shot.write(3), "--key", f"1={write('key.exr', shot.frame(0, shot.repainted()))}"]


def test_a_server_gives_the_same_pixels(words, monkeypatch):
    replate(*words, "--passes", "all", "-o", "here")
    monkeypatch.setenv("REPLATE_HOME", str(Path("other home").absolute()))
    with local_server() as address:
        record = json.loads(replate(*words, "--passes", "all", "-o", "there", "--server", address, "--json"))
    here, there = read_result(Path("here")), read_result(Path(record["folder"]))
    assert len(here.sequences) == 8
    assert all(np.array_equal(read(here, name, 3), read(there, name, 3)) for name in here.sequences)


def test_a_dry_run_writes_nothing(words):
    assert json.loads(replate(*words, "-o", "out", "--dry-run", "--json"))["frames"] == [1, 3]
    assert not list(Path().glob("*out*")) + list(Path().glob(".replate*"))


def test_multipart_and_a_review_movie(words):
    replate(*words, "-o", "out", "--multipart", "--movie", "mp4")
    assert [path.name for path in Path("out").glob("*/*.0003.exr")] == ["edit.0003.exr"]
    assert open_clip("out/edit", layer="matte", kind="data").read(3).rgb.max() == 1
    with av.open("out/edit.mp4") as movie:
        assert movie.streams.video[0].frames == 3
    assert psnr(open_clip("out/edit.mp4").read(3).rgb, open_clip("out/edit").read(3).rgb) > 30


def test_the_report_opens_offline_and_keeps_names_as_text(words):
    name = "<img src=x onerror=alert(1)> & {{é}}.exr"
    Path("key.exr").rename(name)
    replate(*words[:3], f"1={name}", "-o", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x onerror=alert(1)&gt; &amp; {{é}}.exr" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert page.count("<img") == 12


def test_render_draws_passes_with_the_look_of_a_key():
    shot, look = Pan(), np.float32([1.3, 1, 0.7])
    albedo, light = (
        [shot.seen(layer, index) * np.ones(3) for index in range(20)] for layer in (shot.albedo, shot.light)
    )
    passes = [
        f"--pass=albedo={write_sequence('albedo', albedo)}",
        f"--pass=irradiance={write_sequence('light', light)}",
    ]
    replate("render", *passes, "-o", "plain")
    replate("render", *passes, "--key", f"1={write('look.exr', shot.frame(0) * look)}", "-o", "keyed")
    assert psnr(read(read_result(Path("plain")), "render", 20), shot.frame(19)) > 30
    assert psnr(read(read_result(Path("keyed")), "render", 20), shot.frame(19) * look) > 30
