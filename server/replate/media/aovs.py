"""A renderer's EXR frame, whose layers are wanted several at a time. Each part is decoded once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import OpenImageIO as oiio

from replate.errors import ReplateError
from replate.media import tags
from replate.media.box import Box, check_size, place
from replate.media.channels import ALPHAS, COLOUR_SETS
from replate.media.encoding import Encoding, Reading
from replate.media.files import damaged
from replate.media.frame import develop
from replate.media.image_file import exr_parts, has_last_rows, open_reader
from replate.media.space import DATA

Channels = tuple[int, tuple[int, ...]]  # a part, and one or three of its channels


class AovFile:
    def __init__(self, reader: oiio.ImageInput, where: str) -> None:
        if reader.format_name() != "openexr":
            raise ReplateError(f"{where} is not an EXR; render the shot as multi-layer EXR")
        self._reader, self._specs, self.where = reader, exr_parts(reader), where
        first = self._specs[0]
        self.display = Box(first.full_x, first.full_y, first.full_width, first.full_height)
        self.pixel_aspect: float = first.get_float_attribute("PixelAspectRatio", 1.0)
        self.layers: dict[str, Channels] = {}
        self.channels: dict[str, Channels] = {}
        for part, spec in enumerate(self._specs):
            check_size(_window(spec).union(self.display), where)
            if not spec.deep:
                self._list(part, spec)
        if not self.layers:
            raise ReplateError(f"{where} is a deep EXR; flatten it first (in Nuke, with DeepToImage)")

    @classmethod
    @contextmanager
    def open(cls, path: Path, where: str) -> Iterator[Self]:
        with open_reader(path, where) as reader:
            yield cls(reader, where)

    def _list(self, part: int, spec: oiio.ImageSpec) -> None:
        """Channels with no prefix take their part's name. In the first part they are also `rgba`."""
        unprefixed = [*filter(None, [spec.get_string_attribute("name")]), *(["rgba"] if part == 0 else [])]
        layers: dict[str, dict[str, int]] = defaultdict(dict)
        for index, name in enumerate(spec.channelnames):
            prefix, _, component = name.rpartition(".")
            self.channels.setdefault(name, (part, (index,)))
            for layer in [prefix] if prefix else unprefixed:
                self.channels.setdefault(f"{layer}.{component}", (part, (index,)))
                layers[layer][component.lower()] = index
        for layer, components in layers.items():
            names = next((names for names in COLOUR_SETS if set(names) <= set(components)), None)
            lone = sorted(components, key=ALPHAS.__contains__)[:1]
            self.layers.setdefault(layer, (part, tuple(components[name] for name in names or lone)))

    @property
    def world_to_camera(self) -> np.ndarray | None:
        """OpenEXR's standard attribute: (4,4), for row vectors."""
        values = self._specs[0].getattribute("worldToCamera") or self._specs[0].getattribute("worldtocamera")
        return np.reshape(values, (4, 4)) if isinstance(values, tuple) and len(values) == 16 else None

    def encoding(self, layer: Channels, colorspace: str | None, option: str) -> Encoding:
        stated = tags.exr_space(self._specs[layer[0]], self._specs[0])
        return Reading("picture", colorspace, None, option).encoding(stated, None, self.where)

    def check_whole(self) -> None:
        last = len(self._specs) - 1
        if not self._specs[last].deep and not has_last_rows(self._reader, last, self._specs[last]):
            raise damaged(self.where, self._reader.geterror())

    def read(self, wanted: Sequence[Channels]) -> tuple[Mapping[Channels, np.ndarray], int]:
        """Finite float32 (H,W,1 or 3) on the display window, and the most pixels of one layer that were NaN or Inf."""
        found, bad_pixels = {}, 0
        for part in {part for part, _ in wanted}:
            layers = {indices for at, indices in wanted if at == part}
            first, stop = min(map(min, layers)), max(map(max, layers)) + 1
            pixels = self._reader.read_image(part, 0, first, stop, oiio.FLOAT)
            if pixels is None or self._reader.has_error:
                raise damaged(self.where, self._reader.geterror())
            window = _window(self._specs[part])
            for indices in layers:
                layer = develop(pixels.take(np.subtract(indices, first), axis=2), None, False, Encoding(DATA), window)
                found[part, indices] = place(layer.rgb, window, self.display)
                bad_pixels = max(bad_pixels, layer.bad_pixels)
        return found, bad_pixels


def _window(spec: oiio.ImageSpec) -> Box:
    return Box(spec.x, spec.y, spec.width, spec.height)
