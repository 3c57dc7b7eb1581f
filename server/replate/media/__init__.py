"""Sequences, movies, colour and EXR output. No other package imports OpenImageIO, PyAV, OpenColorIO or fileseq."""

from replate.media.box import Box
from replate.media.clip import Clip
from replate.media.colour_config import colour_config_digest, colour_config_name
from replate.media.encoding import Kind
from replate.media.exr import COMPRESSIONS, Layer, stored, write_frame
from replate.media.frame import Frame
from replate.media.matte import MATTE_SAMPLES, is_drawn_in_alpha, read_matte
from replate.media.review import REVIEW_SUFFIXES, write_movie
from replate.media.source import files_of, open_clip
from replate.media.space import Space, convert, rec709
from replate.media.timecode import Timecode

__all__ = [
    "COMPRESSIONS",
    "MATTE_SAMPLES",
    "REVIEW_SUFFIXES",
    "Box",
    "Clip",
    "Frame",
    "Kind",
    "Layer",
    "Space",
    "Timecode",
    "colour_config_digest",
    "colour_config_name",
    "convert",
    "files_of",
    "is_drawn_in_alpha",
    "open_clip",
    "read_matte",
    "rec709",
    "stored",
    "write_frame",
    "write_movie",
]
