import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from media.samples import flat, refusal, write_image
from replate.media import files_of, names, open_clip


def touch(folder, *file_names):
    for name in file_names:
        (folder / name).touch()
    return str(folder)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    stem=st.sampled_from(["", "plate.", "sh010_v003_", "a b ", "größe 映像.", "x[1]+(2).", "take#2.", "50%.", "4k_"]),
    tail=st.sampled_from([".exr", ".PNG", ".Tif", ".jp2", "_beauty.exr", "_v2.dpx", ".left.exr"]),
    first=st.integers(-12, 12) | st.integers(95, 101) | st.integers(995, 1001),
    count=st.integers(2, 7),
    width=st.integers(1, 8),
    style=st.sampled_from(["#", "@", "%0{}d", "$F{}", "folder"]),
)
def test_every_way_of_naming_a_sequence_finds_the_same_frames(stem, tail, first, count, width, style):
    first = abs(first) if stem.endswith(" ") else first
    expected = {frame: f"{stem}{frame:0{width}}{tail}" for frame in range(first, first + count)}
    strays = ["Thumbs.db", f"._{expected[first]}", f"{expected[first]}.tmp", "notes.txt", "key.png", "ref.mov"]
    with tempfile.TemporaryDirectory() as folder:
        touch(Path(folder), *expected.values(), *strays)
        placeholder = style * width if style in "#@" else style.format(width)
        found = names.find(folder if style == "folder" else f"{folder}/{stem}{placeholder}{tail}")
    assert {frame: path.name for frame, path in found.files.items()} == expected


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(present=st.sets(st.integers(-5, 6), min_size=1), first=st.integers(-5, 6), count=st.integers(1, 6))
def test_gaps_are_exactly_the_missing_frames(present, first, count):
    frames = range(first, first + count)
    text = names.Sequence(Path(), dict.fromkeys(present, Path())).gaps(frames)
    assert set(names.FrameSet(text)) == set(frames) - present


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("plate.png", 1),
        ("plate.1001.png", 1001),
        ("plate_0007.png", 7),
        ("plate.-005.png", -5),
        ("plate-005.png", 5),
        ("frame012.png", 12),
        ("0042.png", 42),
        ("plate.1001.left.png", 1001),
        ("shot_v003.png", 1),
        ("shot_v003.1001.png", 1001),
        ("Rec709.png", 1),
        ("chart_1920x1080.png", 1),
        ("take#2.png", 1),
    ],
)
def test_one_image_keeps_only_a_frame_number(tmp_path, name, frame):
    with open_clip(write_image(tmp_path / name, flat(1, 0, 0))) as clip:
        assert clip.is_still and clip.frames == range(frame, frame + 1)


@pytest.mark.parametrize(
    ("files", "source", "frames"),
    [
        (["a-001.png", "a-002.png"], "", [1, 2]),
        (["a (9).png", "a (10).png"], "", [9, 10]),
        (["a.-0002.png", "a.-0001.png", "a.0000.png"], "a.####.png", [-2, -1, 0]),
        (["a.0999.png", "a.1000.png"], "a.#.png", [999, 1000]),
        (["a.0999.png", "a.1000.png"], "a.%d.png", [999, 1000]),
        (["a.9.png", "a.10.png"], "a.####.png", [9, 10]),
        (["a.0001.png", "a.0002.png", "a.7.png"], "a.####.png", [1, 2]),
        (["a.0001.EXR", "a.0002.exr"], "a.####.exr", [1, 2]),
        (["a.0001.png", "a.0002.png", "a.0001 copy.png", "key.0001.png"], "", [1, 2]),
        ([unicodedata.normalize("NFD", "é.1.png")], "é.#.png", [1]),
    ],
)
def test_awkward_names(tmp_path, files, source, frames):
    touch(tmp_path, *files)
    assert sorted(names.find(str(tmp_path / source)).files) == frames


def test_two_sequences_are_both_listed(tmp_path):
    folder = touch(tmp_path, "a_v1.0001.exr", "a_v1.0002.exr", "a_v2.0001.exr", "a_v2.0002.exr")
    message = refusal(open_clip, folder)
    assert "a_v1.####.exr (1-2)" in message and "a_v2.####.exr (1-2)" in message


def test_versions_of_a_still_are_not_a_sequence(tmp_path):
    assert "key_v002.png" in refusal(open_clip, touch(tmp_path, "key_v001.png", "key_v002.png"))


@pytest.mark.parametrize("source", ["other.####.exr", "plate.0003.exr", "nowhere/a.####.exr", "nowhere", "a\0b"])
def test_a_missing_source_is_named(tmp_path, source):
    touch(tmp_path, "plate.0001.exr", "plate.0002.exr")
    assert source in refusal(open_clip, f"{tmp_path}/{source}")


def test_an_empty_folder_or_name_is_refused(tmp_path):
    assert "no images" in refusal(open_clip, str(tmp_path))
    assert "does not exist" in refusal(open_clip, "")


def test_the_files_of_a_source_are_listed_unopened(tmp_path):
    folder = touch(tmp_path, "a.1.exr", "a.2.exr", "b.mov")
    assert [path.name for path in files_of(folder)] == ["a.1.exr", "a.2.exr"]
    assert files_of(f"{folder}/b.mov") == [tmp_path / "b.mov"]
