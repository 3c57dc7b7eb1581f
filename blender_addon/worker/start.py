"""The script that the second Blender runs. The add-on is not enabled there, so it is imported by its path."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("replate_addon", Path(__file__).parents[1] / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    status = importlib.import_module("replate_addon.worker").run(Path(sys.argv[-1]))
    os._exit(status)  # as a Python module, Blender can hang on its way out
