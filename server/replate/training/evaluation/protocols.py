"""What an engine is asked to do with one clip, and the guesses without a model that it has to beat."""

import random
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from replate.engines.protocol import Engine, EngineSettings, RenderWindow, WindowKey
from replate.passes import PASSES, Pass
from replate.training.clips import Clip

PICTURE = "rgb"
UNABLE = {
    ("lite", "no albedo"): "lite cannot draw without albedo",
    ("lite", "albedo on the first frame"): "lite cannot draw without albedo",
    ("lite", "irradiance on the first frame"): "lite takes a pass on every frame or on none",
}


@dataclass(frozen=True)
class Row:
    target: str  # a pass, or PICTURE
    method: str
    is_baseline: bool = False


def keyed_window(picture: Tensor, passes: Mapping[Pass, Tensor]) -> RenderWindow:
    """The first frame is the key, as in the paper."""
    key = WindowKey(0, picture, {name: frames[0] for name, frames in passes.items()})
    return RenderWindow(len(passes["albedo"]), passes, [key])


def scored(target: str, frames: Tensor) -> Tensor:
    """A key gives the first picture away. No picture row is scored on it, so all are scored on the same frames."""
    return frames[1:] if target == PICTURE else frames


def mean_colour(frames: Tensor) -> Tensor:
    return frames.mean((0, 2, 3), keepdim=True)


def with_gain(found: Tensor, true: Tensor) -> Tensor:
    """One least-squares gain for each channel of the whole clip."""
    return found * mean_colour(found * true) / mean_colour(found * found).clamp(min=1e-12)


@dataclass
class Trial:
    """One clip. Nothing is computed until a row is asked for, and the clip is decomposed at most once."""

    engine: Engine
    settings: EngineSettings
    clip: Clip
    usual: Mapping[str, Tensor]  # each target's mean colour over all of the clips

    def rows(self, protocols: Collection[str]) -> dict[Row, Callable[[], Tensor]]:
        rows: dict[Row, Callable[[], Tensor]] = {}
        if "passes" in protocols:
            for name in PASSES:
                rows |= self._pass_rows(name) | self._constants(name)
        if pictures := {Row(PICTURE, way): draw for protocol, way, draw in self._pictures() if protocol in protocols}:
            held = {Row(PICTURE, "the key, repeated", True): lambda: self.clip[PICTURE][:1]}
            rows |= pictures | held | self._constants(PICTURE)
        return rows

    def _pass_rows(self, name: Pass) -> dict[Row, Callable[[], Tensor]]:
        rows = {Row(name, "RGB→X"): lambda: self._decomposed[name]}
        if name == "albedo":
            rows[Row(name, "RGB→X, gain fitted")] = lambda: with_gain(self._decomposed[name], self.clip[name])
        return rows

    def _constants(self, target: str) -> dict[Row, Callable[[], Tensor]]:
        return {
            Row(target, "one colour for all clips", True): lambda: self.usual[target],
            Row(target, "each clip's mean colour", True): lambda: mean_colour(scored(target, self.clip[target])),
        }

    def _pictures(self) -> Iterator[tuple[str, str, Callable[[], Tensor]]]:
        key, true = self.clip[PICTURE][0], {name: self.clip[name] for name in PASSES}
        yield "no-key", "X→RGB, no key", lambda: self._render(RenderWindow(len(self.clip[PICTURE]), true))
        yield "key", "X→RGB, with the key", lambda: self._render(keyed_window(key, true))
        yield "cycle", "RGB→X→RGB", lambda: self._render(keyed_window(key, self._decomposed))
        yield "dropped", "no albedo", lambda: self._without("albedo", on_first=False)
        yield "first-frame", "albedo on the first frame", lambda: self._without("albedo", on_first=True)
        yield "dropped", "no irradiance", lambda: self._without("irradiance", on_first=False)
        yield "first-frame", "irradiance on the first frame", lambda: self._without("irradiance", on_first=True)

    @cached_property
    def _decomposed(self) -> dict[Pass, Tensor]:
        return self.engine.decompose(self.clip[PICTURE], PASSES, self.settings, lambda _: None)

    def _render(self, window: RenderWindow) -> Tensor:
        return self.engine.render(window, self.settings, lambda _: None)

    def _without(self, dropped: Pass, on_first: bool) -> Tensor:
        """Both forms share one draw of the other passes, so they differ in the first frame alone."""
        pictures = self.clip[PICTURE]
        kept = {name: self.clip[name] for name in PASSES if name != dropped}
        order = random.Random(self.settings.seed).choices(list(kept), k=len(pictures))
        if on_first:
            order[0] = dropped
        key = WindowKey(0, pictures[0], {name: self.clip[name][0] for name in (*kept, order[0])})
        return self._render(RenderWindow(len(pictures), kept, [key], order))
