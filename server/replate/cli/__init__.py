"""The `replate` command. Command modules import heavy libraries inside their functions, so that --help is quick."""

import sys

import typer

from replate.cli import (
    batch,
    cache,
    dataset,
    decompose,
    demo,
    doctor,
    edit,
    eval,
    farm,
    install,
    jobs,
    models,
    render,
    serve,
    train,
)
from replate.errors import ReplateError, UsageError

app = typer.Typer(
    help="Repaint or relight one frame of a shot, and carry the change through the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(decompose.decompose)
app.command()(edit.edit)
app.command()(render.render)
app.command()(batch.batch)
app.command()(serve.serve)
app.command(context_settings=farm.PASSES_ON_OPTIONS)(farm.farm)
app.command()(farm.task)
app.command()(cache.cache)
app.command()(doctor.doctor)
app.add_typer(jobs.app, name="jobs")
app.command()(dataset.dataset)
app.add_typer(train.app, name="train")
app.command("eval")(eval.evaluate)
app.add_typer(models.app, name="models")
app.add_typer(install.app, name="install")


def main() -> None:
    try:
        app(prog_name="replate")
    except (ReplateError, OSError) as error:
        typer.echo(f"replate: {' '.join(str(error).splitlines())}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
