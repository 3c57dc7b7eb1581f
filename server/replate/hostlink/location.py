"""Where the bridge is. `replate install` rewrites this file in an add-on's copy."""

PYTHON = ""  # the interpreter that replate is installed in
