import numpy as np
import pytest
import torch

from replate import srgb
from replate.passes import PASSES
from replate.training.clips import plain_clip, varied_clip
from replate.training.dataset import clip_paths
from replate.training.vrgbx.latents import staged_window
from training.tiny_sets import sliding_squares


def first_clip(folder, **shape):
    return clip_paths(sliding_squares(folder, scenes=1, **shape), "train")[0]


@pytest.mark.parametrize("frames", [1, 2, 5, 12])
def test_a_varied_clip_has_the_length_asked_and_passes_that_explain_it(tmp_path, frames):
    path, leans = first_clip(tmp_path, frames=frames, size=(64, 48)), set()
    for seed in range(12):
        clip = varied_clip(path, (32, 16), 9, np.random.default_rng(seed))
        assert {values.shape for values in clip.values()} == {(9, 3, 16, 32)}
        rebuilt = srgb.encode(srgb.decode(clip["albedo"]) * srgb.decode(clip["irradiance"]))
        unclipped = clip["irradiance"] < 1
        assert (rebuilt - clip["rgb"])[unclipped].abs().max() < 1e-3
        lean = torch.sign(clip["normal"][:, 0].mean() - 0.5)
        assert lean == torch.sign(clip["irradiance"][..., -1].mean() - clip["irradiance"][..., 0].mean())
        leans.add(int(lean))
    assert leans == {-1, 1}


def test_a_still_is_panned_over_and_a_plain_clip_is_as_rendered(tmp_path):
    still = first_clip(tmp_path / "still", frames=1, size=(64, 48))
    panned = varied_clip(still, (32, 16), 9, np.random.default_rng(0))["normal"]
    assert (panned[0] - panned[-1]).abs().max() > 0.1
    plain = plain_clip(first_clip(tmp_path / "clip"), (32, 32), 13)
    assert len(plain["rgb"]) == 5
    assert plain["material"][3, 0, 10, 9:11].tolist() == pytest.approx([200 / 255, 40 / 255])


def test_keys_fall_on_any_frame_and_an_edited_pass_is_shown_only_there(tmp_path):
    clip = plain_clip(first_clip(tmp_path, frames=9), (32, 32), 9)
    windows = [staged_window(clip, np.random.default_rng(seed)) for seed in range(200)]
    assert {key.index for window in windows for key in window.keys} == set(range(9))
    assert {len(window.passes) for window in windows} == {2, 3, 4}
    assert all(sorted([*window.passes, *key.passes]) == sorted(PASSES) for window in windows for key in window.keys)
