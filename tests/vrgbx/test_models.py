import json
import re
import shutil

import torch

from replate import engines
from replate.engines.vrgbx.chosen import chosen_weights
from vrgbx.commands import refused, replate, replate_with_hub, write_png, write_sequence
from vrgbx.golden import GOLDEN, INVERSE
from vrgbx.stand_ins import serving


def listed():
    return {entry["name"]: entry for entry in json.loads(replate("models", "list", "--json"))}


def test_use_is_what_lets_a_job_pick_vrgbx(weights, monkeypatch):
    monkeypatch.setattr(engines, "has_gpu", lambda: True)
    assert (engines.automatic_choice(), listed()["lite"]["chosen"]) == ("lite", True)
    monkeypatch.chdir(weights.parent)
    replate("models", "use", weights.name)
    assert (engines.automatic_choice(), chosen_weights()) == ("vrgbx", weights)
    assert [name for name, entry in listed().items() if entry["chosen"]] == [str(weights)]
    assert re.search(r"weights +chosen +Apache-2.0 +7 MB", replate("models", "list"))
    replate("models", "use", "lite")
    assert engines.automatic_choice() == "lite"


def test_bad_weights_cannot_be_chosen_and_are_listed_with_their_fault(weights):
    assert "replate models pull vrgbx" in refused("models", "use", "vrgbx")
    replate("models", "use", weights)
    (weights / "vae.safetensors").write_bytes(b"half")
    assert "vae.safetensors is cut short" in listed()[str(weights)]["problem"]
    assert "vae.safetensors is cut short" in refused("models", "verify")
    replate("models", "use", GOLDEN)
    assert "vae.safetensors is cut short" in refused("models", "use", weights)
    assert chosen_weights() == GOLDEN


def test_remove_never_touches_a_folder_of_the_users(weights, home):
    replate("models", "use", weights)
    assert "Nothing" in replate("models", "remove", "vrgbx")
    assert chosen_weights() == weights
    (home / "models" / "vrgbx").symlink_to(weights)
    assert "Removed" in replate("models", "remove", "vrgbx")
    assert chosen_weights() == weights
    assert listed()[str(weights)]["problem"] is None


def test_verify_scores_the_cycle_beside_the_paper(tmp_path):
    shot = torch.full((3, 48, 80, 3), 100, dtype=torch.uint8)
    shot[1:] += 51
    report = replate("models", "verify", GOLDEN, "--plate", write_sequence(tmp_path / "plate", shot), "--steps", 1)
    cycle, flat, held, *paper = map(float, re.findall(r"([\d.]+) dB", report))
    assert (flat, held, paper) == (23.52, 13.98, [22.57, 17.88])  # errors of 17 and 51 in 255
    assert 3 < cycle < flat  # the weights are random
    assert "3 frames of 80x48" in report
    still = write_png(tmp_path / "still.png", INVERSE["rgb_u8"][0])
    assert "one frame" in refused("models", "verify", GOLDEN, "--plate", still)


def test_verify_measures_each_quality_against_the_default():
    report = replate("models", "verify", GOLDEN, "--length", 2, "--steps", 12, "--work-size", "32x16")
    rows = {line[:24].strip(): list(map(float, line[24:].split())) for line in report.splitlines()[-3:]}
    fast, draft, reseeded = (rows[name] for name in ("--quality fast", "--quality draft", "another seed"))
    assert (fast[0], draft[0], reseeded[0]) == (5, 2, 12)
    assert fast[1] > draft[1] > reseeded[1]


def test_lites_backbone_is_pulled_listed_and_removed(tmp_path):
    backbone, cache = tmp_path / "hub" / "facebook" / "dinov2-small", tmp_path / "cache"
    backbone.mkdir(parents=True)
    shutil.copy(GOLDEN / "config.json", backbone)
    shutil.copy(GOLDEN / "vae.safetensors", backbone / "model.safetensors")
    with serving(tmp_path / "hub") as hub:
        steps = (["pull", "lite"], ["list"], ["remove", "lite"], ["list"])
        said = [replate_with_hub(hub, cache, "models", *step).stdout for step in steps]
    assert f"4 MB in {cache}" in said[1]
    assert "replate models pull lite" in said[3]
    assert not list(cache.rglob("*.safetensors"))
    assert "REPLATE_BACKBONE" in refused("models", "pull", "lite", "--from", backbone)
