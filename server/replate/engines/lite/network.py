"""RGB→X: DINOv2 with low-rank adapters, and a convolutional decoder. A head file holds the adapters and decoder."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from replate.engines.lite.backbone import load_backbone
from replate.engines.lite.lighting import diffuse_share
from replate.engines.lite.settings import PATCH, WIDE_AREA, whole_patches
from replate.engines.precision import fast_precision
from replate.errors import ReplateError
from replate.passes import Pass

FORMAT, VERSION = "replate-lite-head", 1
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TAPS = 4  # evenly spaced backbone layers that the decoder reads
OUTPUTS = (3, 1, 1, 3, 3, 4)  # channels of the maps that to_passes splits
NORMAL_X = sum(OUTPUTS[:4])
TYPICAL_LIGHT = 0.65  # encoded irradiance where the decoder outputs zero


@dataclass(frozen=True)
class Design:
    rank: int = 16
    width: int = 192


def resize(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[-2:], mode="bilinear")


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Adapted(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, tokens: Tensor) -> Tensor:
        if torch.is_grad_enabled():  # two thin products spare the gradient of a full matrix
            return self.base(tokens) + self.up(self.down(tokens))
        return F.linear(tokens, self.merged_weight(), self.base.bias)

    def merged_weight(self) -> Tensor:
        return torch.addmm(self.base.weight, self.up.weight, self.down.weight)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.ReLU(), conv(width, width), nn.ReLU(inplace=True), conv(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class Decoder(nn.Module):
    """Tokens say what things are; a pyramid of the picture says where their edges lie."""

    def __init__(self, token_width: int, width: int) -> None:
        super().__init__()
        widths = [width // 6, width // 3, width // 2]  # at 1/2, 1/4 and 1/8 of the picture
        self.pyramid = nn.ModuleList(
            nn.Sequential(conv(a, b, stride=2), nn.ReLU(inplace=True), conv(b, b)) for a, b in pairwise([8, *widths])
        )
        self.project = nn.Conv2d(token_width, width, 1)
        self.place = nn.Conv2d(widths[-1] + 2, width, 1)
        self.context = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1))
        self.coarse = Residual(width)
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise([width, *widths[::-1]]))
        self.refine = nn.ModuleList(Residual(level) for level in widths[::-1])
        self.output = conv(widths[0], sum(OUTPUTS))
        nn.init.zeros_(self.output.weight)

    def forward(self, pictures: Tensor, tokens: Tensor) -> Tensor:
        log = (pictures + 0.04).log()
        grey = log.mean(1, keepdim=True)
        relative = grey - grey.mean((2, 3), keepdim=True)
        maps = torch.cat([4 * pictures - 2, 4 * (log - grey), 2 * relative, grey + 1], 1)
        maps, skips = maps.contiguous(memory_format=torch.channels_last), []
        for level in self.pyramid:
            skips.append(maps := level(maps))
        maps = self.project(tokens) + self.place(torch.cat([resize(maps, tokens), image_plane(tokens)], 1))
        maps = self.coarse(maps + self.context(maps.mean((2, 3), keepdim=True)))
        for narrow, refine, skip in zip(self.narrow, self.refine, skips[::-1], strict=True):
            maps = refine(resize(narrow(maps), skip) + skip)
        return resize(self.output(maps).float().contiguous(), pictures)


def image_plane(like: Tensor) -> Tensor:
    """(B,2,H,W) coordinates, -1 to 1 along the longer side: perspective turns the normals that a pixel can have."""
    batch, _, height, width = like.shape
    y, x = ((2 * torch.arange(n, device=like.device) + 1 - n) / max(height, width) for n in (height, width))
    return torch.stack(torch.meshgrid(y, x, indexing="ij")).expand(batch, -1, -1, -1)


def to_passes(pictures: Tensor, maps: Tensor) -> dict[Pass, Tensor]:
    """Albedo is the picture over the light, which keeps its detail, plus what highlights and clipping hid."""
    light, relief, stray, hidden, normal, material = maps.split(OUTPUTS, 1)
    grey = (pictures.mean(1, keepdim=True) + 0.04).log()
    detail = grey - resize(F.avg_pool2d(grey, 2), grey)  # finer than the decoder draws; `relief` is light's share of it
    light = TYPICAL_LIGHT * (light + relief.sigmoid() * detail).clamp(-3, 2).exp()
    material = material.sigmoid()
    normal = normal + normal.new_tensor([0, 0, 0.5])[:, None, None]
    return {
        "albedo": torch.lerp(pictures / light, hidden.sigmoid(), material[:, 3:] ** 2),
        "normal": normal * (normal.square().sum(1, keepdim=True) + 1e-12).rsqrt() / 2 + 0.5,
        "material": material[:, :3],
        "irradiance": light * (stray / 4).clamp(-1, 1).exp() * diffuse_share(material),
    }


class Network(nn.Module):
    def __init__(self, backbone_folder: Path, design: Design) -> None:
        super().__init__()
        self.design = design
        self.backbone = load_backbone(backbone_folder).requires_grad_(False)
        layers = self.backbone.encoder.layer
        layers = layers[len(layers) // 3 :]  # the first layers find edges and textures, and need no adapting
        # Adapters are stored by position, since transformers renames these modules from time to time.
        linears = {name: module for name, module in layers.named_modules() if isinstance(module, nn.Linear)}
        adapters = [Adapted(linear, design.rank) for linear in linears.values()]
        for name, adapter in zip(linears, adapters, strict=True):
            layers.set_submodule(name, adapter)
        self.head = nn.ModuleDict(
            {
                "down": nn.ModuleList(adapter.down for adapter in adapters),
                "up": nn.ModuleList(adapter.up for adapter in adapters),
                "decoder": Decoder(TAPS * self.backbone.config.hidden_size, design.width),
            }
        )
        self.head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> dict[Pass, Tensor]:
        """(B,3,H,W) display-referred pictures, H and W multiples of PATCH, to encoded passes."""
        return to_passes(pictures, self.maps(pictures))

    @torch.no_grad()
    def freeze(self) -> None:
        """For inference only: merge the adapters and round the weights once, and not for every picture."""
        with fast_precision(self.backbone.device) as precision:
            for name, module in list(self.backbone.named_modules()):
                if isinstance(module, Adapted):
                    module.base.weight = nn.Parameter(module.merged_weight())
                    self.backbone.set_submodule(name, module.base)
            for module in self.modules():
                if isinstance(module, nn.Linear | nn.Conv2d) and torch.is_autocast_enabled(precision.device):
                    module.to(precision.fast_dtype)

    def both_ways(self, pictures: Tensor) -> dict[Pass, Tensor]:
        """The mean of the estimates from the pictures and from smaller mirror images, whose errors differ."""
        height, width = pictures.shape[2:]
        wide = whole_patches(width, height, min(width * height, WIDE_AREA))
        mirrored = self.maps(F.interpolate(pictures.flip(3), wide[::-1], mode="bicubic", antialias=True).clamp(0, 1))
        mirrored[:, NORMAL_X] *= -1
        return to_passes(pictures, (self.maps(pictures) + resize(mirrored.flip(3), pictures)) / 2)

    def maps(self, pictures: Tensor) -> Tensor:
        batch, _, height, width = pictures.shape
        mean, deviation = (pictures.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        with fast_precision(pictures.device):
            states = self.backbone((pictures - mean) / deviation, output_hidden_states=True).hidden_states
            taps = [states[(len(states) - 1) * (tap + 1) // TAPS][:, 1:] for tap in range(TAPS)]
            tokens = torch.cat([F.layer_norm(tap, tap.shape[-1:]) for tap in taps], -1)
            return self.head["decoder"](pictures, tokens.view(batch, height // PATCH, width // PATCH, -1).movedim(3, 1))


def save_head(network: Network, path: Path) -> None:
    tensors = {name: value.half().contiguous().cpu() for name, value in network.head.state_dict().items()}
    facts = {"format": FORMAT, "version": VERSION, **asdict(network.design)}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, {name: str(value) for name, value in facts.items()}))
    partial.replace(path)


def load_network(head: Path, backbone_folder: Path) -> Network:
    try:
        with safe_open(head, "pt") as file:
            facts = file.metadata() or {}
            if int(facts["version"]) > VERSION:
                raise ReplateError(f"{head} was written by a newer replate (head version {facts['version']}); upgrade")
            network = Network(backbone_folder, Design(int(facts["rank"]), int(facts["width"])))
            network.head.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise ReplateError(f"{head} is damaged or is not a lite head; copy or train it again") from error
    except RuntimeError as error:
        raise ReplateError(
            f"{head} does not fit the backbone in {backbone_folder}; use the one it was trained on"
        ) from error
    return network
