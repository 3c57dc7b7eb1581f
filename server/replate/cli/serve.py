from pathlib import Path
from typing import Annotated

from typer import Option

from replate.service.settings import DEFAULT_ADDRESS, MAX_QUEUE_LENGTH, MAX_UPLOAD_GB, Settings


def serve(
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 picks a free one.")] = DEFAULT_ADDRESS,
    allow: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Read and write only here. Repeat it for more folders.")
    ] = None,
    allow_ocio: Annotated[
        list[Path] | None, Option(exists=True, dir_okay=False, help="A colour configuration that clients may use.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="A PEM certificate. Any address but loopback needs one.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    workers: Annotated[int | None, Option(min=1, max=64, help="One for each GPU by default.")] = None,
    queue: Annotated[Path | None, Option(metavar="FOLDER", help="Keep jobs and transferred files here.")] = None,
    max_queue: Annotated[int, Option(min=1, max=10**6, help="The most unfinished jobs.")] = MAX_QUEUE_LENGTH,
    max_upload_gb: Annotated[float, Option(min=0, max=10**9, help="The most for one input.")] = MAX_UPLOAD_GB,
    log: Annotated[Path | None, Option(metavar="FILE", help="Log to this file, rotated, not to the terminal.")] = None,
    stop: Annotated[bool, Option("--stop", help="Stop the local server, keeping its queue.")] = False,
    private: Annotated[bool, Option("--private", hidden=True)] = False,
) -> None:
    """Run a render server."""
    from replate.client.daemon import stop_server
    from replate.v1.local import queue_dir

    folder = (queue or queue_dir()).resolve()
    if stop:
        print("The server has stopped." if stop_server(folder) else "No server was running.")
        return

    from replate.service import logs, server
    from replate.v1.colour import colour_config

    settings = Settings(
        listen=listen,
        queue=folder,
        allowed=tuple(folder.resolve() for folder in allow or ()),
        colour_configs=(colour_config().location, *(str(file.absolute()) for file in allow_ocio or ())),
        certificate=tls_cert,
        key=tls_key,
        workers=workers,
        queue_length=max_queue,
        upload_bytes=round(max_upload_gb * 10**9),
        private=private,
    )
    logs.start_logging(log)
    server.serve(settings, lambda address: print(f"replate is listening on {address}", flush=True))
