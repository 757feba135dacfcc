"""Has Pixar's library compare USD files with what i3d-gpu gives back, in every form that it writes.

    python tests/reference/usd.py target/release/i3d-gpu [FILE...]

Every spec and field must be equal, but for the arrays that have a tolerance. Points are held to theirs in world space,
on the composed stage and in each variant, and extents must enclose them.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, Vt

ASSETS = Path(__file__).parent.parent.parent / "assets"
OUTPUTS = ("usda", "usdc", "usd", "usdz")
DEGREES = 2.0
OF_RANGE = 1e-3
LISTS = ("isExplicit", "explicitItems", "addedItems", "prependedItems", "appendedItems", "deletedItems", "orderedItems")
BOXES = ("extent", "extentsHint")

Array: TypeAlias = np.ndarray[Any, Any]


def add_sheet(stage: Usd.Stage) -> None:
    """A mesh large enough for every kind of compressed array in a binary file, which is remeshed halfway."""
    group = UsdGeom.Xform.Define(stage, "/World/Group")
    sheet = UsdGeom.Mesh.Define(stage, "/World/Group/Sheet")
    sheet.AddRotateXYZOp().Set((30, 40, 50))
    scale, random = sheet.AddScaleOp(), np.random.default_rng(1)
    primvars = UsdGeom.PrimvarsAPI(sheet)
    heat = primvars.CreatePrimvar("heat", Sdf.ValueTypeNames.FloatArray, "vertex")
    for name, kind, values in [
        ("whole", Sdf.ValueTypeNames.FloatArray, np.arange(40.0)),
        ("few", Sdf.ValueTypeNames.DoubleArray, np.resize([0.1, 0.7], 40)),
        ("halves", Sdf.ValueTypeNames.HalfArray, np.resize([0.25, 0.75], 40)),
        ("wide", Sdf.ValueTypeNames.Int64Array, random.integers(-(2**62), 2**62, 40)),
        ("unsigned", Sdf.ValueTypeNames.UIntArray, random.integers(0, 2**32, 40)),
    ]:
        sheet.GetPrim().CreateAttribute(name, kind).Set(values.tolist())
    for frame in range(1001, 1013):
        side = 9 if frame < 1008 else 7
        x, y = (axis.ravel() / side for axis in np.mgrid[:side, :side])
        phase = 5 * x + 3 * y + 0.3 * frame
        points = Vt.Vec3fArray.FromNumpy(np.stack([x, y, 0.1 * np.sin(phase)], 1))
        normals = np.stack([-0.5 * np.cos(phase), -0.3 * np.cos(phase), np.ones_like(x)], 1)
        corners = [v + step for v in range(side * (side - 1)) if (v + 1) % side for step in (0, side, side + 1, 1)]
        sheet.CreatePointsAttr().Set(points, frame)
        sheet.CreateNormalsAttr().Set(
            Vt.Vec3fArray.FromNumpy(normals / np.linalg.norm(normals, axis=1)[:, None]), frame
        )
        sheet.CreateExtentAttr().Set(UsdGeom.PointBased.ComputeExtent(points), frame)
        if frame in (1001, 1008):
            sheet.CreateFaceVertexCountsAttr().Set([4] * (len(corners) // 4), frame)
            sheet.CreateFaceVertexIndicesAttr().Set(corners, frame)
        heat.Set(np.cos(phase).tolist(), frame)
        scale.Set((1, 1, 1 + (frame - 1001) * 0.7), frame)
    model = UsdGeom.ModelAPI.Apply(group.GetPrim())
    for frame in range(1001, 1013):
        model.SetExtentsHint(model.ComputeExtentsHint(UsdGeom.BBoxCache(frame, ["default"])), frame)


def write_scene(folder: Path) -> list[Path]:
    layer = Sdf.Layer.OpenAsAnonymous(str(ASSETS / "shot.usda"))
    add_sheet(Usd.Stage.Open(layer))
    paths = [folder / f"shot.{extension}" for extension in ("usda", "usdc", "usdz")]
    assert all(layer.Export(str(path)) for path in paths[:2])
    (folder / "paint.png").write_bytes(bytes(range(256)))
    with Sdf.ZipFileWriter.CreateNew(str(paths[2])) as package:
        for name in ("shot.usdc", "paint.png"):
            package.AddFile(str(folder / name), name)
    return paths


def plain(value: Any) -> Any:
    """A value in a form that compares by its type and bits."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Sdf.UnregisteredValue):
        return ("unregistered", plain(value.value))
    if isinstance(value, Sdf.Reference):
        return (value.assetPath, value.primPath, value.layerOffset, plain(value.customData))
    if hasattr(value, "prependedItems"):
        return (type(value), value.isExplicit, [[plain(item) for item in getattr(value, name)] for name in LISTS[1:]])
    try:
        return (type(value), memoryview(value).tobytes())
    except (TypeError, ValueError, BufferError):
        return (type(value), repr(value))


