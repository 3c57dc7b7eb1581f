"""The tiny checkpoints, and what the authors' code computes from them."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file

from replate.engines.protocol import EngineRequest, RenderWindow, WindowKey
from replate.engines.vrgbx.settings import settle
from replate.passes import PASSES

GOLDEN = Path(__file__).parents[1] / "data" / "golden"
INVERSE = load_file(GOLDEN / "inverse_case.safetensors")
FORWARD = load_file(GOLDEN / "forward_case.safetensors")
NAMES = [PASSES[index] for index in FORWARD["type_ids"]]
KEYS = {"no_key": {}, "first_key": {0: "first_key_u8"}, "two_keys": {0: "first_key_u8", 12: "last_key_u8"}}


def pixels(bytes_last):
    return bytes_last.movedim(-1, -3) / 255


def as_clip(decoded):
    return decoded[0].transpose(0, 1) / 2 + 0.5


def key_pictures(case):
    return {index: pixels(FORWARD[name]) for index, name in KEYS[case].items()}


def golden_window(case):
    """Each pass is right only on the frames that the golden video takes from it."""
    clip = pixels(FORWARD["interleaved_u8"])
    chosen = {name: FORWARD["type_ids"][:, None, None, None] == index for index, name in enumerate(PASSES)}
    passes = {name: torch.where(frames, clip, 1 - clip) for name, frames in chosen.items()}
    keys = [WindowKey(index, picture, {}) for index, picture in key_pictures(case).items()]
    return RenderWindow(len(clip), passes, keys, NAMES)


def settings_for(weights=GOLDEN, plate_size=(80, 48), **fields):
    return settle(EngineRequest(weights, plate_size, **fields))


def edit_config(folder, **fields):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def assert_matches(found, expected, tolerance=1e-3):
    torch.testing.assert_close(found.cpu(), expected.cpu(), atol=tolerance, rtol=0)


def unwatched(fraction):
    pass
