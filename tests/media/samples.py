"""Makes small files of each kind, and looks into the files that replate writes."""

import struct
from fractions import Fraction

import av
import numpy as np
import OpenImageIO as oiio
import pytest

from replate.errors import ReplateError
from replate.media import Box, open_clip


def noise(height=12, width=16, channels=3, seed=0):
    """Values from 0 to 1 that a half float holds exactly."""
    return np.random.default_rng(seed).random((height, width, channels)).astype(np.float16).astype(np.float32)


def flat(*values, height=12, width=16):
    return np.tile(np.float32(values), (height, width, 1))


def image_spec(pixels, kind="half", names=None, origin=(0, 0), display=None, attributes=None):
    types = (kind,) if isinstance(kind, str) else kind
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], types[0])
    spec.x, spec.y = origin
    if len(types) > 1:
        spec.channelformats = tuple(oiio.TypeDesc(name) for name in types)
    if names:
        spec.channelnames = tuple(names.split())
    if display:
        spec.roi_full = oiio.ROI(display.x, display.right, display.y, display.bottom)
    for name, value in (attributes or {}).items():
        spec.attribute(name, *(value if isinstance(value, tuple) else (value,)))
    return spec


def write_image(path, pixels, kind=None, tile=0, **options):
    spec = image_spec(pixels, kind or ("half" if path.suffix.lower() == ".exr" else "uint8"), **options)
    spec.tile_width = spec.tile_height = tile
    writer = oiio.ImageOutput.create(str(path))
    assert writer.open(str(path), spec) and writer.write_image(pixels) and writer.close(), writer.geterror()
    writer.geterror()
    return str(path)


def write_parts(path, parts):
    """`parts` holds (pixels, options for image_spec)."""
    specs = tuple(image_spec(pixels, **options) for pixels, options in parts)
    writer = oiio.ImageOutput.create(str(path))
    assert writer.open(str(path), specs), writer.geterror()
    for index, (pixels, _) in enumerate(parts):
        assert index == 0 or writer.open(str(path), specs[index], "AppendSubimage")
        assert writer.write_image(pixels)
    writer.close()
    return str(path)


def write_deep(path):
    spec = image_spec(noise(channels=5), "float", "R G B A Z")
    spec.deep = True
    assert oiio.ImageBuf(spec).write(str(path))
    return str(path)


def read_parts(path):
    """For each part, its header and its channels by name."""
    reader = oiio.ImageInput.open(str(path))
    parts = []
    while reader.seek_subimage(len(parts), 0):
        spec = reader.spec()
        channels = {
            name: reader.read_image(len(parts), 0, index, index + 1, spec.channelformat(index))[..., 0]
            for index, name in enumerate(spec.channelnames)
        }
        parts.append((spec, channels))
    reader.geterror()
    return parts


def windows(spec):
    return Box(spec.x, spec.y, spec.width, spec.height), Box(
        spec.full_x, spec.full_y, spec.full_width, spec.full_height
    )


def first_frame(source, **options):
    with open_clip(str(source), **options) as clip:
        return clip.read(clip.frames[0])


def refusal(action, *arguments, **options):
    with pytest.raises(ReplateError) as caught:
        action(*arguments, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def icc_profile(primaries_d50, gamma):
    """A version 2 display profile: the XYZ of red, green and blue, and one power curve."""

    def xyz(values):
        return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(value * 65536) for value in values))

    curve = b"curv" + bytes(4) + struct.pack(">IH2x", 1, round(gamma * 256))
    white = xyz((0.9642, 1, 0.8249))
    tags = dict(zip((b"rXYZ", b"gXYZ", b"bXYZ"), map(xyz, primaries_d50), strict=True))
    tags |= {b"wtpt": white, b"rTRC": curve, b"gTRC": curve, b"bTRC": curve}
    table, offset = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for signature, body in tags.items():
        table += signature + struct.pack(">II", offset, len(body))
        offset += len(body)
    header = struct.pack(">I4xI", offset, 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp" + bytes(28) + white[8:]
    profile = header.ljust(128, b"\0") + table + b"".join(tags.values())
    return oiio.TypeDesc(f"uint8[{len(profile)}]"), np.frombuffer(profile, np.uint8)


def yuv_frame(rgb, shares=(0.2126, 0.0722), full_range=False):
    """Straight from the standards' equations, at 16 bits."""
    red, blue = shares
    luma = rgb @ [red, 1 - red - blue, blue]
    planes = np.stack([luma, (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)], axis=-1)
    codes = planes * 255 + [0, 128, 128] if full_range else planes * [219, 224, 224] + [16, 128, 128]
    return av.VideoFrame.from_ndarray(np.rint(codes * 256).astype(np.uint16), "yuv444p16le", channel_last=True)


def numbered_frames(count, size=(48, 64)):
    """Frame n is a grey of 3n/255."""
    return [yuv_frame(np.full((*size, 3), 3 * number / 255)) for number in range(1, count + 1)]


def write_video(
    path,
    frames,
    codec="libx264",
    pixel_format="yuv420p",
    rate=24,
    stamps=None,
    options=None,
    prepare=None,
    mux=None,
    sound=None,
    **tags,
):
    """`stamps` are in milliseconds, and `sound` is mono at 44.1 kHz."""
    quiet = {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}
    with av.open(str(path), "w", container_options=mux or {}) as output:
        stream = output.add_stream(codec, rate, quiet | (options or {}))
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pixel_format
        stream.codec_context.time_base = tick = Fraction(1, 1000) if stamps else 1 / Fraction(rate)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if prepare:
            prepare(stream)
        track = None if sound is None else output.add_stream("aac", 44100, layout="mono")
        for index, source in enumerate(frames):
            frame = source.reformat(format=pixel_format)
            frame.pts, frame.time_base = stamps[index] if stamps else index, tick
            for name in {"colorspace", "color_range", "color_primaries", "color_trc"} & set(tags):
                setattr(frame, name, tags[name])
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        if track:
            block = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            block.sample_rate, block.pts = 44100, 0
            output.mux([*track.encode(block), *track.encode(None)])
    return str(path)
