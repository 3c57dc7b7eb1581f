"""SMPTE timecode."""

import re
from dataclasses import dataclass
from fractions import Fraction

DROP_FLAG = 1 << 6
FIELD_MASKS = (0x3F, 0x7F, 0x7F, 0x3F)  # hours, minutes, seconds, frames; the other bits are flags
MAX_RATE = 40  # the packed form has two bits for the tens of frames


def _group(rate: Fraction | None) -> int:
    """At high rates the packed form counts groups of frames, as SMPTE 12M does."""
    return -(-round(rate) // 30) if rate and round(rate) > MAX_RATE else 1


@dataclass(frozen=True)
class Timecode:
    hours: int
    minutes: int
    seconds: int
    frames: int
    drop: bool = False
    user_bits: int = 0

    def __str__(self) -> str:
        return f"{self.hours:02}:{self.minutes:02}:{self.seconds:02}{';' if self.drop else ':'}{self.frames:02}"

    @classmethod
    def parse(cls, text: str) -> "Timecode | None":
        match = re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;.])(\d+)", text)
        return cls(int(match[1]), int(match[2]), int(match[3]), int(match[5]), match[4] != ":") if match else None

    @classmethod
    def unpack(cls, words: tuple[int, int], rate: Fraction | None) -> "Timecode":
        packed, user_bits = words
        fields = (byte & mask for byte, mask in zip(packed.to_bytes(4), FIELD_MASKS, strict=True))
        hours, minutes, seconds, frames = (field // 16 * 10 + field % 16 for field in fields)
        return cls(hours, minutes, seconds, frames * _group(rate), bool(packed & DROP_FLAG), user_bits)

    def pack(self, rate: Fraction | None) -> tuple[int, int]:
        """The binary-coded form in EXR headers."""
        digits = f"{self.hours:02}{self.minutes:02}{self.seconds:02}{self.frames // _group(rate):02}"
        return int(digits, 16) | DROP_FLAG * self.drop, self.user_bits

    def plus(self, count: int, rate: Fraction) -> "Timecode":
        fps = max(round(rate), 1)
        dropped = fps // 15 if self.drop else 0  # labels skipped each minute, except every tenth
        minutes = self.hours * 60 + self.minutes
        index = (minutes * 60 + self.seconds) * fps + self.frames - dropped * (minutes - minutes // 10) + count
        tens, rest = divmod(index, 600 * fps - 9 * dropped)
        index += dropped * (9 * tens + max(rest - dropped, 0) // (60 * fps - dropped))
        seconds, frames = divmod(index, fps)
        return Timecode(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, frames, self.drop, self.user_bits)
