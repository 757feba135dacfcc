"""Has Blender export a shot as Alembic and USD, and see the same in what i3d-gpu makes of those files.

    python tests/reference/blender_scenes.py target/release/i3d-gpu [FILE...]

Each further file is compared with its round trip in the same way.
"""

import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import bpy
import numpy as np
from numpy.typing import NDArray

FRAMES = 24
CHECKED = (1, 2, 9, 17, FRAMES)
TOLERANCE = 0.001
# Blender keeps an imported normal in 16 bits about its own, and snaps one that is near that.
DEGREES = 2.0 + 1.0

Floats: TypeAlias = NDArray[np.float64]


@dataclass
class Seen:
    """One object in one frame: what must be equal, and what must be near."""

    exact: dict[str, object]
    points: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    normals: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    uvs: list[str] = field(default_factory=list)
    attributes: dict[str, Floats] = field(default_factory=dict)


def key(thing: bpy.types.ID, name: str, values: dict[int, object]) -> None:
    for frame, value in values.items():
        setattr(thing, name, value)
        thing.keyframe_insert(name, frame=frame)


def waving(name: str, parent: bpy.types.Object | None) -> bpy.types.Object:
    thing = bpy.context.object
    thing.name, thing.parent = name, parent
    wave = thing.modifiers.new("wave", "WAVE")
    wave.height, wave.width, wave.speed = 0.15, 0.5, 0.08
    return thing


