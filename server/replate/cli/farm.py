from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, echo

from replate.errors import ReplateError, UsageError

if TYPE_CHECKING:
    from replate.cli.shot_list import Shot

PASSES_ON_OPTIONS = {"ignore_unknown_options": True}
_JOB_COMMANDS = ("decompose", "edit", "render")


def farm(
    context: Context,
    words: Annotated[list[str], Argument(metavar="SHOTS.csv | edit|decompose|render ...", help="A list, or one job.")],
    template: Annotated[Path, Option(metavar="FILE.json", help="The template to write, on shared storage.")],
    cache: Annotated[
        Path | None, Option(metavar="FOLDER", help="A shared cache; beside the template by default.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier template and outdated results.")] = False,
) -> None:
    """Write an Open Job Description template for one shot or a list of shots.

    For one shot, put `farm --template FILE.json` before its usual command.
    """
    from replate import pipeline
    from replate.cli.shot_list import is_finished
    from replate.farm.template import jobs_folder, write_template

    if template.suffix.lower() not in (".json", ".yaml", ".yml"):
        raise UsageError(f"--template {template} must end in .json")
    if template.exists() and not overwrite:
        raise ReplateError(f"{template} already exists: choose another name, or pass --overwrite")
    jobs, problems = [], []
    for shot in _shots(context, words, overwrite):
        try:
            if not shot.spec:
                raise ReplateError(shot.problem)
            if is_finished(shot.spec):
                echo(f"{shot.name}: finished already")
                continue
            job = pipeline.settle(shot.spec, cache=cache or jobs_folder(template) / "cache")
            jobs.append((shot.name, job))
            echo(f"{shot.name}: {job.engine.name} ({job.engine.licence}) on {job.engine.device}")
        except ReplateError as error:
            problems.append(f"{shot.name}: {error}")
    for problem in problems[:-1]:
        echo(f"replate: {problem}", err=True)
    if problems:
        raise ReplateError(problems[-1])
    echo(f"Wrote {write_template(template, jobs)} steps to {template}." if jobs else "Nothing is left to do.")


def task(
    job_file: Annotated[Path, Argument(metavar="JOB.json", help="Written by `replate farm`.")],
    name: Annotated[str, Argument(metavar="TASK", help="A task of its plan, or `discard` to remove its partial work.")],
) -> None:
    """Run one step of a farm template."""
    from replate import pipeline
    from replate.farm.ticket import read_ticket, run_task

    if name == "discard":
        pipeline.discard(read_ticket(job_file).job)
    else:
        run_task(job_file, name)


def _shots(context: Context, words: list[str], overwrite: bool) -> list[Shot]:
    from replate.cli.shot_list import Shot, read_shots, spec_from_text

    kind, *rest = words
    if kind not in _JOB_COMMANDS:
        if rest:
            raise UsageError(f"{' '.join(words)!r} is neither one shot list nor an edit, decompose or render command")
        return read_shots(Path(kind), overwrite)
    commands: Any = context.find_root().command
    options = commands.get_command(context, kind).make_context(kind, rest, parent=context).params
    if any(options.get(name) for name in ("server", "transfer", "dry_run", "as_json")):
        raise UsageError("a farm job takes none of --server, --transfer, --dry-run and --json")
    spec = spec_from_text(options | {"kind": kind, "overwrite": overwrite})
    return [Shot(Path(spec.output).name, spec)]
