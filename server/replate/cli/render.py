from typing import Annotated

from typer import Option

from replate.cli import arguments, options


@options.job_command
def render(
    sources: Annotated[
        list[str] | None, Option("--pass", metavar="PASS=SEQUENCE", help="Repeat for each pass.")
    ] = None,
    keys: options.Keys = None,
    key_colorspace: options.KeyColorspace = None,
    interleave: options.Interleave = None,
    ref_guidance: options.RefGuidance = 1.0,
    movie: options.Movie = None,
) -> options.Fields:
    """Draw a shot from its passes, with the look of a key."""
    return {
        "sources": arguments.pass_sources(sources or ()),
        "keys": arguments.keys(keys or ()),
        "key_colorspace": key_colorspace,
        "interleave": arguments.names(interleave),
        "ref_guidance": ref_guidance,
        "movie": movie,
    }
