"""Runs the package's example in Blender, and holds its file to Blender's own vertices.

    python tests/reference/blender_bake.py
"""

import math
import runpy
import tempfile
from pathlib import Path

import bpy

import i3d_gpu

EXAMPLE = Path(__file__).parents[2] / "bindings" / "python" / "examples" / "bake_selected.py"


def build_scene() -> None:
    """A waving grid and a tumbling cone, both selected, beside the default cube, which is not."""
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.render.fps = 1001, 1030, 25
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=30, y_subdivisions=30, location=(3, 0, 0))
    bpy.context.object.modifiers.new("wave", "WAVE")
    bpy.ops.mesh.primitive_cone_add(location=(0, 5, 1))
    cone = bpy.context.object
    for frame, angle in (1001, 0), (1030, 2):
        cone.rotation_euler.x = angle
        cone.keyframe_insert("rotation_euler", frame=frame)
    bpy.data.objects["Grid"].select_set(True)


def check(file: Path) -> None:
    info = i3d_gpu.info(file)
    assert (info["fps"], info["up_axis"], info["first_frame"], info["frames"]) == (25, "z", 1001, 30)
    assert sorted(each["name"] for each in info["objects"]) == ["Cone", "Grid"]
    for each in info["objects"]:
        clip, tolerance = i3d_gpu.Clip(file, objects=each["name"]), each["compressed"][0]["tolerance"]
        assert (clip.frame(1001) != clip.frame(1017)).any()
        for frame in 1001, 1017, 1030:
            bpy.context.scene.frame_set(frame)
            baked = bpy.data.objects[each["name"]].evaluated_get(bpy.context.evaluated_depsgraph_get())
            pairs = zip(baked.data.vertices, clip.frame(frame), strict=True)
            worst = max(math.dist(baked.matrix_world @ vertex.co, found) for vertex, found in pairs)
            # Blender and NumPy round the world matrix's product differently.
            assert worst <= tolerance + 1e-6, f"{each['name']} is {worst} off in frame {frame}"
            assert [list(face) for face in clip.faces()] == [list(face.vertices) for face in baked.data.polygons]


if __name__ == "__main__":
    build_scene()
    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/shot.blend")
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        check(Path(folder) / "shot.i3d")
    print("the example's bake is within its tolerance")
