"""Where a renderer starts from. Each origin also gives the weights folder its VAE, prompts and config."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from diffusers import WanTransformer3DModel
from safetensors.torch import load_file
from torch import Tensor, nn

from replate.engines.vrgbx import layout, release
from replate.engines.vrgbx.checkpoints import check_base, check_vae, read_shapes
from replate.engines.vrgbx.folder import PROMPTS_FILE, RENDERER_FILES, VAE_FILE, Config, WeightsFolder
from replate.engines.vrgbx.layout import Direction, RendererSizes
from replate.engines.vrgbx.renderer import WORD_ROWS, build_renderer, load_renderer
from replate.engines.vrgbx.storing import store_vae, write_tensors
from replate.errors import ReplateError, UsageError
from replate.files import digest, written_whole
from replate.home import state_dir

OWN_LICENCE = "the user's own"
WAN_HEAD_WIDTH = 128
SMALL_HEAD_WIDTH = 32
SMALL_TEXT_WIDTH = 16
WORD_SCALE = 20  # a prompt's few words must be heard above its 502 empty rows from the first step


class Origin(Protocol):
    fresh: bool
    config: Config

    def describe(self) -> Mapping[str, object]:
        """What both renderers of a folder must have in common."""

    def furnish(self, output: Path) -> None:
        """Write the VAE and the prompts."""

    def renderer(self, direction: Direction) -> WanTransformer3DModel: ...


@dataclass
class Scratch:
    vae: Path
    width: int
    layers: int
    fresh = True

    def __post_init__(self) -> None:
        if self.width % SMALL_HEAD_WIDTH:
            raise UsageError(f"--width {self.width}: use a multiple of {SMALL_HEAD_WIDTH}")
        if not self.vae.is_file():
            raise ReplateError(f"{self.vae} is missing: run `replate train vae` first, or name a VAE with --vae")
        check_vae(self.vae, read_shapes(self.vae))
        small = {"work_size": (96, 64), "window": 13, "steps": 8}
        self.config = _own_config(num_heads=self.width // SMALL_HEAD_WIDTH, **small)

    def describe(self) -> Mapping[str, object]:
        sizes = {"--width": self.width, "--layers": self.layers}
        return {"--start-from": "scratch", "--vae": _by_content(self.vae), **sizes}

    def furnish(self, output: Path) -> None:
        _copy(self.vae, output / VAE_FILE)
        generator = torch.Generator().manual_seed(0)
        prompts = {name: torch.zeros(layout.PROMPT_ROWS, SMALL_TEXT_WIDTH) for name in layout.PROMPTS}
        for rows in prompts.values():
            rows[:WORD_ROWS] = WORD_SCALE * torch.randn(SMALL_TEXT_WIDTH, generator=generator)
        write_tensors({name: rows.bfloat16() for name, rows in prompts.items()}, output / PROMPTS_FILE)

    def renderer(self, direction: Direction) -> WanTransformer3DModel:
        sizes = RendererSizes(self.width, 2 * self.width, self.layers, SMALL_TEXT_WIDTH)
        model = build_renderer(direction, sizes, self.config.num_heads)
        nn.init.zeros_(model.proj_out.weight)
        return model


class Wan:
    """Wan2.1-T2V, from the hub or from a folder of its files."""

    fresh = False

    def __init__(self, source: Path | None) -> None:
        self._source, self._downloads = source, state_dir() / "models" / "wan"
        self._files = release.WanBase.find(source) if source else release.WanBase.download(self._downloads)
        self._sizes = check_base(self._files.transformer)
        self.config = _own_config(num_heads=max(1, self._sizes.width // WAN_HEAD_WIDTH))

    def describe(self) -> Mapping[str, object]:
        return {"--start-from": f"Wan2.1 {_by_content(self._files.transformer)}"}

    def furnish(self, output: Path) -> None:
        from replate.engines.vrgbx.prompts import embed_prompts  # transformers takes seconds to import

        store_vae(self._files.vae, output)
        text = release.TextModel.find(self._source) if self._source else release.TextModel.download(self._downloads)
        write_tensors(embed_prompts(text, self._sizes.text_width), output / PROMPTS_FILE)

    def renderer(self, direction: Direction) -> WanTransformer3DModel:
        tensors = widened(load_file(self._files.transformer), layout.renderer_shapes(direction, self._sizes))
        return load_renderer(tensors, direction, self.config.num_heads, torch.float32)


class Existing:
    """A weights folder. Its licence passes to what is trained from it."""

    fresh = False

    def __init__(self, path: Path) -> None:
        self._folder = WeightsFolder.open(path)
        self.config = self._folder.config

    def describe(self) -> Mapping[str, object]:
        return {"--start-from": f"weights (digest {self._folder.digest()[:12]})"}

    def furnish(self, output: Path) -> None:
        for name in (VAE_FILE, PROMPTS_FILE, *(RENDERER_FILES[direction] for direction in self._folder.directions)):
            _copy(self._folder.path / name, output / name)

    def renderer(self, direction: Direction) -> WanTransformer3DModel:
        self._folder.require(direction)
        tensors = load_file(self._folder.path / RENDERER_FILES[direction])
        return load_renderer(tensors, direction, self.config.num_heads, torch.float32)


def origin_at(path: Path, output: Path) -> Origin:
    if not path.is_dir():
        raise ReplateError(f"--start-from {path} is not a folder: give wan, scratch, or a folder of weights")
    if path.resolve() == output.resolve():
        raise UsageError(f"{output} is both --start-from and --output, which would replace it: choose a new --output")
    is_vrgbx = any((path / name).exists() for name in (PROMPTS_FILE, *RENDERER_FILES.values()))
    return Existing(path) if is_vrgbx else Wan(path)


def widened(base: Mapping[str, Tensor], shapes: layout.Shapes) -> dict[str, Tensor]:
    """Zero weights for the new input channels and the type table, so that it computes what the base model does."""
    new = {
        name: torch.zeros(shapes[name]) for name in ("patch_embedding.weight", "type_token.weight") if name in shapes
    }
    new["patch_embedding.weight"][:, : layout.LATENT_CHANNELS] = base["patch_embedding.weight"]
    return {**base, **new}


def _own_config(**fields: object) -> Config:
    """No text guidance: the objective does not need it, and it doubles the cost of every job."""
    return release.CONFIG.model_copy(update={"guidance": 1.0, "licence": OWN_LICENCE, **fields})


def _by_content(path: Path) -> str:
    return f"(digest {digest(path)[:12]})"


def _copy(source: Path, target: Path) -> None:
    with written_whole(target) as partial:
        shutil.copyfile(source, partial)
