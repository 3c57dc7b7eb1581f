"""The weights folder that `replate models use` recorded."""

import json
from pathlib import Path

from replate.errors import ReplateError
from replate.files import write_text
from replate.home import state_dir

FORMAT = 1


def chosen_weights() -> Path | None:
    try:
        record = json.loads(_record_path().read_bytes())
        if record["format"] > FORMAT:
            raise ReplateError(f"{_record_path()} was written by a newer replate: upgrade, or run `replate models use`")
        return Path(record["weights"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise ReplateError(f"{_record_path()} is damaged: run `replate models use` again") from None


def choose_weights(folder: Path | None) -> None:
    """Record the folder, or forget the choice."""
    if folder is None:
        _record_path().unlink(missing_ok=True)
    else:
        write_text(_record_path(), json.dumps({"format": FORMAT, "weights": str(folder.absolute())}))


def _record_path() -> Path:
    return state_dir() / "chosen_weights.json"
