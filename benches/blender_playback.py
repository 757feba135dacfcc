"""Plays a shot in Blender from its Alembic, and from its .i3d file through the extension.

    python benches/blender_playback.py i3d-blender.zip SHOT.abc SHOT.i3d

Run it with the Python that has `bpy`. A frame is set and evaluated with its corner normals, but not drawn.
"""

import os
import sys
import tempfile
import time

LAPS = 3


def main(extension: str, archive: str, file: str) -> None:
    import bpy

    bpy.ops.extensions.package_install_files(filepath=extension, repo="user_default", enable_on_install=True)
    print("| File | Importing | Frames a second |\n|---|--:|--:|")
    for path, load in (archive, bpy.ops.wm.alembic_import), (file, bpy.ops.import_scene.i3d):
        bpy.ops.wm.read_homefile(use_empty=True)
        scene = bpy.context.scene
        start = time.perf_counter()
        load(filepath=path)
        loaded = time.perf_counter()
        frames = LAPS * list(range(scene.frame_start, scene.frame_end + 1))
        for frame in frames:
            scene.frame_set(frame)
            for each in bpy.context.evaluated_depsgraph_get().objects:
                if each.type == "MESH":
                    # Blender works out all normals when one is read.
                    each.data.corner_normals[0].vector.copy()
        print(f"| {path} | {loaded - start:.2f} s | {len(frames) / (time.perf_counter() - loaded):.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        # The extension is installed there, and not among the user's own.
        os.environ["BLENDER_USER_RESOURCES"] = home
        main(*map(os.path.abspath, sys.argv[1:]))
