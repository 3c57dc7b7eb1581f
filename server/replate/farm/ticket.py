"""A settled job as a file on shared storage, and the running of one of its tasks."""

import json
from pathlib import Path

from replate import __version__, pipeline
from replate.errors import ReplateError
from replate.files import write_text
from replate.spec import Record
from replate.v1.colour import colour_config, use_colour_config

FORMAT = 1


class Ticket(Record):
    format: int = FORMAT
    version: str = __version__
    ocio: str
    job: pipeline.Job


def write_ticket(path: Path, job: pipeline.Job) -> None:
    write_text(path, Ticket(ocio=colour_config().location, job=job).model_dump_json(indent=2))


def read_ticket(path: Path) -> Ticket:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT or fields["version"] != __version__:
            raise ReplateError(
                f"{path} was written by replate {fields['version']}, and this host has {__version__}: "
                "install one version on the whole farm, or write the template again"
            )
        return Ticket.model_validate(fields)
    except FileNotFoundError:
        raise ReplateError(f"{path} does not exist on this host: write the template on shared storage") from None
    except (ValueError, KeyError, TypeError):
        raise ReplateError(f"{path} is damaged or is not a farm job: write the template again") from None


def run_task(path: Path, task: str) -> None:
    """Progress and failure are printed in the forms that an Open Job Description host shows."""
    shown = -1

    def on_progress(fraction: float) -> None:
        nonlocal shown
        if int(100 * fraction) > shown:
            shown = int(100 * fraction)
            print(f"openjd_progress: {shown}", flush=True)

    try:
        ticket = read_ticket(path)
        use_colour_config(ticket.ocio)
        pipeline.Runner().run(ticket.job, task, on_progress)
    except ReplateError as error:
        print(f"openjd_fail: {' '.join(str(error).splitlines())}", flush=True)
        raise
    on_progress(1.0)