def specs(layer: Sdf.Layer) -> dict[Sdf.Path, Any]:
    paths: list[Sdf.Path] = []
    layer.Traverse("/", paths.append)
    found = {path: layer.GetObjectAtPath(path) for path in paths if not path.IsTargetPath()}
    # A variant set holds nothing but its variants, and text has no form for an empty one.
    return {path: spec for path, spec in found.items() if not isinstance(spec, Sdf.VariantSetSpec)}


def values(spec: Sdf.AttributeSpec) -> dict[float | None, Any]:
    samples = {
        time: spec.layer.QueryTimeSample(spec.path, time) for time in spec.layer.ListTimeSamplesForPath(spec.path)
    }
    return samples | ({None: spec.default} if spec.HasInfo("default") else {})


def check_values(source: Sdf.AttributeSpec, copy: Sdf.AttributeSpec, lossless: bool) -> None:
    old, new = values(source), values(copy)
    assert old.keys() == new.keys(), f"{source.path}: other sample times"
    changed = [time for time in old if plain(old[time]) != plain(new[time])]
    if not changed:
        return
    name = source.name.removeprefix("primvars:")
    is_geometry = name != source.name or name in ("velocities", "accelerations", "widths")
    is_exact = str(source.typeName).startswith("texCoord") or len(old) == 1
    may_change = name in ("points", "normals", *BOXES) or (is_geometry and not is_exact)
    assert may_change and not lossless, f"{source.path} at {changed[0]}: {old[changed[0]]} is {new[changed[0]]}"
    arrays = [
        np.array(value, float).reshape(len(value), -1) for value in old.values() if hasattr(value, "__len__") and value
    ]
    width = np.ptp(np.concatenate(arrays), axis=0).max()
    for time in changed:
        assert type(old[time]) is type(new[time]) and len(old[time]) == len(new[time]), f"{source.path} at {time}"
        a, b = (np.array(side[time], np.float32).astype(float).reshape(len(old[time]), -1) for side in (old, new))
        if name == "normals":
            angles = np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(1)))
            assert angles.max() <= DEGREES, f"{source.path} at {time} is {angles.max()} degrees off"
        elif name not in ("points", *BOXES):
            assert np.linalg.norm(a - b, axis=1).max() <= OF_RANGE * width, f"{source.path} at {time}"


def check_specs(source: Sdf.Layer, copy: Sdf.Layer, lossless: bool) -> None:
    old, new = specs(source), specs(copy)
    assert old.keys() == new.keys(), f"other specs: {old.keys() ^ new.keys()}"
    assert (source.subLayerPaths, source.subLayerOffsets) == (copy.subLayerPaths, copy.subLayerOffsets)
    for path, spec in old.items():
        for key in {*spec.ListInfoKeys(), *new[path].ListInfoKeys()} - {
            "default",
            "timeSamples",
            "subLayers",
            "subLayerOffsets",
        }:
            assert plain(spec.GetInfo(key)) == plain(new[path].GetInfo(key)), f"{key} of {path} differs"
        if isinstance(spec, Sdf.AttributeSpec):
            check_values(spec, new[path], lossless)
        elif isinstance(spec, Sdf.PrimSpec):
            assert list(spec.nameChildren.keys()) == list(new[path].nameChildren.keys()), f"the children of {path}"


