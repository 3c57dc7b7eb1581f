"""What the stock nodes compute, and real image files. Rows run from the top, and nothing lies outside the format."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from ._state import script

RGB = ("rgba.red", "rgba.green", "rgba.blue")
COMPONENTS = {"R": "red", "G": "green", "B": "blue", "A": "alpha"}
ROOT_SHAPE = (30, 50)


@dataclass
class Image:
    shape: tuple
    planes: dict

    def __getitem__(self, channel):
        return self.planes.get(channel, np.zeros(self.shape, np.float32))

    def fitted(self, shape):
        """Pixel for pixel from the bottom left corner."""
        height, width = np.minimum(shape, self.shape)
        planes = {name: np.zeros(shape, np.float32) for name in self.planes}
        for name, plane in planes.items():
            plane[-height:, :width] = self[name][-height:, :width]
        return Image(shape, planes)

    def having(self, planes):
        return Image(self.shape, {**self.planes, **planes})


def evaluate(node, frame, view, errors=True):
    if node is None:
        return Image(ROOT_SHAPE, {})

    def source(number=0, at=frame):
        return evaluate(node.input(number), at, view, errors)

    def knob(name):
        return node[name].fake_at(frame)

    kind = node.Class()
    if node.knob("disable") and knob("disable"):
        return source()
    if kind == "Group":
        return evaluate(next(inner for inner in node.nodes() if inner.Class() == "Output"), frame, view, errors)
    if kind == "Input":
        return evaluate(node.parent().input(knob("number")), frame, view, errors)
    if kind == "Read":
        return _read_node(node, frame, view, errors)
    if kind == "JoinViews":
        return source(script.views.index(view))
    if kind == "RotoPaint":
        return _painted(source(), [stroke for stroke in knob("curves") if stroke[0] in (frame, None)])
    return KERNELS[kind](source, knob, frame)


def _copy(source, knob, frame):
    b, mix = source(0), np.float32(knob("mix"))
    a = source(1).fitted(b.shape)
    pairs = [(knob(f"from{row}"), knob(f"to{row}")) for row in range(4)]
    return b.having({to: a[name] * mix + b[to] * (1 - mix) for name, to in pairs if to != "none"})


def _grade(source, knob, frame):
    image, gains = source(), np.broadcast_to(np.float32(knob("multiply")), 3)
    floor = 0 if knob("black_clamp") else -np.inf
    return image.having({name: np.maximum(image[name] * gain, floor) for name, gain in zip(RGB, gains)})


def _merge(source, knob, frame):
    b, a = source(0), source(1)
    operation = {"multiply": np.multiply, "plus": np.add, "from": np.subtract}[knob("operation")]
    return b.having({name: operation(b[name], a[name]) for name in (*RGB, "rgba.alpha")})


def _shuffle(source, knob, frame):
    image, mappings = source(), knob("mappings")
    assert mappings, "set in1 and out1 before mappings"
    assert all(name in script.layers[knob("in1")] and to in script.layers[knob("out1")] for _, name, to in mappings)
    return image.having({to: image[name] for _, name, to in mappings})


def _checkerboard(source, knob, frame):
    shape = tuple(script.formats[knob("format")][::-1])
    plane = np.float32([0.1, 0.5])[(np.indices(shape) // knob("boxsize")).sum(axis=0) % 2]
    return Image(shape, {**dict.fromkeys(RGB, plane), "rgba.alpha": np.ones_like(plane)})


KERNELS = {
    **dict.fromkeys(("Dot", "Output", "Write"), lambda source, knob, frame: source()),
    "Switch": lambda source, knob, frame: source(int(knob("which"))),
    "FrameHold": lambda source, knob, frame: source(0, knob("firstFrame")),
    "TimeOffset": lambda source, knob, frame: source(0, frame - knob("time_offset")),
    "Copy": _copy,
    "Grade": _grade,
    "Merge2": _merge,
    "Shuffle2": _shuffle,
    "CheckerBoard2": _checkerboard,
}


def _painted(image, strokes):
    """A stroke is (frame or None, (left, top, right, bottom), colour). As in Nuke, it lands in alpha too."""
    planes = {name: image[name].copy() for name in (*RGB, "rgba.alpha")}
    for _, (left, top, right, bottom), colour in strokes:
        for plane, value in zip(planes.values(), (*colour, 1)):
            plane[top:bottom, left:right] = value
    return image.having(planes)


def _path(knob, frame, view):
    folder, _, name = knob.getEvaluatedValue().replace("%V", view).rpartition("/")

    return Path(folder, re.sub(r"%\d*d", lambda mark: mark[0] % frame, name))


def _read_node(node, frame, view, errors):
    own = min(max(round(frame) + node.fake_shift(), node["first"].value()), node["last"].value())
    path = _path(node["file"], own, view)
    if not path.is_file():
        if errors and node["on_error"].value() == "error":
            raise RuntimeError(f"{node.name()}: {path}: Read error: No such file or directory")
        return Image(ROOT_SHAPE, {})
    node["colorspace"]._values[0] = "default (linear)" if path.suffix == ".exr" else "default (sRGB)"
    image = read_file(path)
    if node["raw"].value() or "linear" in node["colorspace"].value():
        return image
    # Deliberately not the server's own curve, as Nuke's lookup tables are not.
    return image.having({name: np.abs(image[name]) ** np.float32(2.2) for name in RGB})


def read_file(path):
    """Names channels, and refuses files, as Nuke's EXR reader does."""
    reader = oiio.ImageInput.open(str(path))
    parts = []
    while reader.seek_subimage(len(parts), 0):
        parts.append((oiio.ImageSpec(reader.spec()), reader.read_image("float")))
    reader.close()
    shared = {(*_windows(spec), spec.get("PixelAspectRatio"), spec.get("openexr:lineOrder")) for spec, _ in parts}
    if len(shared) > 1:
        raise RuntimeError(f"{path}: the parts differ in window, pixel aspect or line order")
    dotted = any("." in name for spec, _ in parts for name in spec.channelnames)
    planes = {}
    for number, (spec, pixels) in enumerate(parts):
        prefixed = len(parts) > 1 and (not dotted or parts[0][0].get("nuke/full_layer_names") == 0)
        part = spec.get("name", "") if prefixed and (number or dotted) else ""
        for index, name in enumerate(spec.channelnames):
            channel = _channel(f"{part}.{name}" if part else name)
            if channel in planes:
                raise RuntimeError(f"{path}: two channels are both {channel}")
            planes[channel] = pixels[..., index]
    return Image(parts[0][1].shape[:2], planes)


def _windows(spec):
    return [(roi.xbegin, roi.xend, roi.ybegin, roi.yend) for roi in (spec.roi, spec.roi_full)]


def _channel(name):
    layer, _, component = name.rpartition(".")
    layer = re.sub(r"\W", "_", layer).lstrip("0123456789")
    return f"{layer or ('rgba' if component in COMPONENTS else 'other')}.{COMPONENTS.get(component, component)}"


def write(node, frame, view):
    path, image = _path(node["file"], frame, view), evaluate(node, frame, view)
    if node["create_directories"].value():
        path.parent.mkdir(parents=True, exist_ok=True)
    if not path.parent.is_dir():
        raise RuntimeError(f"{node.name()}: {path.parent}: No such file or directory")
    assert node["raw"].value(), "the fake writes only raw"
    pixels = np.stack([image[name] for name in script.layers[node["channels"].value()]], axis=-1)
    buffer = oiio.ImageBuf(np.ascontiguousarray(pixels, np.float32))
    assert buffer.write(str(path), "half" if node["datatype"].value() == "16 bit half" else "float")
