"""The scene generator. It runs as `python -m scenes` in an environment with bpy, so it imports nothing of replate."""