def times(attribute: Usd.Attribute) -> list[float]:
    return list(attribute.GetTimeSamples()) or [0.0]


def transformed(points: Any, matrix: Gf.Matrix4d) -> Array:
    rows = np.array(matrix)
    return np.asarray(np.array(points or [], float).reshape(-1, 3) @ rows[:3, :3] + rows[3, :3])


def geometry(root: Usd.Prim) -> Iterator[UsdGeom.PointBased]:
    prims = Usd.PrimRange(root, Usd.TraverseInstanceProxies())
    return (UsdGeom.PointBased(prim) for prim in prims if prim.IsA(UsdGeom.PointBased))


def placements(prim: Usd.Prim, time: float) -> list[Gf.Matrix4d]:
    """The prim's own map into world space, and one for each instance that a point instancer above makes of it."""
    cache, above = UsdGeom.XformCache(time), prim.GetParent()
    maps = [cache.GetLocalToWorldTransform(prim)]
    while above:
        if instancer := UsdGeom.PointInstancer(above) if above.IsA(UsdGeom.PointInstancer) else None:
            inner, outer = cache.ComputeRelativeTransform(prim, above)[0], cache.GetLocalToWorldTransform(above)
            instances = instancer.ComputeInstanceTransformsAtTime(time, time, UsdGeom.PointInstancer.ExcludeProtoXform)
            maps += [inner * instance * outer for instance in instances]
        above = above.GetParent()
    return maps


def world_points(stage: Usd.Stage) -> Iterator[tuple[str, Array]]:
    for shape in geometry(stage.GetPseudoRoot()):
        for time in times(shape.GetPointsAttr()):
            for matrix in placements(shape.GetPrim(), time):
                yield f"{shape.GetPath()} at {time}", transformed(shape.GetPointsAttr().Get(time), matrix)


def encloses(box: Any, points: Array, slack: float = 0) -> bool:
    return bool(((points >= np.array(box[0]) - slack) & (points <= np.array(box[1]) + slack)).all())


def check_boxes(stage: Usd.Stage) -> None:
    for shape in geometry(stage.GetPseudoRoot()):
        for time in times(shape.GetPointsAttr()) if shape.GetExtentAttr().HasAuthoredValue() else []:
            points = transformed(shape.GetPointsAttr().Get(time), Gf.Matrix4d(1))
            assert encloses(shape.GetExtentAttr().Get(time), points), f"the extent of {shape.GetPath()} at {time}"
    for model in (prim for prim in stage.Traverse() if prim.GetAttribute("extentsHint").IsValid()):
        for shape in (shape for shape in geometry(model) if shape.ComputePurpose() == "default"):
            for time in (time for time in times(shape.GetPointsAttr()) if shape.ComputeVisibility(time) != "invisible"):
                matrix = UsdGeom.XformCache(time).ComputeRelativeTransform(shape.GetPrim(), model)[0]
                points = transformed(shape.GetPointsAttr().Get(time), matrix)
                hint = model.GetAttribute("extentsHint").Get(time)
                assert encloses(hint, points, 2e-6 * np.abs(points).max(initial=0)), f"{model.GetPath()} at {time}"


def check_stages(source: Sdf.Layer, copy: Sdf.Layer, tolerance: float) -> float:
    """Returns the worst distance."""
    stages, worst = [Usd.Stage.Open(layer) for layer in (source, copy)], 0.0
    sets = [
        (prim.GetPath(), prim.GetVariantSet(name))
        for prim in stages[0].Traverse()
        for name in prim.GetVariantSets().GetNames()
    ]
    choices = [(path, group.GetName(), variant) for path, group in sets for variant in group.GetVariantNames()]
    for choice in [None, *choices]:
        for stage in stages:
            stage.GetSessionLayer().Clear()
            if choice:
                Sdf.CreatePrimInLayer(stage.GetSessionLayer(), choice[0]).variantSelections[choice[1]] = choice[2]
        for (place, a), (_, b) in zip(*map(world_points, stages), strict=True):
            worst = max(worst, np.linalg.norm(a - b, axis=1).max(initial=0))
            assert worst <= tolerance, f"{place} is {worst} off, with the variant {choice}"
        check_boxes(stages[1])
    return worst