def build_shot() -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.frame_end = FRAMES
    bpy.ops.object.empty_add()
    rig = bpy.context.object
    key(rig, "scale", {1: (1, 1, 1), FRAMES: (30, 4, 2)})
    key(rig, "rotation_euler", {1: (0, 0, 0), FRAMES: (0.3, 1, 2)})

    bpy.ops.mesh.primitive_grid_add(x_subdivisions=24, y_subdivisions=24)
    cape = waving("cape", rig).data
    cape.shade_smooth()
    for name in ("silk", "wool"):
        cape.materials.append(bpy.data.materials.new(name))
    cape.polygons.foreach_set("material_index", [face.index % 3 // 2 for face in cape.polygons])
    cape.uv_layers.new(name="light")
    paint = cape.color_attributes.new("paint", "BYTE_COLOR", "CORNER")
    paint.data.foreach_set("color", np.linspace(0, 1, 4 * len(paint.data)))

    bpy.ops.mesh.primitive_cylinder_add(vertices=40, location=(3, 0, 0))
    waving("drum", None).data.shade_smooth()
    bpy.context.object.data.set_sharp_from_angle(angle=0.5)

    bpy.ops.mesh.primitive_monkey_add(location=(-3, 0, 0))
    rock = bpy.context.object
    key(rock, "location", {1: (-3, 0, 0), FRAMES: (-3, 5, 1)})
    key(rock, "hide_render", {1: False, 12: True})
    twin = bpy.data.objects.new("twin", rock.data)
    twin.scale = (-5, 5, 5)
    bpy.context.collection.objects.link(twin)

    bpy.ops.mesh.primitive_ico_sphere_add(location=(0, 4, 0))
    waving("growing", None).modifiers.new("build", "BUILD").frame_duration = FRAMES
    bpy.ops.curve.primitive_nurbs_path_add()
    bpy.ops.object.camera_add()
    key(bpy.context.object.data, "lens", {1: 35, FRAMES: 80})


def numbers(items: bpy.types.bpy_prop_collection, name: str, width: int) -> Floats:
    flat = np.empty(len(items) * width, np.float32)
    items.foreach_get(name, flat)
    return flat.reshape(-1, width).astype(np.float64)


def look_at(thing: bpy.types.Object, matrix: Floats) -> Seen:
    seen = Seen({"type": thing.type, "hidden": thing.hide_render})
    data = thing.data
    if thing.type == "CAMERA":
        seen.exact["matrix"] = matrix.tolist()
        seen.exact["lens"] = data.lens
    elif thing.type in ("MESH", "CURVES", "POINTCLOUD") and "position" in data.attributes:
        seen.points = numbers(data.attributes["position"].data, "vector", 3) @ matrix[:3, :3].T + matrix[:3, 3]
    if thing.type == "MESH":
        seen.exact["faces"] = [(list(face.vertices), face.material_index) for face in data.polygons]
        seen.exact["materials"] = [material and material.name for material in data.materials]
        seen.exact["uvs"] = {layer.name: numbers(layer.uv, "vector", 2).tolist() for layer in data.uv_layers}
        seen.uvs = data.uv_layers.keys()
        if data.has_custom_normals:
            seen.normals = numbers(data.corner_normals, "vector", 3)
        seen.attributes = {layer.name: numbers(layer.data, "color", 4) for layer in data.color_attributes}
    return seen


def play(path: Path) -> Iterator[dict[str, Seen]]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".abc":
        bpy.ops.wm.alembic_import(filepath=str(path), as_background_job=False)
    else:
        bpy.ops.wm.usd_import(filepath=str(path))
    for frame in CHECKED:
        bpy.context.scene.frame_set(frame)
        found: dict[str, Seen] = {}
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            name = instance.object.name + (f" in {instance.parent.name}" if instance.is_instance else "")
            found[name] = look_at(instance.object, np.array(instance.matrix_world))
        yield found


def farthest(a: Floats, b: Floats) -> float:
    assert a.shape == b.shape, f"{a.shape} became {b.shape}"
    return float(np.linalg.norm(a - b, axis=1).max(initial=0))


def float_spacing(points: Floats) -> float:
    """What Blender's own matrices and points, in 32 bits, may add."""
    return 1e-6 * float(np.abs(points).max(initial=0))


def assert_same(source: Path, copy: Path) -> None:
    worst, angle, points = 0.0, 0.0, 0
    for frame, ours, theirs in zip(CHECKED, list(play(source)), play(copy), strict=True):
        assert ours.keys() == theirs.keys(), f"{ours.keys()} became {theirs.keys()}"
        for name, a in ours.items():
            b, place = theirs[name], f"{copy.name}, {name}, frame {frame}"
            assert a.exact == b.exact, f"{place}: {[part for part in a.exact if a.exact[part] != b.exact[part]]} differ"
            assert a.attributes.keys() == b.attributes.keys(), place
            assert all(farthest(a.attributes[it], b.attributes[it]) <= 0.01 for it in a.attributes), place
            worst = max(worst, farthest(a.points, b.points) - float_spacing(a.points))
            angle = max(angle, math.degrees(farthest(a.normals, b.normals)))
            assert worst <= TOLERANCE and angle <= DEGREES, f"{place} is {worst} and {angle} degrees off"
            points += len(a.points)
    assert points > 0, f"Blender finds no points in {source.name}"
    print(f"Blender sees {source.name} in {copy.name}: points within {worst:.2g}, normals within {angle:.2f} degrees")


def assert_same_points(source: Path, copy: Path) -> None:
    """Another format has other names, so meshes go by their sizes and places."""
    for ours, theirs in zip(list(play(source)), play(copy), strict=True):
        meshes = [[it.points for it in side.values() if it.exact["type"] == "MESH"] for side in (ours, theirs)]
        for points in meshes[0]:
            gaps = [farthest(points, other) for other in meshes[1] if other.shape == points.shape]
            assert min(gaps, default=math.inf) <= TOLERANCE + float_spacing(points), f"{copy.name}: {gaps}"
        a, b = (next(it for it in side.values() if len(it.points) == 25 * 25) for side in (ours, theirs))
        assert [len(it.attributes) for it in (a, b)] == [1, 1], f"{copy.name} lacks the colours"
        assert [len(it.uvs) for it in (a, b)] == [2, 2], f"{copy.name} lacks a UV set"
    print(f"Blender sees the meshes of {source.name} in {copy.name}")


def main(binary: str, files: list[Path], folder: Path) -> None:
    def round_trip(source: Path, suffix: str) -> Path:
        packed, copy = folder / "packed.i3d", folder / f"copy{suffix}"
        for words in (["compress", source, "--tolerance", TOLERANCE, "-o", packed], ["decompress", packed, "-o", copy]):
            subprocess.run([binary, *map(str, words), "--quiet", "--force"], check=True)
        return copy

    build_shot()
    alembic, usd = folder / "shot.abc", folder / "shot.usdc"
    bpy.ops.wm.alembic_export(filepath=str(alembic), face_sets=True, vcolors=True, as_background_job=False)
    # Alembic has no up axis, and Blender takes it to be y.
    bpy.ops.wm.usd_export(filepath=str(usd), export_animation=True, convert_orientation=True)
    for source in (alembic, usd, *files):
        assert_same(source, round_trip(source, ".abc" if source.suffix == ".abc" else ".usd"))
    assert_same_points(alembic, round_trip(alembic, ".usda"))
    assert_same_points(usd, round_trip(usd, ".abc"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], [Path(name) for name in sys.argv[2:]], Path(scratch))
