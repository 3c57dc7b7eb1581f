"""The turn from a render's normals to ours: +X right, +Y up, +Z towards the camera. Normals are row vectors."""

import json
import re
from pathlib import Path

import numpy as np

from replate.errors import ReplateError
from replate.media.aovs import AovFile

FLIP_Z = np.diag([1.0, 1.0, -1.0])
IN_CAMERA = {"camera": np.eye(3), "camera-left-handed": FLIP_Z}
FORM = '{"1001": [[…], […], […], [0, 0, 0, 1]]}'


def usual_camera_file(frame: Path) -> Path:
    return frame.with_name(re.sub(r"(?i)((?<=[._])-)?\d*\.\w+$", "camera.json", frame.name))


def read_cameras(path: Path) -> dict[int, np.ndarray]:
    """The file has a camera-to-world matrix for each frame, as Blender's `matrix_world` prints."""
    try:
        matrices = {int(frame): np.array(rows, float) for frame, rows in json.loads(path.read_bytes()).items()}
    except FileNotFoundError as error:
        raise ReplateError(f"{path} does not exist; correct camera in the channel map") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ReplateError(f"{path} is not a camera file ({error}); write it as JSON: {FORM}") from error
    for frame, matrix in matrices.items():
        if matrix.shape != (4, 4) or not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-4):
            raise ReplateError(f"{path} (frame {frame}) needs four rows, with the position in the last column: {FORM}")
    return {frame: _axes(matrix, f"{path} (frame {frame})") for frame, matrix in matrices.items()}


def header_camera(file: AovFile) -> np.ndarray | None:
    """By OpenEXR's rule the camera looks along +Z, which mirrors a right-handed world. Some renderers keep -Z."""
    if (matrix := file.world_to_camera) is None:
        return None
    axes = _axes(matrix, f"{file.where}: worldToCamera")
    return axes @ FLIP_Z if np.linalg.det(axes) < 0 else axes


def _axes(matrix: np.ndarray, where: str) -> np.ndarray:
    """The camera's axes in the world, one to a column, without the scale of its rig."""
    with np.errstate(all="ignore"):
        axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.02):
        raise ReplateError(f"{where} is not a camera's matrix: its axes are not at right angles; export it again")
    return axes
