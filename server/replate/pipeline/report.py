"""`report.html`: one file that opens offline."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import cv2
import jinja2
import numpy as np

from replate.files import written_whole
from replate.imaging import Image, resize
from replate.passes import MASKS, PASSES
from replate.pipeline.job import Job
from replate.pipeline.work import Work
from replate.spec import Result

SHOWN_FRAMES = 5
THUMBNAIL_SIDE = 560
PLOT_POINTS = 500


def shown_frames(job: Job) -> list[int]:
    frames = job.frame_range
    spaced = {frames[round(at)] for at in np.linspace(0, len(frames) - 1, SHOWN_FRAMES)}
    return sorted(spaced.union([key for key in job.key_frames if key in frames][:2]))


def save_thumbnails(work: Work, frame: int, plate: Image, outputs: Mapping[str, Image]) -> None:
    job, view = work.job, work.view
    if frame not in shown_frames(job):
        return
    shape = np.array([job.size[0] * work.sources.plate.clip.pixel_aspect, job.size[1]])
    width, height = np.maximum(shape * min(THUMBNAIL_SIDE / shape.max(), 1), 1).round().astype(int).tolist()
    for name, pixels in {"plate": plate, **outputs}.items():
        small = resize(pixels, (width, height))
        if name in MASKS:
            shown = np.dstack([small] * 3)
        elif is_pass := next((p for p in PASSES if p == (work.sources.first_pass if name == "plate" else name)), None):
            shown = view.show_pass(is_pass, small)
        else:
            shown = view.show(np.abs(small) if name == "residual" else small)
        _, encoded = cv2.imencode(
            ".jpg", np.rint(shown.clip(0, 1)[..., ::-1] * 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 88]
        )
        with written_whole(_thumbnail(job, name, frame)) as partial:
            partial.write_bytes(encoded.tobytes())


def thumbnails(job: Job, frames: Sequence[int]) -> list[Path]:
    return [_thumbnail(job, name, f) for f in shown_frames(job) if f in frames for name in ("plate", *job.spec.outputs)]


def report_page(job: Job, result: Result) -> str:
    names = ["plate", *job.spec.outputs]
    rows = {
        f: [base64.b64encode(_thumbnail(job, name, f).read_bytes()).decode() for name in names]
        for f in shown_frames(job)
    }
    values = list(result.confidence.values())
    lows = (
        [float(part.min()) for part in np.array_split(values, min(len(values), PLOT_POINTS))] if len(values) > 1 else []
    )
    return _template().render(
        result=result,
        job=job,
        names=names if job.spec.plate else ["first pass", *names[1:]],
        rows=rows,
        plot=" ".join(f"{600 * at / (len(lows) - 1):.1f},{100 - 100 * low:.1f}" for at, low in enumerate(lows)),
    )


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("replate.pipeline", "."), autoescape=True)
    return pages.get_template("report.html.j2")


def _thumbnail(job: Job, name: str, frame: int) -> Path:
    return job.scratch / "thumbnails" / f"{name}.{frame}.jpg"
