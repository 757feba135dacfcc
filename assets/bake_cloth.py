"""Bakes the sample in Blender: a sheet, pinned at two corners, swings down onto a ball.

    pip install bpy==5.0.1      (Python 3.11)
    python assets/bake_cloth.py assets
"""

import struct
import sys
from pathlib import Path

import bpy

CUTS = 36
FRAMES = 64


def build_scene() -> bpy.types.Object:
    """Returns the sheet."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.35, location=(0.15, 0.1, -0.75))
    bpy.context.object.modifiers.new("ball", "COLLISION")

    bpy.ops.mesh.primitive_grid_add(x_subdivisions=CUTS, y_subdivisions=CUTS, size=2)
    sheet = bpy.context.object
    corners = [v.index for v in sheet.data.vertices if v.co.y > 0.999 and abs(v.co.x) > 0.999]
    sheet.vertex_groups.new(name="pins").add(corners, 1, "REPLACE")
    cloth = sheet.modifiers.new("cloth", "CLOTH")
    cloth.settings.vertex_group_mass = "pins"
    cloth.settings.quality = 10
    cloth.settings.mass = 0.1
    cloth.settings.bending_stiffness = 2
    cloth.point_cache.frame_end = FRAMES
    return sheet


def write_mesh(sheet: bpy.types.Object, path: Path) -> None:
    with path.open("w") as file:
        for vertex in sheet.data.vertices:
            print("v", *(f"{x:.9g}" for x in vertex.co), file=file)
        for polygon in sheet.data.polygons:
            print("f", *(index + 1 for index in polygon.vertices), file=file)


def write_cache(sheet: bpy.types.Object, path: Path) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<12siiffi", b"POINTCACHE2", 1, len(sheet.data.vertices), 1, 1, FRAMES))
        for frame in range(1, FRAMES + 1):
            bpy.context.scene.frame_set(frame)
            for vertex in sheet.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices:
                file.write(struct.pack("<3f", *vertex.co))


def main() -> None:
    folder = Path(sys.argv[1])
    sheet = build_scene()
    write_mesh(sheet, folder / "cloth.obj")
    write_cache(sheet, folder / "cloth.pc2")


if __name__ == "__main__":
    main()
