"""Trainers for the V-RGBX renderers, and for a small VAE to try them with."""
