"""Decomposing, painting on a pass, and relighting."""

import numpy as np
import pytest
import replate_nuke
from nuke_shots import BLUE, FIRST, LAST, QUICK, add, job_of, paint_key, picture, render
from replate_nuke import LinkError
from replate_nuke.keys import painted_on
from replate_nuke.state import changing_history

import nuke

pytestmark = pytest.mark.usefixtures("model")


def decompose(node):
    return replate_nuke.wait(replate_nuke.decompose(node, **QUICK))


def test_a_painted_albedo_comes_back_as_an_edit_whose_layers_rebuild_it(node, plate):
    passes = decompose(node)
    assert np.array_equal(picture(node, LAST), picture(plate, LAST))
    normal = picture(node, LAST, layer="replate_normal")
    assert np.allclose(np.linalg.norm(normal, axis=-1), 1, atol=0.01)

    key = paint_key(node, FIRST, "albedo")
    assert nuke.filename(key.input(0).input(0)) == f"{passes.folder}/albedo/albedo.%04d.exr"
    node["passes"].setValue(True)
    edit = render(node)
    assert job_of(edit)["passes_from"] == str(passes.folder)
    assert np.allclose(picture(node, FIRST, layer="replate_albedo")[34, 48], BLUE, atol=0.01)
    assert (picture(node, FIRST) != picture(plate, FIRST))[34, 48].all()
    assert np.array_equal(picture(node, FIRST)[:8], picture(plate, FIRST)[:8])

    relit = replate_nuke.build_relight_graph(node)
    assert np.allclose(picture(relit, LAST), picture(node, LAST), atol=2e-3)
    grades = {grade["label"].value(): grade for grade in nuke.allNodes("Grade")}
    assert not grades["residual"]["black_clamp"].value()
    grades["irradiance"]["multiply"].setValue(2)
    lit = picture(node, LAST, layer="replate_albedo") * picture(node, LAST, layer="replate_irradiance")
    assert np.allclose(picture(relit, LAST) - picture(node, LAST), lit, atol=2e-3)
    assert np.allclose(lit + picture(node, LAST, layer="replate_residual"), picture(node, LAST), atol=2e-3)
    replate_nuke.set_version(node, "none")
    assert np.array_equal(picture(relit, LAST), picture(plate, LAST)), "where there are no passes"


def test_pass_keys_stay_on_the_passes_that_they_were_painted_on(node):
    first = decompose(node)
    keys = [paint_key(node, FIRST, "albedo")]
    render(node)
    second = decompose(node)
    assert node["version"].value().startswith("v002 edit")
    with changing_history(node) as changed:  # as if another node had made it
        changed.versions.pop()
    keys.append(replate_nuke.add_key(node, LAST, "irradiance"))
    assert painted_on(node) == first.folder

    reads = [key.input(0).input(0) for key in keys]
    reads[0]["file"].setValue(second.pattern("albedo"))
    with pytest.raises(LinkError, match=r"different versions \(1001 albedo on v003, 1004 irradiance on v001\)"):
        render(node)
    reads[1]["file"].setValue(second.pattern("irradiance"))
    assert painted_on(node) == second.folder

    replate_nuke.remove_key(node, LAST, "irradiance")
    node.setInput(3, add("Read", file="/painted/elsewhere.exr"))
    assert painted_on(node) == first.folder


def test_relighting_needs_passes(node):
    with pytest.raises(LinkError, match="press Decompose"):
        replate_nuke.build_relight_graph(node)
