"""Bakes Blender's selected meshes over the scene's frames, in world space, to an .i3d file beside the .blend.

Run it from the Text Editor, or as `blender shot.blend --background --python bake_selected.py`.
"""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

import i3d_gpu


def world_positions(evaluated: Any) -> NDArray[np.float32]:
    vertices = evaluated.data.vertices
    points = np.empty((len(vertices), 3), np.float32)
    vertices.foreach_get("co", points.ravel())
    matrix = np.array(evaluated.matrix_world, np.float32)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def bake_selected(tolerance: str = "0.01%") -> bytes:
    scene = bpy.context.scene
    objects = [each for each in bpy.context.selected_objects if each.type == "MESH"]
    numbers, current = range(scene.frame_start, scene.frame_end + 1), scene.frame_current
    frames: dict[str, list[NDArray[np.float32]]] = {each.name: [] for each in objects}
    faces: dict[str, list[tuple[int, ...]]] = {}
    for number in numbers:
        scene.frame_set(number)
        for each in objects:
            evaluated = each.evaluated_get(bpy.context.evaluated_depsgraph_get())
            frames[each.name].append(world_positions(evaluated))
            if each.name not in faces:
                faces[each.name] = [tuple(polygon.vertices) for polygon in evaluated.data.polygons]
    scene.frame_set(current)
    # Stacking fails if a modifier changes the vertex count; export those objects as Alembic.
    meshes = {name: i3d_gpu.Mesh(np.stack(frames[name]), faces[name]) for name in frames}
    fps = scene.render.fps / scene.render.fps_base
    return i3d_gpu.compress(meshes, frame_numbers=numbers, fps=fps, up_axis="z", tolerance=tolerance)


if __name__ == "__main__":
    Path(bpy.data.filepath or "untitled").with_suffix(".i3d").write_bytes(bake_selected())
