import math

from replate.engines import has_gpu
from replate.engines.lite.weights import head_path
from replate.engines.protocol import EngineRequest, EngineSettings, Size
from replate.files import digest

PATCH = 14
TRAINED_AREA = 448 * 252
RENDER_AREA = 1280 * 720
WINDOW = 16


def settle(request: EngineRequest) -> EngineSettings:
    cuda = request.needs_model and has_gpu()
    return EngineSettings(
        name="lite",
        weights=str(request.weights) if request.weights else None,
        weights_digest=digest(head_path(request.weights)),
        licence="the user's own" if request.weights else "Apache-2.0",
        device="cuda" if cuda else "cpu",
        precision="auto",
        work_size=request.work_size or _work_size(request),
        window=WINDOW,
        seed=request.seed,
        steps=1,
        ref_guidance=1.0,
        redraws=False,
        seconds_per_frame=0.02 if cuda else 0.2,
    )


def _work_size(request: EngineRequest) -> Size:
    width, height = request.plate_size
    if request.renders:
        scale = min(math.sqrt(RENDER_AREA / (width * height)), 1)
        return max(round(width * scale), 1), max(round(height * scale), 1)
    patches = math.sqrt(TRAINED_AREA / (width * height)) / PATCH
    return max(round(width * patches), 1) * PATCH, max(round(height * patches), 1) * PATCH
