"""Checks the plug-in against the Nuke that runs it: `nuke -t selftest.py`. Add -i if you have no render licence."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parent))

from replate_selftest.run import main

sys.exit(main())
