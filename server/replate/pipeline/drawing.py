"""Stored X→RGB windows."""

from abc import ABC, abstractmethod

from replate.engines.protocol import OnProgress, RenderWindow
from replate.imaging import Image
from replate.passes import Pass
from replate.pipeline.plan import render_chains
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.work import Work, packed, unpacked


class Drawing(ABC):
    def __init__(self, work: Work) -> None:
        self.work = work
        self.chains = render_chains(work.job)
        self._names: dict[int, str] = {}

    @abstractmethod
    def inputs(self, number: int) -> object:
        """All that decides a window, besides the engine and the window before it."""

    @abstractmethod
    def window(self, number: int) -> tuple[RenderWindow, Arrays]:
        """What the engine is given, and what to store beside its pictures."""

    def is_anchored(self, number: int) -> bool:
        return self.work.job.engine.redraws and self.chains.anchored[number]

    def interleave(self, number: int) -> list[Pass]:
        order, first = self.work.spec.interleave, self.work.job.shot[0]
        return [order[(frame - first) % len(order)] for frame in self.chains.windows[number]] if order else []

    def ensure(self, number: int, on_progress: OnProgress) -> None:
        work, first = self.work, number
        while work.store.get(self.name(first), ()) is None and self.is_anchored(first):
            first -= 1
        for at in range(first, number + 1):
            if work.store.get(self.name(at), ()) is None:
                window, extra = self.window(at)
                pictures = packed(work.load_engine().render(window, work.job.engine, on_progress))
                work.store.put(self.name(at), {str(index): picture for index, picture in enumerate(pictures)} | extra)

    def stored(self, number: int, name: str) -> Image:
        while (arrays := self.work.store.get(self.name(number), [name])) is None:
            self.ensure(number, self.work.pulse)
        return arrays[name]

    def picture(self, frame: int) -> Image:
        """Display-referred, at the work size."""
        number = self.chains.owner[frame]
        return unpacked(self.stored(number, str(self.chains.windows[number].index(frame))))

    def name(self, number: int) -> str:
        first = number
        while first not in self._names and self.is_anchored(first):
            first -= 1
        for at in range(first, number + 1):
            if at not in self._names:
                previous = self._names[at - 1] if self.is_anchored(at) else None
                shared = self.work.engine_identity, self.work.view.identity, self.interleave(at)
                self._names[at] = entry_name(self.work.spec.kind, self.inputs(at), previous, shared)
        return self._names[number]