def check_package(source: Path, copy: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(copy) as new:
        assert old.namelist() == new.namelist()
        assert all(old.read(name) == new.read(name) for name in old.namelist()[1:])


def check_editable(path: Path) -> None:
    """USD saves an edit by adding to a binary file, so it relies on more of it than reading does."""
    layer = Sdf.Layer.FindOrOpen(str(path))
    Sdf.AttributeSpec(Sdf.CreatePrimInLayer(layer, "/Edit"), "added", Sdf.ValueTypeNames.IntArray).default = [1] * 99
    wanted = layer.ExportToString()
    assert layer.Save() and Sdf.Layer.OpenAsAnonymous(str(path)).ExportToString() == wanted


def run(binary: str, *words: object) -> Any:
    done = subprocess.run([binary, *map(str, words), "--json", "--force"], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def round_trip(binary: str, path: Path, folder: Path, share: float) -> None:
    """With a tolerance of this share of the largest object's size."""
    source, packed = Sdf.Layer.OpenAsAnonymous(str(path)), folder / "packed.i3d"
    sizes = (
        np.linalg.norm(np.ptp(points, axis=0)) for _, points in world_points(Usd.Stage.Open(source)) if len(points)
    )
    tolerance = share * float(max(sizes))
    run(binary, "compress", path, "-o", packed, "--tolerance", tolerance, "--effort", "fast", "--adapter", "cpu")
    for extension in OUTPUTS:
        back = folder / f"back.{extension}"
        run(binary, "decompress", packed, "-o", back)
        copy = Sdf.Layer.OpenAsAnonymous(str(back))
        check_specs(source, copy, lossless=share == 0)
        worst = check_stages(source, copy, tolerance)
        if back.suffix == path.suffix == ".usdz":
            check_package(path, back)
    shutil.copy(folder / "back.usdc", folder / "edited.usdc")
    check_editable(folder / "edited.usdc")
    before, after = path.stat().st_size, packed.stat().st_size
    print(f"{path.name}: {before} bytes to {after}, worst {worst:.3g} of {tolerance:.3g}")


def check_conversion(binary: str, folder: Path) -> None:
    """A layer that is built from a PC2 and its base mesh."""
    cache, packed = (ASSETS / "cloth.pc2").read_bytes(), folder / "cloth.i3d"
    run(binary, "compress", ASSETS / "cloth.pc2", "-o", packed, "--tolerance", 0, "--adapter", "cpu")
    for extension in OUTPUTS:
        run(binary, "decompress", packed, "-o", folder / f"cloth.{extension}")
        stage = Usd.Stage.Open(str(folder / f"cloth.{extension}"))
        mesh, start = UsdGeom.Mesh(stage.GetDefaultPrim()), stage.GetStartTimeCode()
        frames = range(math.ceil(start), int(stage.GetEndTimeCode()) + 1)
        assert b"".join(bytes(mesh.GetPointsAttr().Get(frame)) for frame in frames) == cache[32:]
        lists = mesh.GetFaceVertexIndicesAttr().Get(), mesh.GetFaceVertexCountsAttr().Get()
        assert lists[0] and UsdGeom.Mesh.ValidateTopology(*lists, len(mesh.GetPointsAttr().Get(start)))[0]
        check_boxes(stage)
    print("cloth.pc2: a valid mesh with the same points")


def main(binary: str, files: list[Path], folder: Path) -> None:
    for path in write_scene(folder):
        for share in (0, 1e-3):
            round_trip(binary, path, folder, share)
    round_trip(binary, ASSETS / "shot.usda", folder, 0)
    check_conversion(binary, folder)
    for path in files:
        round_trip(binary, path, folder, 1e-4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], [Path(name) for name in sys.argv[2:]], Path(scratch))
