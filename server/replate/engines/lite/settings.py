import hashlib
import math
from pathlib import Path

from replate.engines import has_gpu
from replate.engines.lite.weights import BACKBONE_FILES, has_backbone, head_path, named_backbone
from replate.engines.protocol import EngineRequest, EngineSettings, Size
from replate.files import digest

PATCH = 14
WIDE_AREA = 448 * 252  # the head reads a whole scene well at this size,
CLOSE_AREA = 672 * 378  # and thin things, glass and metal better at this one
RENDER_AREA = 1280 * 720
WINDOW = 16


def settle(request: EngineRequest) -> EngineSettings:
    cuda = request.needs_model and has_gpu()
    return EngineSettings(
        name="lite",
        weights=str(request.weights) if request.weights else None,
        weights_digest=_weights_digest(request.weights),
        licence="the user's own" if request.weights else "Apache-2.0",
        device="cuda" if cuda else "cpu",
        precision="auto",
        work_size=request.work_size or _work_size(request),
        window=WINDOW,
        seed=request.seed,
        steps=1,
        ref_guidance=1.0,
        redraws=False,
        seconds_per_frame=0.02 if cuda else 0.5,
    )


def _weights_digest(weights: Path | None) -> str:
    """Of the head, and of a backbone that the user named. The hub's may not have been fetched yet."""
    head, backbone = digest(head_path(weights)), named_backbone(weights)
    if not backbone or not has_backbone(weights):
        return head
    return hashlib.sha256("".join([head, *(digest(backbone / name) for name in BACKBONE_FILES)]).encode()).hexdigest()


def _work_size(request: EngineRequest) -> Size:
    width, height = request.plate_size
    if request.renders:
        scale = min(math.sqrt(RENDER_AREA / (width * height)), 1)
        return max(round(width * scale), 1), max(round(height * scale), 1)
    below_plate = round(0.8 * width * height)  # only passes smaller than the plate are given its own detail
    return whole_patches(width, height, min(max(below_plate, WIDE_AREA), CLOSE_AREA))


def whole_patches(width: int, height: int, area: int) -> Size:
    """The size of about this shape and area that the backbone's patches fill."""
    patches = math.sqrt(area / (width * height)) / PATCH
    return max(round(width * patches), 1) * PATCH, max(round(height * patches), 1) * PATCH
