"""Where lite's head and backbone are, and what it needs to render. Quick to import: no torch."""

import os
from collections.abc import Collection
from pathlib import Path

from replate.errors import ReplateError
from replate.passes import Pass

HEAD_FILE = "lite-head.safetensors"
SHIPPED_FOLDER = Path(__file__).parent / "shipped"
BACKBONE_REPO = "facebook/dinov2-small"
BACKBONE_FILES = ("config.json", "model.safetensors")
BACKBONE_VARIABLE = "REPLATE_BACKBONE"
HUB_TIMEOUT_SECONDS = 10


def is_lite_folder(folder: Path) -> bool:
    return (folder / HEAD_FILE).is_file()


def head_path(weights: Path | None = None) -> Path:
    folder = weights or SHIPPED_FOLDER
    if not is_lite_folder(folder):
        raise ReplateError(f"{folder} has no {HEAD_FILE}; name a folder that `replate train lite` wrote")
    return folder / HEAD_FILE


def named_backbone(weights: Path | None) -> Path | None:
    if weights and (weights / "backbone").is_dir():
        return weights / "backbone"
    return Path(named) if (named := os.environ.get(BACKBONE_VARIABLE)) else None


def backbone_folder(weights: Path | None = None) -> Path | None:
    """The folder that the user named, else the hub's cached copy, else None. Never uses the network."""
    if named := named_backbone(weights):
        return named
    from huggingface_hub import try_to_load_from_cache

    cached = [try_to_load_from_cache(BACKBONE_REPO, name) for name in BACKBONE_FILES]
    return Path(str(cached[0])).parent if all(isinstance(path, str) for path in cached) else None


def has_backbone(weights: Path | None = None) -> bool:
    folder = backbone_folder(weights)
    return folder is not None and not _absent_files(folder)


def ensure_backbone(weights: Path | None = None) -> Path:
    folder = backbone_folder(weights) or _download_backbone()
    if absent := _absent_files(folder):
        raise ReplateError(f"the backbone folder {folder} has no {' or '.join(absent)}; copy {BACKBONE_REPO} into it")
    return folder


def _absent_files(folder: Path) -> list[str]:
    return [name for name in BACKBONE_FILES if not (folder / name).is_file()]


def _download_backbone() -> Path:
    import huggingface_hub as hub

    verbosity = hub.logging.get_verbosity()
    hub.logging.set_verbosity_error()
    try:
        # This call gives up at once where the hub is out of reach; a download would retry first.
        hub.get_hf_file_metadata(hub.hf_hub_url(BACKBONE_REPO, BACKBONE_FILES[0]), timeout=HUB_TIMEOUT_SECONDS)
        with hub.utils.disable_progress_bars():
            paths = [hub.hf_hub_download(BACKBONE_REPO, name) for name in BACKBONE_FILES]
    except Exception as error:  # the hub's HTTP and storage clients share no base class
        raise ReplateError(
            f"cannot download {BACKBONE_REPO} from the model hub ({type(error).__name__}); go online once, "
            f"or set {BACKBONE_VARIABLE} to a folder that holds its {' and '.join(BACKBONE_FILES)}"
        ) from error
    finally:
        hub.logging.set_verbosity(verbosity)
    return Path(paths[0]).parent


def missing_passes(given: Collection[Pass], has_key: bool) -> str | None:
    """Why lite cannot render from these passes, or None if it can."""
    if "albedo" not in given:
        return "lite cannot render without albedo; add --pass albedo=SEQUENCE"
    if "irradiance" not in given and not (has_key and "normal" in given):
        return "lite has no light to render with; add --pass irradiance=SEQUENCE, or both a normal pass and a --key"
    return None
