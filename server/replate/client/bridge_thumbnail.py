"""A small picture of a result, for a host that cannot read EXR outside its viewer."""

from pathlib import Path

import cv2
import numpy as np

from replate import srgb
from replate.files import written_whole
from replate.hostlink.results import THUMBNAIL
from replate.media import convert, open_clip, rec709
from replate.spec import Result

SIDE = 256


def write_thumbnail(result: Result, folder: Path) -> None:
    name = result.job.outputs[0]
    with open_clip(str(folder / result.sequences[name])) as clip:
        rgb = clip.read(sum(result.frames) // 2).rgb
        shape = np.array([rgb.shape[1] * clip.pixel_aspect, rgb.shape[0]])
        width, height = np.ceil(shape * min(SIDE / shape.max(), 1)).astype(int).tolist()
        small = convert(cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA), clip.space, rec709())
    codes = (srgb.encode(small.clip(0, 1)) * 255).round().astype(np.uint8)
    with written_whole(folder / THUMBNAIL) as partial:
        partial.write_bytes(cv2.imencode(".png", codes[..., ::-1])[1].tobytes())
