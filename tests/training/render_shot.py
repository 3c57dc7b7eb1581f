"""Run by a Python with bpy: renders a shot whose answers are known, set up by the script in docs/datasets.md."""

import math
import os
import sys
from pathlib import Path

import bpy

folder, guide = map(Path, sys.argv[1:])
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.engine, scene.render.resolution_x, scene.render.resolution_y = "CYCLES", 96, 64
scene.cycles.samples, scene.cycles.use_denoising = 16, False
scene.render.threads_mode, scene.render.threads = "FIXED", 1
bpy.context.view_layer.name = "set.main"
scene.view_layers.new("extra").samples = 1

# A floor of paint on the left and gold on the right, under an even white sky.
for x, colour, roughness, metallic in ((-50, (0.6, 0.2, 0.1), 0.8, 0), (50, (0.9, 0.7, 0.3), 0.3, 1)):
    bpy.ops.mesh.primitive_plane_add(size=100, location=(x, 0, 0))
    material = bpy.data.materials.new("floor")
    material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    for name, value in {"Base Color": (*colour, 1), "Roughness": roughness, "Metallic": metallic}.items():
        inputs[name].default_value = value
    bpy.context.object.data.materials.append(material)
scene.world = bpy.data.worlds.new("sky")
scene.world.use_nodes = True
scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (1, 1, 1, 1)

bpy.ops.object.camera_add(location=(0, -3, 3))
scene.camera = bpy.context.object
scene.camera.scale = (2, 2, 2)
scene.frame_start, scene.frame_end = 1001, 1002
for frame, tilt, turn in ((1001, 30, 0), (1002, 50, 5)):
    scene.camera.rotation_euler = (math.radians(tilt), math.radians(turn), 0)
    scene.camera.keyframe_insert("rotation_euler", frame=frame)
if bpy.app.version >= (5, 0):
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)

scene.render.filepath = str(folder / "beauty.")
exec(guide.read_text(encoding="utf-8").split("```python")[1].split("```")[0])
bpy.ops.render.render(animation=True)
sys.stdout.flush()
os._exit(0)
