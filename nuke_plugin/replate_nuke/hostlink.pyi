# For the type checker. `replate install nuke` puts a copy of the package itself here.
from replate.hostlink import *  # noqa: F403
