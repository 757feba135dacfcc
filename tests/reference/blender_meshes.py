"""Plays what i3d-gpu writes in Blender, and holds it to the sample within the tolerance.

    python tests/reference/blender_meshes.py target/release/i3d-gpu
"""

import math
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

SAMPLE = Path(__file__).parents[2] / "assets" / "cloth.pc2"
TOLERANCE = 0.001
CHECKED = (1, 20, 64)


def load(path: Path) -> bpy.types.Object:
    bpy.ops.wm.obj_import(filepath=str(path), forward_axis="Y", up_axis="Z")
    return bpy.context.selected_objects[0]


def check(mesh: bpy.types.Mesh, frame: int, faces: list[list[int]]) -> None:
    size = 12 * len(mesh.vertices)
    source = struct.iter_unpack("<3f", SAMPLE.read_bytes()[32 + size * (frame - 1) :][:size])
    worst = max(math.dist(vertex.co, wanted) for vertex, wanted in zip(mesh.vertices, source, strict=True))
    assert worst <= TOLERANCE, f"frame {frame} is {worst} off"
    assert [list(polygon.vertices) for polygon in mesh.polygons] == faces


def main(binary: str, folder: Path) -> None:
    def run(*words: object) -> None:
        subprocess.run([binary, *map(str, words), "--quiet", "--force"], check=True)

    faces = [list(polygon.vertices) for polygon in load(SAMPLE.with_suffix(".obj")).data.polygons]
    run("compress", SAMPLE, "--tolerance", TOLERANCE, "-o", folder / "cloth.i3d")

    run("decompress", folder / "cloth.i3d", "-o", folder / "frame_####.obj")
    for frame in CHECKED:
        check(load(folder / f"frame_{frame:04}.obj").data, frame, faces)

    run("decompress", folder / "cloth.i3d", "-o", folder / "frame_####.ply")
    for frame in CHECKED:
        bpy.ops.wm.ply_import(filepath=str(folder / f"frame_{frame:04}.ply"))
        check(bpy.context.selected_objects[0].data, frame, faces)

    run("decompress", folder / "cloth.i3d", "-o", folder / "cloth.npy")
    assert np.load(folder / "cloth.npy").shape == (64, 1 + max(map(max, faces)), 3)
    source = np.frombuffer(SAMPLE.read_bytes()[32:], "<f4").reshape(64, -1, 3).astype(np.float64)
    assert np.linalg.norm(np.load(folder / "cloth.npy") - source, axis=2).max() <= TOLERANCE

    for extension in ("pc2", "mdd"):
        cache = folder / f"back.{extension}"
        run("decompress", folder / "cloth.i3d", "-o", cache, "--write-mesh", folder / "base.obj")
        sheet = load(folder / "base.obj")
        player = sheet.modifiers.new("cache", "MESH_CACHE")
        player.cache_format, player.filepath, player.frame_start = extension.upper(), str(cache), 1
        for frame in CHECKED:
            bpy.context.scene.frame_set(frame)
            check(sheet.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, frame, faces)
    print("Blender plays the OBJ, PLY, PC2 and MDD files, and NumPy reads the array")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
