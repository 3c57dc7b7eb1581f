import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Exit, Option, echo

from replate import __version__
from replate.errors import ReplateError
from replate.home import cache_dir, state_dir

LOW_DISK_BYTES = 2 * 10**9


def doctor(
    server: Annotated[str | None, Option(metavar="HOST:PORT", help="The local server by default.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check the device, weights, colour configuration, disk and server, and name the cure for each problem."""
    checks: dict[str, Callable[[], str]] = {
        "device": _device,
        "weights": _weights,
        "colour": _colour,
        "disk": _disk,
        "server": partial(_server, server),
    }
    findings = []
    for name, check in checks.items():
        try:
            ok, text = True, check()
        except (ReplateError, OSError) as error:
            ok, text = False, str(error)
        findings.append({"check": name, "ok": ok, "text": text})
        if not as_json:
            echo(f"{name:<8} {'ok' if ok else 'PROBLEM':<8} {text}")
    if as_json:
        echo(json.dumps(findings, indent=2))
    if not all(finding["ok"] for finding in findings):
        raise Exit(1)


def _device() -> str:
    try:
        import torch
    except (ImportError, OSError) as error:
        raise ReplateError(f"torch cannot be loaded ({error}): install it again with pip") from None
    if torch.cuda.is_available():
        cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        return ", ".join(f"{card.name} ({card.total_memory / 2**30:.0f} GiB)" for card in cards)
    if shutil.which("nvidia-smi") and not torch.version.cuda:
        raise ReplateError(
            f"there is an NVIDIA driver, but torch {torch.__version__} is for CPUs: install a CUDA build"
        )
    if shutil.which("nvidia-smi"):
        raise ReplateError(
            f"torch, built for CUDA {torch.version.cuda}, finds no GPU: check CUDA_VISIBLE_DEVICES and the driver"
        )
    return f"CPU only, torch {torch.__version__}: enough for lite; vrgbx needs a CUDA GPU, here or on a server"


def _weights() -> str:
    from replate.cli.models_inventory import problem_with
    from replate.engines import automatic_choice
    from replate.engines.lite.weights import has_backbone, head_path
    from replate.engines.vrgbx.chosen import chosen_weights

    if not head_path(None).is_file():
        raise ReplateError(f"{head_path(None)} is missing: install replate again")
    chosen = chosen_weights()
    if chosen and (problem := problem_with(chosen)):
        raise ReplateError(f"{problem}; or return to lite with `replate models use lite`")
    lite = "ready" if has_backbone() else "will download 88 MB on first use (or run `replate models pull lite`)"
    return f"auto is {automatic_choice()}; lite {lite}; vrgbx {chosen or 'not chosen (see `replate models`)'}"


def _colour() -> str:
    from replate.media import colour_config_name

    return colour_config_name()


def _disk() -> str:
    for folder in (state_dir(), cache_dir()):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ReplateError(f"{folder} cannot be written ({error.strerror}): set REPLATE_HOME elsewhere") from None
    free = shutil.disk_usage(cache_dir()).free
    if free < LOW_DISK_BYTES:
        raise ReplateError(
            f"{cache_dir()} has {free / 1e6:,.0f} MB free: run `replate cache --clear`, or set REPLATE_HOME elsewhere"
        )
    return f"{free / 1e9:,.0f} GB free for {cache_dir()}"


def _server(address: str | None) -> str:
    from replate.client import Client
    from replate.v1.local import own_token, running_server

    if not address and not running_server():
        own_token()  # none would start with a token that others can read
        return "none is running here; `replate serve` starts one, and so do the add-ons"
    with Client(address) as client:
        found = client.capabilities()
    if found.version != __version__:
        raise ReplateError(
            f"{client.address} runs replate {found.version} and this is {__version__}: "
            "upgrade the older one, and restart the server after its upgrade"
        )
    folders = f"; allowed folders: {', '.join(found.allowed_folders)}" if found.allowed_folders else ""
    return (
        f"{client.address} on {', '.join(worker.device for worker in found.workers)}; auto is "
        f"{found.automatic_engine}; {found.unfinished_jobs} unfinished jobs{folders}"
    )
