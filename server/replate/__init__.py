"""Repaint or relight one frame of a shot, and carry the change through the rest."""

__version__ = "0.1.0"
