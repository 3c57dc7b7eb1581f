"""Run by Nuke Studio when the plug-in's folder is on HIERO_PLUGIN_PATH. menu.py asks for the same."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from replate_nuke import timeline_menu

timeline_menu.install()
