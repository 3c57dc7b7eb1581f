"""The host's own Qt. Loading the other binding would crash it."""

from typing import TYPE_CHECKING

import nuke

if TYPE_CHECKING or nuke.NUKE_VERSION_MAJOR >= 16:
    from PySide6 import QtCore, QtGui, QtWidgets
else:
    from PySide2 import QtCore, QtGui, QtWidgets

__all__ = ["QtCore", "QtGui", "QtWidgets"]
