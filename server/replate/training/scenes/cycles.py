"""Render settings, and one frame's layers as the arrays that a data set stores."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from .finishes import add_node
from .skies import pixels_of

LAYERS = ("albedo", "normal", "material", "irradiance", "residual")
LEAN = {
    "max_bounces": 6,
    "diffuse_bounces": 2,
    "glossy_bounces": 2,
    "transmission_bounces": 6,
    "caustics_reflective": False,
    "caustics_refractive": False,
    "use_light_tree": False,
    "use_adaptive_sampling": False,
    "use_denoising": False,
    "sample_clamp_indirect": 3,
    "filter_width": 1.3,
}


def set_up(width: int, height: int, samples: int, threads: int, scratch: Path) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    render = scene.render
    render.engine, render.use_persistent_data = "CYCLES", True
    render.resolution_x, render.resolution_y = width, height
    render.threads_mode, render.threads = ("FIXED", threads) if threads else ("AUTO", 1)
    for name, value in {**LEAN, "samples": samples}.items():
        setattr(scene.cycles, name, value)
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.camera.data.clip_start = 0.03
    scene.collection.objects.link(scene.camera)
    layer = bpy.context.view_layer
    for name in ("normal", "diffuse_color", "diffuse_direct", "diffuse_indirect"):
        setattr(layer, f"use_pass_{name}", True)
    layer.cycles.denoising_store_passes = True
    for name in ("albedo", "material"):
        layer.aovs.add().name = name
    composite(scene, scratch)


def composite(scene: bpy.types.Scene, scratch: Path) -> None:
    """Light is denoised apart from colour, so that textures stay sharp and a trainer can recolour them."""
    scene.use_nodes = True
    tree = scene.node_tree
    passes = tree.nodes["Render Layers"].outputs

    def combine(how: str, first: bpy.types.NodeSocket, second: bpy.types.NodeSocket) -> bpy.types.NodeSocket:
        return add_node(tree, "CompositorNodeMixRGB", {1: first, 2: second}, blend_type=how).outputs[0]

    def denoise(noisy: bpy.types.NodeSocket, guide: str, quality: str) -> bpy.types.NodeSocket:
        inputs = {"Image": noisy, "Normal": passes["Normal"], "Albedo": passes[guide]}
        return add_node(tree, "CompositorNodeDenoise", inputs, prefilter="NONE", quality=quality).outputs[0]

    light = combine("ADD", passes["DiffDir"], passes["DiffInd"])
    residual = combine("SUBTRACT", passes["Image"], combine("MULTIPLY", light, passes["DiffCol"]))
    sockets = {
        "albedo": passes["albedo"],
        "normal": passes["Normal"],
        "material": passes["material"],
        "irradiance": denoise(light, "material", "FAST"),
        "residual": denoise(residual, "Denoising Albedo", "FAST"),
    }
    output = add_node(tree, "CompositorNodeOutputFile", {}, base_path=str(scratch))
    output.format.file_format, output.format.color_depth, output.format.exr_codec = "OPEN_EXR", "32", "NONE"
    output.file_slots.clear()
    for name, socket in sockets.items():
        tree.links.new(socket, output.file_slots.new(name))


def read_layer(path: Path) -> np.ndarray:
    image = bpy.data.images.load(str(path))
    pixels = np.nan_to_num(pixels_of(image)[::-1])
    bpy.data.images.remove(image)
    return pixels


def render_frame(pose: Matrix, scratch: Path) -> dict[str, np.ndarray]:
    """Each layer as (3, H, W)."""
    bpy.context.scene.camera.matrix_world = pose
    bpy.ops.render.render()
    layers = {name: read_layer(scratch / f"{name}0001.exr") for name in LAYERS}
    normal = layers["normal"] @ np.array(pose.to_3x3())
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True).clip(1e-3)
    bounded = {"albedo": np.sqrt(layers["albedo"].clip(0)), "normal": normal / 2 + 0.5, "material": layers["material"]}
    packed = {name: (values.clip(0, 1) * 255).round().astype(np.uint8) for name, values in bounded.items()}
    packed |= {name: layers[name].clip(0, 1000).astype(np.float16) for name in ("irradiance", "residual")}
    return {name: values.transpose(2, 0, 1) for name, values in packed.items()}
