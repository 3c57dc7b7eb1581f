"""`--multipart` files, read by Nuke's rules."""

import collections

import numpy as np
import OpenImageIO as oiio
import pytest
from nuke._pixels import read_file
from nuke_shots import BLUE, HEIGHT, QUICK, WIDTH

from replate.spec import JobSpec

RESERVED = {"depth", "forward", "backward", "deep", "disparityL", "disparityR", "mask", "rotopaint_mask"}


def write_parts(path, *parts):
    specs = []
    for name, channels, pixels, (x, y) in parts:
        spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], len(channels), "half")
        spec.x, spec.y, spec.channelnames = x, y, channels
        spec.roi_full = oiio.ROI(0, WIDTH, 0, HEIGHT)
        spec["name"], spec["PixelAspectRatio"], spec["nuke/full_layer_names"] = name, 2.0, 0
        specs.append(spec)
    file = oiio.ImageOutput.create("openexr")
    assert file.open(str(path), tuple(specs))
    for number, (spec, part) in enumerate(zip(specs, parts, strict=True)):
        assert number == 0 or file.open(str(path), spec, "AppendSubimage")
        assert file.write_image(np.ascontiguousarray(part[2]))
    assert file.close()


@pytest.fixture
def awkward(footage, script):
    """Anamorphic, with a CG albedo part on a window of its own, and the attribute that doubles layer names."""
    pixels = oiio.ImageBuf(str(footage).replace("####", "1001")).get_pixels("float")
    albedo = np.full((8, 8, 3), 0.25, np.float32)
    write_parts(
        script / "cg.1001.exr", ("rgba", tuple("RGB"), pixels, (0, 0)), ("albedo", tuple("RGB"), albedo, (4, 4))
    )
    pixels[24:44, 40:60] = BLUE
    write_parts(script / "key.exr", ("rgba", tuple("RGB"), pixels, (0, 0)))
    return script / "cg.1001.exr"


def test_the_rules_catch_a_file_that_nuke_refuses(awkward):
    with pytest.raises(RuntimeError, match="parts differ"):
        read_file(awkward)


@pytest.mark.parametrize("kind", ["edit", "decompose"])
def test_multipart_results_obey_nukes_rules(awkward, script, client, model, kind):
    passes = ("albedo", "normal", "material", "irradiance", "residual")
    keys = [{"frame": 1001, "picture": script / "key.exr"}] if kind == "edit" else []
    fields = {"plate": awkward, "output": script / "out", "keys": keys, "passes": passes, "multipart": True}
    result = client.submit(JobSpec.create(kind=kind, **fields, **QUICK)).wait()
    path = result.path("albedo", 1001)

    image, first = read_file(path), oiio.ImageBuf(str(path)).spec()
    layers = collections.Counter(channel.partition(".")[0] for channel in image.planes)
    assert set(layers) == {*passes, *(("rgba", "matte", "confidence", "original_albedo") if keys else ())}
    assert max(layers.values()) <= 4
    assert not RESERVED & set(layers)
    assert (first.full_x, first.full_y, first["PixelAspectRatio"]) == (0, 0, 2)
    assert first.get("nuke/full_layer_names") is None
    if keys:
        assert first.channelnames == tuple("RGB")
        rebuilt = image["albedo.blue"] * image["irradiance.blue"] + image["residual.blue"]
        assert np.allclose(rebuilt, image["rgba.blue"], atol=2e-3)
