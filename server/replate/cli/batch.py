from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from replate.errors import UsageError


def batch(
    shot_list: Annotated[Path, Argument(metavar="SHOTS.csv", help="One job a row; the columns are its options.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Check every shot, estimate time and disk, and stop.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Redo shots whose row or inputs have changed.")] = False,
    server: Annotated[str | None, Option(metavar="HOST:PORT", help="Queue the shots on this server.")] = None,
    transfer: Annotated[bool, Option("--transfer", help="With --server: upload inputs and download results.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print each shot's outcome as JSON.")] = False,
) -> None:
    """Run a list of shots. Finished shots are skipped, and a failure does not stop the others."""
    from contextlib import nullcontext

    from replate.cli.batch_run import Batch, as_json_text, summary
    from replate.cli.shot_list import read_shots
    from replate.client import Client
    from replate.service import local_server

    if transfer and not server:
        raise UsageError("--transfer moves files to and from a server: add --server HOST:PORT")
    shots = read_shots(shot_list, overwrite)
    # Even here a server does the work: it keeps models warm, uses every GPU, and outlives a crash in one shot.
    with nullcontext(server) if server else local_server() as address, Client(address) as client:
        client.capabilities()
        run = Batch(client, transfer, lambda outcome: echo(outcome, err=as_json))
        outcomes = run.check(shots) if dry_run else run.run(shots)
    echo(as_json_text(outcomes) if as_json else summary(outcomes))
    if any(outcome.state == "failed" for outcome in outcomes):
        raise Exit(1)
