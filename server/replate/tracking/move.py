"""What is known of a frame from its neighbour on the key's side, before it is aligned with the key."""

from dataclasses import dataclass

from replate.imaging import Image, pixel_grid
from replate.tracking.guide import Guide
from replate.tracking.things import Things


@dataclass(frozen=True)
class Move:
    previous: Guide
    frame: Guide
    flow: Image  # back to the previous
    before: Image  # the previous one's sources
    stranger: Image  # its strangers, moved by the flow
    light: Image  # at half size
    things: Things  # of the previous

    @property
    def was_still(self) -> bool:
        """Much of the previous frame lay just where the key has it."""
        return bool((self.before[::8, ::8] == pixel_grid(self.frame.size)[::8, ::8]).mean() > 0.2)
