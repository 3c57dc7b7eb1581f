"""Carry the keys to a frame and to those on either side, which steady it. Frames made in order share that work."""

from replate.errors import ReplateError
from replate.pipeline.memo import remembered
from replate.pipeline.propagation import Picture, Propagation
from replate.pipeline.windows import steadying_frames
from replate.tracking.carried import Carried
from replate.tracking.steady import Moment, steadied


class Steadying:
    def __init__(self, propagation: Propagation) -> None:
        self.propagation, self.work = propagation, propagation.work
        self.plate = remembered(self.work.plate, 2)
        self._pictures: dict[int, Picture] = {}

    def carried(self, frame: int) -> Carried:
        """The frame is not a key. The caller may alter the answer."""
        self._pictures = {at: picture for at, picture in self._pictures.items() if abs(at - frame) < 2}
        before, own, after = self._beside(frame, frame - 1), self.picture(frame), self._beside(frame, frame + 1)
        self._pictures.pop(frame - 1, None)
        self.work.notes.warnings += own.warnings
        if not own.sights:
            self.work.notes.beyond_cut.append(frame)
        if before and after and own.sights and before.sights.keys() == own.sights.keys() == after.sights.keys():
            key = min(own.sights, key=lambda key: abs(key - frame))
            outwards = (before, own, after) if key < frame else (after, own, before)
            return steadied(*(Moment(one.sights[key][1], one.carried) for one in outwards))
        return own.carried.copied(own.carried.area)

    def rest(self) -> None:
        self._pictures.clear()
        self.plate.cache_clear()

    def picture(self, frame: int) -> Picture:
        if frame not in self._pictures:
            self._pictures[frame] = self.propagation.picture(frame, self.plate(frame).rgb)
        return self._pictures[frame]

    def _beside(self, frame: int, beside: int) -> Picture | None:
        job = self.work.job
        if beside not in steadying_frames(job.shot_range, job.key_frames, frame):
            return None
        if beside not in job.frame_range:
            try:
                self.plate(beside), self.work.mask(job.spec.holdout, beside)
            except ReplateError:  # nobody asked for it, so its faults must not stop the job
                return None
        return self.picture(beside)
