"""The `replate` command. Command modules import heavy libraries inside their functions, so that --help is quick."""

import sys

import typer

from replate.errors import ReplateError

app = typer.Typer(
    help="Repaint or relight one frame of a shot, and carry the change through the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app(prog_name="replate")
    except (ReplateError, OSError) as error:
        sys.exit(f"replate: {error}")
