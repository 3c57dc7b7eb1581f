"""Carry the keys to a frame and to those on either side, which steady it. Frames made in order share that work."""

from replate.errors import ReplateError
from replate.media import Frame
from replate.pipeline.propagation import Picture, Propagation
from replate.pipeline.windows import steadying_frames
from replate.tracking.carried import Carried
from replate.tracking.steady import Moment, steadied


class Steadying:
    def __init__(self, propagation: Propagation) -> None:
        self.propagation, self.work, self.job = propagation, propagation.work, propagation.work.job
        self._plates: dict[int, Frame] = {}
        self._pictures: dict[int, Picture] = {}

    def plate(self, frame: int) -> Frame:
        if frame not in self._plates:
            self._plates[frame] = self.work.plate(frame)
        return self._plates[frame]

    def carried(self, frame: int) -> Carried:
        """The frame is not a key. The caller may alter the answer."""
        beside = steadying_frames(self.job.shot_range, self.job.key_frames, frame)
        frames = sorted([frame, *beside]) if all(map(self._is_readable, beside)) else [frame]
        pictures, own = list(map(self._picture, frames)), self._picture(frame)
        self.work.notes.warnings += own.warnings
        if not own.sights:
            self.work.notes.beyond_cut.append(frame)
        elif len(pictures) > 1 and all(other.sights.keys() == own.sights.keys() for other in pictures):
            key = min(own.sights, key=lambda key: abs(key - frame))
            outwards = pictures if key < frame else pictures[::-1]
            return steadied(*(Moment(one.sights[key][1], one.carried) for one in outwards))
        return own.carried.copied(own.carried.area)

    def keep_for(self, frame: int | None) -> None:
        """Free all that this frame will not need."""
        needed = () if frame is None else (frame, *steadying_frames(self.job.shot_range, self.job.key_frames, frame))
        self._plates = {at: plate for at, plate in self._plates.items() if at == frame}
        self._pictures = {at: picture for at, picture in self._pictures.items() if at in needed}

    def _picture(self, frame: int) -> Picture:
        if frame not in self._pictures:
            self._pictures[frame] = self.propagation.picture(frame, self.plate(frame).rgb)
        return self._pictures[frame]

    def _is_readable(self, frame: int) -> bool:
        """The faults of a frame that nobody asked for must not stop the job."""
        if frame not in self.job.frame_range:
            try:
                self.plate(frame)
                self.work.mask(self.job.spec.holdout, frame)
            except ReplateError:
                return False
        return True
