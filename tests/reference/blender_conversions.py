"""Has Blender see the same in a USD or Alembic file and in its conversion to the other format.

    python tests/reference/blender_conversions.py target/release/i3d-gpu FOLDER

The folder is the one that conversions.py filled. Blender adds curves, creases and points that it exports itself.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from blender_scenes import numbers

FRAMES = (1, 3)
# Where Blender differs from the format's own library.
UNLIKE = {
    # It ignores `!resetXformStack!`.
    ("Y_up.usda", "free"): {"points"},
    ("Z_up.usda", "free"): {"points"},
    # It writes hair with the type linear, and reads only the basis.
    ("blender.abc", "hair"): {"curve_type"},
    # It takes repeated points for a closed curve only in USD.
    ("blender.usda", "closed_NURBS"): {"points", "cyclic"},
}


def add_curve(name: str, kind: str, is_cyclic: bool) -> None:
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    spline = curve.splines.new(kind)
    controls = spline.bezier_points if kind == "BEZIER" else spline.points
    controls.add(4)
    for index, control in enumerate(controls):
        control.co = (index, index % 2, index**2 / 4, 1)[: len(control.co)]
        if kind == "BEZIER":
            control.handle_left_type = control.handle_right_type = "AUTO"
    spline.use_cyclic_u, spline.use_endpoint_u, spline.order_u = is_cyclic, not is_cyclic, 4
    bpy.context.collection.objects.link(bpy.data.objects.new(name, curve))


def export_shot(folder: Path) -> list[Path]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    for kind in ("POLY", "BEZIER", "NURBS"):
        add_curve(f"open_{kind}", kind, False)
        add_curve(f"closed_{kind}", kind, True)
    hair = bpy.data.hair_curves.new("hair")
    hair.add_curves([4, 5])
    hair.attributes["position"].data.foreach_set("vector", np.sin(np.arange(27)))
    hair.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", np.linspace(0.1, 0.5, 9))
    bpy.context.collection.objects.link(bpy.data.objects.new("hair", hair))
    bpy.ops.mesh.primitive_cone_add(vertices=5, location=(1, 2, 3))
    cone = bpy.context.object
    cone.modifiers.new("smooth", "SUBSURF")
    cone.data.attributes.new("crease_edge", "FLOAT", "EDGE").data.foreach_set("value", [1, 0] * 5)

    alembic, usd = folder / "blender.abc", folder / "blender.usda"
    bpy.ops.wm.alembic_export(filepath=str(alembic), end=1, subdiv_schema=True, as_background_job=False)
    bpy.ops.wm.usd_export(filepath=str(usd))
    return [alembic, usd]


def look_at(thing: bpy.types.Object) -> dict[str, Any]:
    data, matrix = thing.data, np.array(thing.matrix_world)
    points = numbers(data.attributes["position"].data, "vector", 3) @ matrix[:3, :3].T + matrix[:3, 3]
    seen: dict[str, Any] = {"type": thing.type, "points": (points.round(4) + 0).tolist()}
    if thing.type == "MESH":
        seen["normals"] = (numbers(data.polygons, "normal", 3) @ matrix[:3, :3].T).round(3).tolist()
        creases = data.attributes.get("crease_edge")
        seen["creases"] = sorted(sorted(it.vertices) for it in data.edges if creases and creases.data[it.index].value)
    elif thing.type == "CURVES":
        for name in ("curve_type", "cyclic"):
            found = data.attributes.get(name)
            seen[name] = [int(it.value) for it in found.data] if found else [0] * len(data.curves)
    return seen


def look(path: Path) -> list[dict[str, dict[str, Any]]]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".abc":
        bpy.ops.wm.alembic_import(filepath=str(path), as_background_job=False)
    else:
        bpy.ops.wm.usd_import(filepath=str(path))
    frames = []
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        things = [it for it in bpy.context.evaluated_depsgraph_get().objects if it.type != "EMPTY"]
        frames.append({it.name.split(".")[0].removesuffix("Shape"): look_at(it) for it in things})
    return frames


def assert_same(source: Path, copy: Path) -> None:
    for wanted, found in zip(look(source), look(copy), strict=True):
        assert wanted and wanted.keys() == found.keys(), f"{copy.name}: {wanted.keys() ^ found.keys()}"
        for name, seen in wanted.items():
            for part in seen.keys() - UNLIKE.get((source.name, name), set()):
                place = f"{copy.name}, {part} of {name}"
                assert found[name].get(part) == seen[part], f"{place}: {seen[part]} became {found[name].get(part)}"
    print(f"Blender sees the {len(wanted)} objects of {source.name} in {copy.name}")


def main(binary: str, folder: Path) -> None:
    sources = [folder / name for name in ("Y_up.usda", "Z_up.usda", "made.abc")]
    for source in sources + export_shot(folder):
        packed = folder / "packed.i3d"
        copy = source.with_name(source.name + (".usda" if source.suffix == ".abc" else ".abc"))
        for words in (["compress", source, "--tolerance", 0, "-o", packed], ["decompress", packed, "-o", copy]):
            subprocess.run([binary, *map(str, words), "--quiet", "--force"], check=True)
        assert_same(source, copy)
    for name in ("cloud.usda", "cloud.abc"):
        (seen,) = look(folder / name)[0].values()
        assert seen["type"] == "POINTCLOUD" and len(seen["points"]) == 3, f"{name}: {seen}"


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
