"""Turn the authors' release into a weights folder, which is whole or absent."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from replate.engines.vrgbx import release
from replate.engines.vrgbx.checkpoints import check_renderer
from replate.engines.vrgbx.folder import CONFIG_FILE, PROMPTS_FILE, RENDERER_FILES, WeightsFolder
from replate.engines.vrgbx.release import Checkpoints, TextModel
from replate.errors import ReplateError
from replate.home import state_dir

Say = Callable[[str], None]


def pulled_folder() -> Path:
    return state_dir() / "models" / "vrgbx"


def pull(source: Path | None, say: Say) -> WeightsFolder:
    """From the hub, or from `source`, which is only read. Finished downloads outlive a failure."""
    built, downloads = _beside("partial"), _beside("downloads")
    with _alone():
        _delete(built)
        built.mkdir()
        try:
            _build(built, source, downloads, say)
            WeightsFolder.open(built)
            _delete(pulled_folder())
            built.rename(pulled_folder())
        finally:
            _delete(built)
        _delete(downloads)
    return WeightsFolder.open(pulled_folder())


def remove() -> bool:
    """Delete the pulled weights and any unfinished download. False if there were none."""
    with _alone():
        present = [path for path in (pulled_folder(), _beside("partial"), _beside("downloads")) if path.exists()]
        for path in present:
            _delete(path)
    return bool(present)


def _build(folder: Path, source: Path | None, downloads: Path, say: Say) -> None:
    from replate.engines.vrgbx.storing import store_vae, write_tensors

    say("Fetching the renderers and the VAE")
    checkpoints = Checkpoints.find(source) if source else Checkpoints.download(downloads)
    sizes = [check_renderer(path, direction) for direction, path in checkpoints.renderers.items()]
    store_vae(checkpoints.vae, folder)

    say("Embedding the six prompts")
    text_model = TextModel.find(source) if source else TextModel.download(downloads)
    from replate.engines.vrgbx.prompts import embed_prompts

    write_tensors(embed_prompts(text_model, sizes[0].text_width), folder / PROMPTS_FILE)

    say("Storing the weights")
    for direction, path in checkpoints.renderers.items():
        shutil.copyfile(path, folder / RENDERER_FILES[direction])
    (folder / CONFIG_FILE).write_text(release.CONFIG.model_dump_json(indent=2))


@contextmanager
def _alone() -> Iterator[None]:
    try:
        with FileLock(_beside("lock"), blocking=False):
            yield
    except Timeout:
        raise ReplateError(f"another `replate models` command is changing {pulled_folder()}: wait for it") from None


def _beside(purpose: str) -> Path:
    return pulled_folder().with_name(f".vrgbx.{purpose}")


def _delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
