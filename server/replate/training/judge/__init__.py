"""Trains the network that judges which change each pixel takes, on shots of cut-out cards."""
