import json
from pathlib import Path
from typing import Annotated

from typer import Option, echo

GB = 10**9


def cache(
    limit_gb: Annotated[float | None, Option(min=0, max=10**9, help="Set the size limit, and trim to it.")] = None,
    clear: Annotated[bool, Option("--clear", help="Remove all that no running job is using.")] = False,
    folder: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Another cache, such as a farm's.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show, limit or clear the cache of passes and tracks."""
    from replate.pipeline.store import Store

    store, freed = Store(folder), 0
    if limit_gb is not None:
        store.set_limit(round(limit_gb * GB))
    if clear or limit_gb is not None:
        freed = store.trim(0 if clear else None)
    entries, size = store.usage()
    if as_json:
        facts = {"folder": str(store.root), "entries": entries, "bytes": size, "limit": store.limit, "freed": freed}
        echo(json.dumps(facts, indent=2))
        return
    if freed:
        echo(f"Freed {freed / 1e6:,.1f} MB.")
    echo(f"{entries:,} entries, {size / 1e6:,.1f} MB of {store.limit / GB:,g} GB, in {store.root}")
