"""A small shot of our own, rendered with Cycles, and a key that turns its sofa blue."""

from pathlib import Path

PLATE = Path(__file__).with_name("room.mp4")
KEY = Path(__file__).with_name("blue_sofa.png")
KEY_FRAME = 1
