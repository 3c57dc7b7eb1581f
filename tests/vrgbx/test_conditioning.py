import random

import pytest
import torch

from replate.engines.protocol import RenderWindow, WindowKey
from replate.engines.vrgbx.conditioning import forward_condition, interleave, padded
from replate.errors import ReplateError
from replate.passes import PASSES

KEYED = -1.0


def labelled(names, length):
    """Every pixel holds 1000 × its pass's id + its frame."""
    frames = torch.arange(float(length))[:, None, None, None].expand(-1, 3, 2, 2)
    return {name: frames + 1000 * PASSES.index(name) for name in names}


def key(index, *names):
    return WindowKey(index, None, dict.fromkeys(names, torch.full((3, 2, 2), KEYED)))


def test_keys_show_their_own_passes_and_other_frames_the_rest():
    window = RenderWindow(49, labelled(["normal", "material"], 49), [key(0, "albedo"), key(20, "albedo", "irradiance")])
    at_key, elsewhere = set(), set()
    for seed in range(20):
        clip, names = interleave(window, random.Random(seed))
        assert names[0] == "albedo"
        at_key.add(names[20])
        for index, name in enumerate(names):
            assert clip[index, 0, 0, 0] == (KEYED if index in (0, 20) else 1000 * PASSES.index(name) + index)
        elsewhere.update(names[1:20], names[21:])
    assert (at_key, elsewhere) == ({"albedo", "irradiance"}, {"normal", "material"})


def test_the_draw_follows_its_seed_alone():
    rest = ["normal", "material", "irradiance"]
    generator = random.Random(1)
    expected = ["albedo", *(generator.choice(rest) for _ in range(48))]
    for order in (rest, rest[::-1]):
        state = random.getstate()
        assert interleave(RenderWindow(49, labelled(order, 49), [key(0, "albedo")]), random.Random(1))[1] == expected
        assert random.getstate() == state


def test_a_given_order_takes_the_keys_version_where_it_has_one():
    window = RenderWindow(3, labelled(PASSES, 3), [key(0, "albedo"), key(1, "albedo")], ["albedo", "normal", "albedo"])
    clip, names = interleave(window, random.Random(0))
    assert clip[:, 0, 0, 0].tolist() == [KEYED, 1001, 2]
    assert names == list(window.interleave)


def test_a_pass_that_is_not_there_is_named():
    with pytest.raises(ReplateError, match="--interleave names normal"):
        interleave(RenderWindow(1, labelled(["albedo"], 1), interleave=["normal"]), random.Random(0))


def test_keys_that_conflict_on_every_pass():
    assert interleave(RenderWindow(1, {}, [key(0, *PASSES)]), random.Random(0))[1][0] in PASSES
    with pytest.raises(ReplateError, match="all four passes"):
        interleave(RenderWindow(2, {}, [key(0, *PASSES)]), random.Random(0))


@pytest.mark.parametrize(("length", "expected"), [(1, 1), (2, 5), (4, 5), (5, 5), (48, 49), (49, 49)])
def test_padding_repeats_the_last_frame(length, expected):
    assert padded(torch.arange(length)).tolist() == [min(index, length - 1) for index in range(expected)]


def test_a_key_in_mid_window_lands_in_its_own_channel():
    encoded = []

    def encode(clip):
        encoded.append(clip)
        return torch.zeros(16, 3, 1, 1)

    names = ["irradiance", "albedo", "normal", "material", "albedo", "normal", "material"]
    condition = forward_condition(encode, torch.rand(7, 3, 8, 8), names, {6: torch.ones(3, 8, 8)})[..., 0, 0]
    assert condition[16:20].T.tolist() == [[0, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]]
    assert condition[36:].T.tolist() == [[3, 3, 3, 3], [0, 1, 2, 0], [1, 2, 2, 2]]
    assert encoded[1].mean((1, 2, 3)).tolist() == [0.5] * 6 + [1, 0.5, 0.5]
