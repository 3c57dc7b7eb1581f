"""Runs under bpy: installs the zip, then runs each check that is named on standard input."""

import faulthandler
import importlib
import json
import os
import sys
import traceback

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
faulthandler.enable()

import bpy  # noqa: E402

bpy.ops.extensions.package_install_files(filepath=sys.argv[2], repo="user_default", enable_on_install=True)

import desk  # noqa: E402

for line in sys.stdin:
    module, name = line.split()
    try:
        desk.reset()
        getattr(importlib.import_module(module), name)()
        failure = ""
    except Exception:
        failure = traceback.format_exc()
    print(json.dumps(failure), file=replies, flush=True)
desk.session.close()
os._exit(0)
