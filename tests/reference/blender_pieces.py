"""Has Blender bake a falling wall and sparks, and find each piece and particle within the bound in every frame.

    python tests/reference/blender_pieces.py target/release/i3d-gpu

Blender takes a matrix apart into a location, angles and a scale. So it shows one that is no true rotation far off.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np
from blender_scenes import Floats, farthest, float_spacing, numbers

FRAMES = 40
PIECES = 48
SPARKS = 1500
TOLERANCES = (0.001, 0.05)


def build_shot() -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.frame_end = FRAMES
    dice = random.Random(1)
    for number in range(PIECES):
        bpy.ops.mesh.primitive_cube_add(size=0.5)
        piece = bpy.context.object
        piece.scale = (1, 0.5, 2) if number % 3 else (1, 1, 1)
        speed, spin = (np.array([dice.uniform(-0.2, 0.2) for _ in range(3)]) for _ in range(2))
        # Every fourth piece tumbles within a hair of gimbal lock.
        if number % 4 == 0:
            spin[1] = 1e-5
        for frame in range(1, FRAMES + 1):
            age = max(0, frame - number // 4)
            piece.location = np.array([number % 8, 0, number // 8 - 0.002 * age**2]) + age * speed
            piece.rotation_euler = np.array([0, math.pi / 2, 0]) + age * spin
            piece.keyframe_insert("location", frame=frame)
            piece.keyframe_insert("rotation_euler", frame=frame)

    bpy.ops.mesh.primitive_plane_add(location=(0, 5, 0))
    bpy.context.object.modifiers.new("sparks", "PARTICLE_SYSTEM")
    sparks = bpy.context.object.particle_systems[0].settings
    sparks.count, sparks.frame_end, sparks.lifetime, sparks.lifetime_random = SPARKS, FRAMES, 20, 0.5
    sparks.normal_factor, sparks.factor_random = 5, 2


def play(path: Path) -> list[dict[str, Floats]]:
    """Each object's points in world space, frame by frame."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".abc":
        bpy.ops.wm.alembic_import(filepath=str(path), as_background_job=False)
    else:
        bpy.ops.wm.usd_import(filepath=str(path))
    frames = []
    for frame in range(1, FRAMES + 1):
        bpy.context.scene.frame_set(frame)
        found = {}
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            if instance.object.type in ("MESH", "POINTCLOUD") and "position" in instance.object.data.attributes:
                matrix = np.array(instance.matrix_world)
                points = numbers(instance.object.data.attributes["position"].data, "vector", 3)
                found[instance.object.name] = points @ matrix[:3, :3].T + matrix[:3, 3]
        frames.append(found)
    return frames


def check(binary: str, source: Path, has_sparks: bool) -> None:
    packed, copy = source.with_suffix(".i3d"), source.with_stem("copy")
    wanted = play(source)
    assert len(wanted[-1]) > PIECES
    assert not has_sparks or max(len(points) for points in wanted[-1].values()) > SPARKS / 5
    for tolerance in TOLERANCES:
        for words in (["compress", source, "--tolerance", tolerance, "-o", packed], ["decompress", packed, "-o", copy]):
            subprocess.run([binary, *map(str, words), "--quiet", "--force"], check=True)
        objects = json.loads(subprocess.check_output([binary, "info", str(packed), "--json"]))["objects"]
        assert sum(bool(it["transform_tolerance"]) for it in objects) == PIECES, "a piece's motion was kept exactly"
        assert has_sparks == any("cloud" in track["forms"] for it in objects for track in it["compressed"])

        worst = 0.0
        for frame, (ours, theirs) in enumerate(zip(wanted, play(copy), strict=True), 1):
            assert ours.keys() == theirs.keys(), f"{copy.name} has other objects in frame {frame}"
            for name, points in ours.items():
                worst = max(worst, farthest(points, theirs[name]) - float_spacing(points))
                assert worst <= tolerance, f"{copy.name}: {name} is {worst} off in frame {frame}"
        print(f"Blender finds all of {source.name} within {worst:.2g} at a tolerance of {tolerance}")


def main(binary: str, folder: Path) -> None:
    build_shot()
    alembic, usd = folder / "shot.abc", folder / "shot.usdc"
    bpy.ops.wm.alembic_export(filepath=str(alembic), as_background_job=False)
    bpy.ops.wm.usd_export(filepath=str(usd), export_animation=True)
    check(binary, alembic, has_sparks=True)
    # Blender's USD has no particles.
    check(binary, usd, has_sparks=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
