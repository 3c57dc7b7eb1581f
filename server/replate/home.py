"""Where state lives: under REPLATE_HOME, or else in the platform's user folders."""

import os
from pathlib import Path

import platformdirs


def state_dir() -> Path:
    return Path(os.environ.get("REPLATE_HOME") or platformdirs.user_data_dir("replate", appauthor=False)).absolute()


def cache_dir() -> Path:
    if os.environ.get("REPLATE_HOME"):
        return state_dir() / "cache"
    return platformdirs.user_cache_path("replate", appauthor=False)
