"""The metrics that need a pretrained network. Its file is looked for in torch's hub folder, and never fetched."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from replate.errors import ReplateError

I3D_LEAST_FRAMES = 9  # it halves the length three times, then pools over two
FRAMES_AT_ONCE = 8

Network = Callable[..., Tensor]


def _lpips(path: Path, device: torch.device) -> Network:
    from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    metric = LearnedPerceptualImagePatchSimilarity("alex", normalize=True).to(device)  # torchvision finds `path`

    def distance(found: Tensor, true: Tensor) -> Tensor:
        metric.reset()
        for ours, theirs in zip(found.split(FRAMES_AT_ONCE), true.split(FRAMES_AT_ONCE), strict=True):
            metric.update(ours.to(device), theirs.to(device))
        return metric.compute()

    return distance


def _inception(path: Path, device: torch.device) -> Network:
    from torch_fidelity import FeatureExtractorInceptionV3

    model = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], str(path)).to(device)
    return lambda clip: torch.cat([model(part.to(device))[0].cpu() for part in _codes(clip).split(FRAMES_AT_ONCE)])


def _i3d(path: Path, device: torch.device) -> Network:
    model = torch.jit.load(path, map_location=device).eval()

    def features(clip: Tensor) -> Tensor:
        video = _codes(clip).transpose(0, 1)[None].contiguous()  # (1,3,T,H,W)
        return model(video.to(device), rescale=True, resize=True, return_features=True).cpu()

    return features


def _codes(clip: Tensor) -> Tensor:
    return (clip * 255).round().byte()


@dataclass(frozen=True)
class Source:
    url: str
    packages: tuple[str, ...]
    load: Callable[[Path, torch.device], Network]

    @property
    def path(self) -> Path:
        return Path(torch.hub.get_dir(), "checkpoints", self.url.rpartition("/")[2].partition("?")[0])

    def steps_to_install(self) -> list[str]:
        steps = [] if all(map(find_spec, self.packages)) else ["install replate's `metrics` extra"]
        return steps if self.path.is_file() else [*steps, f"save {self.url} as {self.path}"]


SOURCES = {
    "lpips": Source("https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", ("torchvision",), _lpips),
    "fid": Source(
        "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
        ("torchvision", "torch_fidelity"),
        _inception,
    ),
    "fvd": Source("https://www.dropbox.com/s/ge9e5ujwgetktms/i3d_torchscript.pt?dl=1", (), _i3d),
}


def load_networks(metrics: Collection[str], device: torch.device) -> tuple[dict[str, Network], dict[str, str]]:
    """Those that are installed, and how to get each of the others."""
    networks, missing = {}, {}
    for name in filter(metrics.__contains__, SOURCES):
        source = SOURCES[name]
        if steps := source.steps_to_install():
            missing[name] = ", and ".join(steps)
            continue
        try:
            networks[name] = source.load(source.path, device)
        except Exception as error:  # zip, pickle, torch and torchvision each have their own
            raise ReplateError(
                f"{source.path} does not load ({str(error).partition(chr(10))[0]}); "
                f"fetch it again from {source.url}, or leave {name} out of --metrics"
            ) from error
    return networks, missing


class _Given(torch.nn.Identity):
    """Hands torchmetrics features that are already computed, so that every row shares those of the truth."""

    num_features: int


def frechet_distance(found: Tensor, true: Tensor) -> float:
    """Between two sets of features, each (N,F)."""
    from torchmetrics.image.fid import FrechetInceptionDistance

    given = _Given()
    given.num_features = true.shape[1]
    metric = FrechetInceptionDistance(given)
    metric.update(found, real=False)
    metric.update(true, real=True)
    return max(float(metric.compute()), 0.0)
