"""The golden pictures, through the command line."""

import pytest

from replate.passes import PASSES
from vrgbx.commands import as_modelled, replate, write_png, write_sequence
from vrgbx.golden import FORWARD, GOLDEN, INVERSE, KEYS, NAMES, as_clip, assert_matches, golden_window

AS_RELEASED = ("--engine", "vrgbx", "--weights", GOLDEN, "--seed", 1, "--finish", "raw")


def test_decompose(tmp_path):
    replate("decompose", write_sequence(tmp_path / "plate", INVERSE["rgb_u8"]), "-o", tmp_path / "out", *AS_RELEASED)
    for name in PASSES:
        assert_matches(as_modelled(tmp_path / "out", name), as_clip(INVERSE[f"{name}.decoded"]))


@pytest.mark.parametrize("case", KEYS)
def test_render(tmp_path, case):
    options = ["--interleave", ",".join(NAMES)]
    for name, clip in golden_window(case).passes.items():
        options += ["--pass", f"{name}={write_sequence(tmp_path / name, (255 * clip).round().byte().movedim(1, -1))}"]
    for index, name in KEYS[case].items():
        options += ["--key", f"{index + 1}={write_png(tmp_path / f'{name}.png', FORWARD[name])}"]
    replate("render", *options, "-o", tmp_path / "out", *AS_RELEASED)
    assert_matches(as_modelled(tmp_path / "out", "render"), as_clip(FORWARD[f"{case}.decoded"]))
