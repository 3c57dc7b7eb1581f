"""The engine's view of a weights folder on disk."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from replate.engines.protocol import EngineSettings
from replate.engines.vrgbx.folder import PROMPTS_FILE, RENDERER_FILES, VAE_FILE, WeightsFolder
from replate.engines.vrgbx.models import Part, Weights
from replate.errors import ReplateError


def weights_on_disk(settings: EngineSettings) -> Weights:
    path = Path(str(settings.weights))
    config = WeightsFolder.open(path).config

    def read(part: Part) -> dict[str, Tensor]:
        folder = WeightsFolder.open(path)
        if folder.digest() != settings.weights_digest:
            raise ReplateError(f"the weights in {path} changed after the job was submitted: submit it again")
        if part == "vae" or part == "prompts":
            return load_file(path / (VAE_FILE if part == "vae" else PROMPTS_FILE))
        folder.require(part)
        return load_file(path / RENDERER_FILES[part])

    return Weights(str(path), config.num_heads, config.guidance, config.timestep_dtype, read)
