"""The options that the job commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Argument, Option

from replate.cli import arguments
from replate.cli.running import run_job

Fields = dict[str, Any]

Plate = Annotated[
    str,
    Argument(
        metavar="PLATE", help="A movie, an image, a folder with one sequence, or a pattern such as shot.####.exr."
    ),
]
Keys = Annotated[
    list[str] | None,
    Option("--key", metavar="FRAME[:PASS]=FILE", help="A painted picture or pass. Repeat for more keys."),
]
Passes = Annotated[
    str | None, Option(metavar="NAMES", help="Passes to write: albedo,normal,material,irradiance,residual, or all.")
]
Layer = Annotated[str | None, Option(metavar="NAME", help="The plate's EXR layer, part or view.")]
KeyColorspace = Annotated[
    str | None, Option(metavar="NAME", help="The keys' colour space, where it is not their own tag.")
]
Interleave = Annotated[
    str | None, Option(metavar="NAMES", help="vrgbx: one pass a frame, repeated, in place of the random draw.")
]
RefGuidance = Annotated[
    float, Option(metavar="SCALE", help="vrgbx: true reference guidance; other than 1, it costs more.")
]
Movie = Annotated[Literal["mp4", "mov"] | None, Option(help="Also write a review movie: H.264 or ProRes.")]


def _shared(
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder for the result.")],
    frames: Annotated[str | None, Option(metavar="A-B", help="The frames to make; all by default.")] = None,
    base: Annotated[
        str | None, Option(metavar="RESULT", help="Redo --frames only; keep this result's other frames.")
    ] = None,
    engine: Annotated[
        Literal["auto", "lite", "vrgbx"], Option(help="auto is vrgbx given a GPU and chosen weights.")
    ] = "auto",
    weights: Annotated[str | None, Option(metavar="DIR", help="A weights folder.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same pixels.")] = 1,
    steps: Annotated[int | None, Option(metavar="N", help="vrgbx: denoising steps, over those of --quality.")] = None,
    quality: Annotated[
        Literal["default", "fast", "draft"], Option(help="vrgbx: fast and draft trade fidelity for speed.")
    ] = "default",
    work_size: Annotated[str | None, Option(metavar="WxH", help="The size that the model works at.")] = None,
    colorspace: Annotated[
        str | None, Option(metavar="NAME", help="The input's OCIO colour space, over its own tag.")
    ] = None,
    compression: Annotated[
        str, Option(metavar="NAME", help="EXR compression, such as zip, piz, dwaa or none.")
    ] = "zip",
    multipart: Annotated[bool, Option("--multipart", help="Write one multi-part EXR a frame.")] = False,
    finish: Annotated[
        Literal["plate", "raw"], Option(help="raw is the model's own output, at the work size.")
    ] = "plate",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier result in the folder.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything, estimate time and disk, and stop.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    server: Annotated[str | None, Option(metavar="HOST:PORT", help="Run on this server, not in this process.")] = None,
    transfer: Annotated[
        bool, Option("--transfer", help="With --server: upload the inputs and download the result.")
    ] = False,
    *,
    own: Fields,
    kind: str,
) -> None:
    fields = own | {
        "kind": kind,
        "output": output,
        "frames": arguments.frame_range(frames),
        "base": base,
        "engine": engine,
        "weights": weights,
        "seed": seed,
        "steps": steps,
        "quality": quality,
        "work_size": arguments.size(work_size),
        "colorspace": colorspace,
        "compression": compression.lower(),
        "multipart": multipart,
        "finish": finish,
        "overwrite": overwrite,
    }
    run_job(fields, server=server, transfer=transfer, dry_run=dry_run, as_json=as_json)


def job_command(own_fields: Callable[..., Fields]) -> Callable[..., None]:
    """Make a command from a function that turns its own options into fields of the job; the shared ones are added."""
    own = inspect.signature(own_fields).parameters
    shared = [p for p in inspect.signature(_shared).parameters.values() if p.kind is not p.KEYWORD_ONLY]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *shared)]

    @wraps(own_fields)
    def command(**given: Any) -> None:
        fields = own_fields(**{name: given.pop(name) for name in own})
        _shared(**given, own=fields, kind=own_fields.__name__)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
