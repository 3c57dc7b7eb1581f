"""How a shot is cut into windows. They depend on the shot and its keys, never on the frames asked for."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class PassGrid:
    """RGB→X windows: a fixed, overlapping grid, so that passes are reused and never shift under a painted key."""

    shot: range
    length: int

    @property
    def overlap(self) -> int:
        return self.length // 5

    def window(self, number: int) -> range:
        start = number * (self.length - self.overlap)
        return self.shot[start : start + self.length]

    @property
    def last(self) -> int:
        return max(0, -(-(len(self.shot) - self.length) // (self.length - self.overlap)))

    def shares(self, frame: int) -> dict[int, float]:
        """The windows that hold a frame, cross-faded where two do."""
        stride, index = self.length - self.overlap, frame - self.shot.start
        number = min(index // stride, self.last)
        into = index - number * stride
        if number == 0 or into >= self.overlap:
            return {number: 1.0}
        share = (into + 1) / (self.overlap + 1)
        return {number - 1: 1 - share, number: share}

    def covering(self, frames: Sequence[int], neighbours: bool = False) -> list[int]:
        """The windows that hold these frames, and if asked those on either side."""
        held = {number for frame in frames for number in self.shares(frame)}
        steps = (-1, 0, 1) if neighbours else (0,)
        return sorted({number + step for number in held for step in steps if 0 <= number + step <= self.last})


class RenderChains:
    """X→RGB windows: from each key forwards to the next, and from the first key backwards.

    Neighbours share one frame, so a window that starts on no key can start from the end of the one before it.
    """

    def __init__(self, shot: range, keys: Sequence[int], length: int) -> None:
        stops = [*(keys or [shot.start]), shot[-1]]
        chains = [range(start, stop + 1) for start, stop in pairwise(stops)]
        chains.append(range(stops[0], shot.start - 1, -1))
        stride = max(length - 1, 1)
        self.windows: list[range] = []
        self.anchored: list[bool] = []  # it continues the window before it in this list
        for chain in chains:
            for start in range(0, len(chain) - 1, stride):
                self.windows.append(chain[start : start + stride + 1])
                self.anchored.append(start > 0)
        if not self.windows:
            self.windows, self.anchored = [shot], [False]
        self.owner = {frame: n for n in reversed(range(len(self.windows))) for frame in self.windows[n]}

    def leading_to(self, frames: Sequence[int]) -> list[int]:
        """The windows that own these frames and all that they are anchored on, in an order to run them."""
        needed: set[int] = set()
        for number in {self.owner[frame] for frame in frames}:
            while number not in needed:
                needed.add(number)
                number -= self.anchored[number]
        return sorted(needed)


def steadying_frames(shot: range, keys: Sequence[int], frame: int) -> tuple[int, ...]:
    """The frames on either side; or none, at the end of the shot and at or beside a key."""
    trio = frame - 1, frame, frame + 1
    return trio[::2] if all(one in shot and one not in keys for one in trio) else ()


def key_shares(keys: Sequence[int], frame: int) -> dict[int, float]:
    """The keys whose look reaches a frame, and how much of it each one gives. `keys` is sorted."""
    after = bisect_left(keys, frame)
    if after == len(keys):
        return {keys[-1]: 1.0} if keys else {}
    if after == 0 or keys[after] == frame:
        return {keys[after]: 1.0}
    share = (frame - keys[after - 1]) / (keys[after] - keys[after - 1])
    return {keys[after - 1]: 1 - share, keys[after]: share}
