from typing import Annotated, Literal

from typer import Option

from replate.cli import arguments, options
from replate.passes import OUTPUT_PASSES


@options.job_command
def edit(
    plate: options.Plate,
    keys: options.Keys = None,
    matte: Annotated[str | None, Option(metavar="SEQUENCE", help="White allows the edit.")] = None,
    holdout: Annotated[str | None, Option(metavar="SEQUENCE", help="White protects, and marks an occluder.")] = None,
    region: Annotated[Literal["auto", "matte", "full"], Option(help="Where the edit may reach.")] = "auto",
    passes: options.Passes = None,
    passes_from: Annotated[
        str | None, Option(metavar="RESULT", help="The passes that pass keys were painted on.")
    ] = None,
    changed: Annotated[
        str | None, Option(metavar="NAMES", help="The passes that picture keys change; else detected.")
    ] = None,
    layer: options.Layer = None,
    key_colorspace: options.KeyColorspace = None,
    interleave: options.Interleave = None,
    ref_guidance: options.RefGuidance = 1.0,
    movie: options.Movie = None,
) -> options.Fields:
    """Carry the change in one or more keys through a shot."""
    return {
        "plate": plate,
        "keys": arguments.keys(keys or ()),
        "matte": matte,
        "holdout": holdout,
        "region": region,
        "passes": arguments.names(passes, OUTPUT_PASSES),
        "passes_from": passes_from,
        "changed": arguments.names(changed),
        "layer": layer,
        "key_colorspace": key_colorspace,
        "interleave": arguments.names(interleave),
        "ref_guidance": ref_guidance,
        "movie": movie,
    }
