"""Turns a studio's EXR renders into a data set. This is the one part of `training` that needs `media`."""
