"""The authors' release: its terms, its settings, and where its files are on the hub or on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from replate.engines.vrgbx.folder import CONFIG_FILE, FORMAT, PROMPTS_FILE, RENDERER_FILES, Config
from replate.engines.vrgbx.layout import Direction
from replate.errors import ReplateError

CONFIG = Config(
    format=FORMAT,
    num_heads=12,
    dtype="bfloat16",
    timestep_dtype="bfloat16",
    window=49,
    work_size=(832, 480),
    steps=50,
    guidance=5.0,
    licence="CC-BY-NC-4.0",
)
TERMS = """\
The V-RGBX checkpoints (Fang et al., arXiv 2512.11799) are licensed under CC BY-NC 4.0:
https://creativecommons.org/licenses/by-nc/4.0/
They are for NON-COMMERCIAL use only, with credit to their authors. Do not use them on paid work.
The Wan2.1 VAE and text encoder that go with them are under Apache-2.0."""

RENDERERS_REPOSITORY = "aleafy/V-RGBX"
WAN_REPOSITORY = "Wan-AI/Wan2.1-T2V-1.3B"
TEXT_REPOSITORY = "Wan-AI/Wan2.1-T2V-1.3B-Diffusers"
VAE_PICKLE = "Wan2.1_VAE.pth"
BASE_FILE = "diffusion_pytorch_model.safetensors"
TEXT_PICKLE = "models_t5_umt5-xxl-enc-bf16.pth"
SEARCH_DEPTH = 4  # reaches into a hub cache: hub/REPOSITORY/snapshots/COMMIT/FILE


@dataclass(frozen=True)
class Checkpoints:
    renderers: dict[Direction, Path]
    vae: Path

    @classmethod
    def download(cls, folder: Path) -> Self:
        _download(RENDERERS_REPOSITORY, list(RENDERER_FILES.values()), folder)
        _download(WAN_REPOSITORY, [VAE_PICKLE], folder)
        return cls.find(folder)

    @classmethod
    def find(cls, folder: Path) -> Self:
        if (folder / PROMPTS_FILE).is_file() and (folder / CONFIG_FILE).is_file():
            raise ReplateError(f"{folder} is a finished weights folder: choose it with `replate models use {folder}`")
        renderers = {role: _find(folder, name, RENDERERS_REPOSITORY) for role, name in RENDERER_FILES.items()}
        return cls(renderers, _find(folder, VAE_PICKLE, WAN_REPOSITORY))


@dataclass(frozen=True)
class WanBase:
    """What the authors trained from."""

    transformer: Path
    vae: Path

    @classmethod
    def download(cls, folder: Path) -> Self:
        _download(WAN_REPOSITORY, [BASE_FILE, VAE_PICKLE], folder)
        return cls.find(folder)

    @classmethod
    def find(cls, folder: Path) -> Self:
        vae = _find(folder, VAE_PICKLE, WAN_REPOSITORY)
        return cls(vae.with_name(BASE_FILE), vae)  # other folders hold files of that name


@dataclass(frozen=True)
class TextModel:
    encoder: Path  # a transformers folder, or the pickle that the authors' set-up downloads
    tokenizer: Path

    @classmethod
    def download(cls, folder: Path) -> Self:
        _download(TEXT_REPOSITORY, ["text_encoder/*", "tokenizer/*"], folder)
        return cls.find(folder)

    @classmethod
    def find(cls, folder: Path) -> Self:
        if _matches(folder, TEXT_PICKLE):
            encoder = _find(folder, TEXT_PICKLE, WAN_REPOSITORY)
            return cls(encoder, _find(encoder.parent, "umt5-xxl/tokenizer.json", WAN_REPOSITORY).parent)
        encoder = _find(folder, "text_encoder/config.json", TEXT_REPOSITORY).parent
        return cls(encoder, _find(encoder.parent, "tokenizer/tokenizer.json", TEXT_REPOSITORY).parent)


def _download(repository: str, patterns: list[str], folder: Path) -> None:
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(repository, allow_patterns=patterns, local_dir=folder / repository)
    except Exception as error:  # the hub's HTTP and storage clients share no base class
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ReplateError(
            f"cannot download {repository} ({cause}): run the command again, or fetch it elsewhere and name its folder"
        ) from None


def _find(folder: Path, name: str, repository: str) -> Path:
    if not folder.is_dir():
        raise ReplateError(f"{folder} is not a folder: give --from the folder that holds the downloaded checkpoints")
    found = _matches(folder, name)
    if not found:
        raise ReplateError(f"{folder} holds no {name}: download it there from {repository}")
    if other := next((path for path in found if not path.samefile(found[0])), None):
        raise ReplateError(f"both {found[0]} and {other} are there: name a folder that holds only one")
    return found[0]


def _matches(folder: Path, name: str) -> list[Path]:
    found = (path for depth in range(SEARCH_DEPTH + 1) for path in folder.glob("*/" * depth + name))
    return sorted(path for path in found if path.is_file())
