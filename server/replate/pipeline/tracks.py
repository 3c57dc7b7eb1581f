"""Stored tracks: one entry for each frame and key, each made from its neighbour on the key's side."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from replate.engines.protocol import OnProgress
from replate.imaging import Image, resize
from replate.pipeline.memo import remembered
from replate.pipeline.store import entry_name
from replate.pipeline.work import Work
from replate.tracking.track import Track, guide_size
from replate.tracking.tracker import Guide, Pair, Tracker


class Tracks:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.size = guide_size(work.job.size)
        self._chains: dict[tuple[int, int], list[str]] = {}
        self._guide = remembered(self._read_guide, 2)
        self._tracker = remembered(self._make_tracker, 2)

    def small(self, plate: Image) -> Image:
        """The plate as the tracker sees it."""
        return np.clip(resize(plate, self.size), 0, 1e4 / self.work.view.exposure) * np.float32(self.work.view.exposure)

    def name(self, key: int, frame: int) -> str:
        """It stands for every frame from the key to this one."""
        work, step = self.work, 1 if frame > key else -1
        chain, holdout = self._chains.setdefault((key, step), []), work.sources.mask(work.spec.holdout)
        while len(chain) <= abs(frame - key):
            at = key + step * len(chain)
            inputs = [work.identity(source, at) for source in (work.sources.plate, holdout) if source]
            chain.append(entry_name("track", chain[-1:], inputs, work.view.exposure))
        return chain[abs(frame - key)]

    def get(self, key: int, frame: int) -> Track:
        if frame == key:
            return Track.of_key(self.size)
        while (arrays := self.work.store.get(self.name(key, frame))) is None:
            self.ensure(key, frame, self.work.pulse)
        return Track.unpack(arrays)

    def ensure(self, key: int, frame: int, on_progress: OnProgress) -> None:
        step, start = 1 if frame > key else -1, frame
        while start != key and self.work.store.get(self.name(key, start), ()) is None:
            start -= step
        if start == frame:
            return
        frames, tracker, track = range(start + step, frame + step, step), self._tracker(key), self.get(key, start)

        def pair(at: int) -> Pair:
            return tracker.pair(self._guide(at - step), self._guide(at))

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(pair, frames[0])
            for count, at in enumerate(frames):
                on_progress(count / len(frames))
                current = coming.result()
                if at != frame:
                    coming = reader.submit(pair, at + step)
                stored = tracker.step(track, current).pack()
                self.work.store.put(self.name(key, at), stored)
                track = Track.unpack(stored)

    def rest(self) -> None:
        """Free the frames that it keeps for the next step."""
        self._guide.cache_clear()
        self._tracker.cache_clear()

    def _make_tracker(self, key: int) -> Tracker:
        return Tracker(self._guide(key))

    def _read_guide(self, frame: int) -> Guide:
        holdout = self.work.mask(self.work.spec.holdout, frame)
        return Guide(self.small(self.work.plate(frame).rgb), None if holdout is None else resize(holdout, self.size))
