"""A weights folder: two renderers, the VAE, the embedded prompts and their config."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from replate.engines.vrgbx.checkpoints import check_prompts, check_renderer, check_vae, read_shapes
from replate.engines.vrgbx.layout import FRAMES_PER_LATENT, PIXELS_PER_TOKEN, Direction, RendererSizes
from replate.errors import ReplateError
from replate.files import digest

FORMAT = 1
CONFIG_FILE = "config.json"
VAE_FILE = "vae.safetensors"
PROMPTS_FILE = "prompts.safetensors"
RENDERER_FILES: dict[Direction, str] = {
    "inverse": "vrgbx_inverse_renderer.safetensors",
    "forward": "vrgbx_forward_renderer.safetensors",
}

Precision = Literal["float32", "bfloat16"]
Side = Annotated[int, Field(gt=0, multiple_of=PIXELS_PER_TOKEN)]


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = Field(ge=1)
    num_heads: int = Field(gt=0)
    dtype: Precision  # of the computation, on a GPU that has it
    timestep_dtype: Precision  # what the timestep was rounded to in training
    window: int = Field(gt=1)
    work_size: tuple[Side, Side]
    steps: int = Field(gt=0)
    guidance: float
    licence: str

    @field_validator("window")
    @classmethod
    def _fills_its_latent_frames(cls, window: int) -> int:
        if window % FRAMES_PER_LATENT != 1:
            raise ValueError("must be 4n+1 frames")
        return window


@dataclass(frozen=True)
class WeightsFolder:
    path: Path
    config: Config
    sizes: RendererSizes  # of the larger renderer
    directions: tuple[Direction, ...]  # both, unless the user has trained only one so far

    @classmethod
    def open(cls, path: Path) -> Self:
        """Check the config and every tensor's name and shape, reading headers only."""
        config = read_config(path)
        directions = tuple(way for way, name in RENDERER_FILES.items() if (path / name).exists()) or (*RENDERER_FILES,)
        renderers = [check_renderer(path / RENDERER_FILES[direction], direction) for direction in directions]
        check_vae(path / VAE_FILE, read_shapes(path / VAE_FILE))
        for sizes in renderers:
            check_prompts(path / PROMPTS_FILE, sizes.text_width)
            if sizes.width % (2 * config.num_heads):
                raise ReplateError(
                    f"{path / CONFIG_FILE}: {config.num_heads} heads do not fit width {sizes.width}: mend num_heads"
                )
        return cls(path, config, max(renderers, key=lambda sizes: sizes.operations(1)), directions)

    def require(self, direction: Direction) -> None:
        if direction not in self.directions:
            raise ReplateError(
                f"{self.path / RENDERER_FILES[direction]} is missing: copy it there, "
                f"or make it with `replate train {direction}`"
            )

    def digest(self) -> str:
        """Reads each file the first time, and again only if it changes."""
        names = (*(RENDERER_FILES[direction] for direction in self.directions), VAE_FILE, PROMPTS_FILE)
        files = (digest(self.path / name) for name in names)
        return hashlib.sha256(" ".join((self.config.model_dump_json(), *files)).encode()).hexdigest()


def read_config(folder: Path) -> Config:
    path = folder / CONFIG_FILE
    if not folder.is_dir():
        raise ReplateError(f"{folder} is not a folder: give a weights folder, which `replate models pull vrgbx` makes")
    if not path.is_file():
        raise ReplateError(
            f"{folder} has no {CONFIG_FILE}, so it is not a weights folder: "
            "make one from downloaded checkpoints with `replate models pull vrgbx --from DIR`"
        )
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise ReplateError(f"{path} has format {fields['format']}, newer than this replate reads: upgrade replate")
        return Config.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        fault = ": ".join(map(str, (*first["loc"][:1], first["msg"].removeprefix("Value error, "))))
        raise ReplateError(f"{path} is not a V-RGBX config ({fault}): mend it, or pull the weights again") from None
    except ValueError as error:
        raise ReplateError(f"{path} is not JSON ({error}): mend it, or pull the weights again") from None
