"""Has Alembic's own library write a scene of every kind of thing, and judge what i3d-gpu gives back.

    python tests/reference/alembic.py target/release/i3d-gpu [FILE.abc...]
    python tests/reference/alembic.py --write assets/scene.abc
"""

import math
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import imath
import numpy as np
from alembic3d import Abc, AbcGeom, AbcMaterial
from alembic3d import AbcCoreAbstract as Core

FPS = 30
FIRST = 1001
FRAMES = range(6)
SIDE = 4
DEGREES = 2.0
SHARE_OF_RANGE = 0.001
SCOPE = AbcGeom.GeometryScope
STEP = AbcGeom.XformOperationType
SCHEMAS = ("Xform", "PolyMesh", "SubD", "Points", "Curves", "FaceSet")
SAMPLE = Path(__file__).parents[2] / "assets" / "cloth.pc2"


def array(kind: Any, items: Iterable[Any]) -> Any:
    listed = list(items)
    made = kind(len(listed))
    for index, item in enumerate(listed):
        made[index] = item
    return made


def vectors(items: Iterable[tuple[float, float, float]]) -> Any:
    return array(imath.V3fArray, (imath.V3f(*item) for item in items))


def integers(*items: int) -> Any:
    return array(imath.IntArray, items)


def floats(*items: float) -> Any:
    return array(imath.FloatArray, items)


def sheet(frame: float) -> list[tuple[float, float, float]]:
    return [(x, y, 0.5 * math.sin(0.7 * x + 0.4 * y + 0.3 * frame)) for y in range(SIDE) for x in range(SIDE)]


CORNERS = [SIDE * y + x + step for y in range(SIDE - 1) for x in range(SIDE - 1) for step in (0, SIDE, SIDE + 1, 1)]
QUADS = [4] * (len(CORNERS) // 4)


def sampling(kind: Any, frames: Iterable[float]) -> Any:
    times = Core.TimeVector()
    for frame in frames:
        times.append((FIRST + frame) / FPS)
    return Core.TimeSampling(kind, times)


def write_rig(parent: Any, times: int) -> Any:
    rig = AbcGeom.OXform(parent, "rig", times)
    visible = AbcGeom.CreateVisibilityProperty(rig, times)
    for frame in FRAMES:
        sample = AbcGeom.XformSample()
        sample.addOp(AbcGeom.XformOp(STEP.kTranslateOperation, 1), imath.V3d(frame, 2, 3))
        sample.addOp(AbcGeom.XformOp(STEP.kRotateOperation), imath.V3d(1, 2, 2), 10.0 * frame)
        for step in (STEP.kRotateXOperation, STEP.kRotateYOperation, STEP.kRotateZOperation):
            sample.addOp(AbcGeom.XformOp(step), 20.0 + frame)
        sample.addOp(AbcGeom.XformOp(STEP.kMatrixOperation), imath.M44d().setShear(imath.V3d(0.1, 0.2, 0)))
        sample.addOp(AbcGeom.XformOp(STEP.kScaleOperation), imath.V3d(2, 3, 1))
        rig.getSchema().set(sample)
        visible.setValue(0 if frame == 2 else -1)
    return rig


def write_cloth(rig: Any, times: int) -> Any:
    cloth = AbcGeom.OPolyMesh(rig, "cloth", times)
    schema, indices = cloth.getSchema(), array(imath.UnsignedIntArray, CORNERS)
    AbcMaterial.addMaterialAssignment(cloth, "/silk")
    others = schema.getArbGeomParams()
    colours = AbcGeom.OC3fGeomParam(others, "Cd", False, SCOPE.kVaryingScope, 1, times)
    runs = AbcGeom.OFloatGeomParam(others, "oldP", False, SCOPE.kVaryingScope, 3, times)
    scrolled = AbcGeom.OV2fGeomParam(others, "scroll", False, SCOPE.kVertexScope, 1, times)
    namesake = AbcGeom.OFloatGeomParam(others, "positions", False, SCOPE.kUniformScope, 1, times)
    around = rig.getSchema().getChildBoundsProperty()
    for frame in FRAMES:
        points = sheet(frame)
        uvs = array(imath.V2fArray, (imath.V2f(x / 3, y / 3) for x, y, _ in points))
        normals = vectors((0.6 * math.sin(z), 0.8 * math.sin(z), math.cos(z)) for _, _, z in points)
        sample = AbcGeom.OPolyMeshSchemaSample(
            vectors(points),
            integers(*CORNERS),
            integers(*QUADS),
            AbcGeom.OV2fGeomParamSample(uvs, indices, SCOPE.kFacevaryingScope),
            AbcGeom.ON3fGeomParamSample(normals, indices, SCOPE.kFacevaryingScope),
        )
        sample.setVelocities(vectors((0, 0, z) for _, _, z in sheet(frame + 5)))
        schema.set(sample)
        tints = array(imath.C3fArray, (imath.Color3f(x / 3, y / 3, z + 0.5) for x, y, z in points))
        colours.set(AbcGeom.OC3fGeomParamSample(tints, SCOPE.kVaryingScope))
        runs.set(AbcGeom.OFloatGeomParamSample(floats(*np.ravel(sheet(frame - 1))), SCOPE.kVaryingScope))
        moved = array(imath.V2fArray, (imath.V2f(x + frame / 7, y) for x, y, _ in points))
        scrolled.set(AbcGeom.OV2fGeomParamSample(moved, SCOPE.kVertexScope))
        namesake.set(AbcGeom.OFloatGeomParamSample(floats(*QUADS), SCOPE.kUniformScope))
        heights = [z for _, _, z in np.array(points, np.float32).tolist()]
        around.setValue(imath.Box3d(imath.V3d(0, 0, min(heights)), imath.V3d(3, 3, max(heights))))
    schema.createFaceSet("hem").getSchema().set(AbcGeom.OFaceSetSchemaSample(integers(0, 1, 2)))
    return cloth


def write_surfaces(top: Any, cyclic: int, acyclic: int) -> None:
    cage, patch = AbcGeom.OSubD(top, "cage", cyclic).getSchema(), AbcGeom.ONuPatch(top, "patch", acyclic).getSchema()
    for index in range(12):
        sample = AbcGeom.OSubDSchemaSample(vectors(sheet(index / 2)), integers(*CORNERS), integers(*QUADS))
        sample.setCreases(integers(0, 1, 2), integers(3), floats(1 + index / 7))
        cage.set(sample)
    for index in range(4):
        knots = floats(0, 0, 0, 0, 1, 1, 1, 1)
        sample = AbcGeom.ONuPatchSchemaSample(vectors(sheet(2 * index)), SIDE, SIDE, 4, 4, knots, knots)
        weights = floats(*[1 + index / 7] * SIDE**2)
        sample.setPositionWeights(weights)
        patch.set(sample)


def write_changing(top: Any, times: int) -> None:
    """Vertex counts 4, 0, 4; the same points with other faces; emitted points; curves; faces beyond the points."""
    splash, flip, broken = (AbcGeom.OPolyMesh(top, name, times).getSchema() for name in ("splash", "flip", "broken"))
    spray, hair = AbcGeom.OPoints(top, "spray", times).getSchema(), AbcGeom.OCurves(top, "hair", times).getSchema()
    for frame in FRAMES:
        quad = [] if frame == 2 else [0, 1, 2, 3]
        faces = integers(*quad), integers(*[4][: len(quad)])
        splash.set(AbcGeom.OPolyMeshSchemaSample(vectors(sheet(frame)[2 : 2 + len(quad)]), *faces))
        triangles = integers(0, 1, 2, 0, 2, 3) if frame < 3 else integers(0, 1, 3, 1, 2, 3)
        flip.set(AbcGeom.OPolyMeshSchemaSample(vectors(sheet(0)[2:6]), triangles, integers(3, 3)))
        broken.set(AbcGeom.OPolyMeshSchemaSample(vectors(sheet(frame)[2:6]), integers(0, 1, frame), integers(3)))
        points = sheet(frame)[:frame]
        widths = AbcGeom.OFloatGeomParamSample(floats(*(z + 1 for _, _, z in points)), SCOPE.kVertexScope)
        ids = integers(*range(7, 7 + frame))
        spray.set(AbcGeom.OPointsSchemaSample(vectors(points), ids, vectors(points), widths))
        sample = AbcGeom.OCurvesSchemaSample(vectors(sheet(frame)), integers(4, 12))
        sample.setSelfBounds(imath.Box3d(imath.V3d(-1, -1, -1 - frame), imath.V3d(4, 4, 1)))
        hair.set(sample)


def write_every_type(holder: Any, times: int) -> None:
    kinds: dict[str, tuple[Any, list[Any]]] = {
        "Bool": (imath.BoolArray, [True, False]),
        "Uchar": (imath.UnsignedCharArray, [255, 1]),
        "Char": (imath.SignedCharArray, [-128, 1]),
        "UInt16": (imath.UnsignedShortArray, [65535, 1]),
        "Int16": (imath.ShortArray, [-32768, 1]),
        "UInt32": (imath.UnsignedIntArray, [2**32 - 1, 1]),
        "Int32": (imath.IntArray, [-(2**31), 1]),
        "UInt64": (imath.IntArray, [2**31 - 1, 1]),
        "Int64": (imath.IntArray, [-(2**31), 1]),
        "Half": (imath.FloatArray, [0.333, -6e-8]),
        "Float": (imath.FloatArray, [0.1, math.inf]),
        "Double": (imath.DoubleArray, [0.1, -0.0]),
        "String": (imath.StringArray, ["größe", ""]),
        "Wstring": (imath.WstringArray, ["布料", "wide"]),
    }
    for name, (kind, items) in kinds.items():
        one = getattr(Abc, f"O{name}Property")(holder, name, times)
        many = getattr(Abc, f"O{name}ArrayProperty")(holder, f"{name}s", times)
        # Repeats at the start, in the middle and at the end are each stored in their own way.
        for pick in (0, 0, 1, 1, 0, 0):
            one.setValue(items[pick])
            many.setValue(array(kind, items[pick:]))
    wordy = Core.MetaData()
    wordy.set("note", "longer than the list of metadata takes " * 8)
    Abc.OM44dProperty(Abc.OCompoundProperty(holder, "nested", wordy), "Bool").setValue(imath.M44d())
    Abc.OCompoundProperty(holder, "empty")
    Abc.OFloatArrayProperty(holder, "unsampled")
    many = Abc.OInt32Property(holder, "same on the identity sampling")
    for _ in range(300):
        many.setValue(7)


def write(path: Path) -> None:
    archive = Abc.OArchive(str(path))
    top, kind = archive.getTop(), Core.TimeSamplingType
    uniform = archive.addTimeSampling(sampling(kind(1 / FPS), [0]))
    cyclic = archive.addTimeSampling(sampling(kind(2, 1 / FPS), [0, 0.25]))
    acyclic = archive.addTimeSampling(sampling(kind(Core.AcyclicFlag.kAcyclic), [0, 1, 3, 7]))
    Abc.OUInt32Property(top.getProperties(), "1.samples").setValue(len(FRAMES))
    Abc.OStringProperty(top.getProperties(), "statistics").setValue("for tests")
    copies = AbcGeom.OXform(top, "copies")
    sample = AbcGeom.XformSample()
    sample.setTranslation(imath.V3d(0, 0, 10))
    sample.setInheritsXforms(False)
    copies.getSchema().set(sample)
    rig = write_rig(top, uniform)
    cloth = write_cloth(rig, uniform)
    for name, source in (("first", cloth), ("second", cloth), ("whole", rig)):
        copies.addChildInstance(source, name)
    write_surfaces(top, cyclic, acyclic)
    write_changing(top, uniform)
    camera = AbcGeom.OCamera(top, "camera", uniform).getSchema()
    for frame in FRAMES:
        lens = AbcGeom.CameraSample()
        lens.setFocalLength(35 + frame / 3)
        camera.set(lens)
    AbcMaterial.OMaterial(top, "silk").getSchema().setShader("arnold", "surface", "standard")
    unknown = Core.MetaData()
    unknown.set("schema", "Studio_Thing_v7")
    write_every_type(Abc.OObject(top, "thing", unknown).getProperties(), uniform)


def numbers(sample: Any) -> Any:
    """A sample of floats, with a row for each element."""
    rows = [list(item) if hasattr(item, "__len__") else [item] for item in sample]
    return np.array(rows, dtype=float) if rows else np.zeros((0, 3))


def plain(sample: Any) -> str:
    return repr(list(sample) if "Array" in type(sample).__name__ else sample)


def seconds(times: Any) -> tuple[float, list[float]]:
    return times.getTimeSamplingType().getTimePerCycle(), list(times.getStoredTimes())


def moment(prop: Any, index: int) -> float:
    return float(prop.getTimeSampling().getSampleTime(index))


def has_sample(prop: Any, time: float) -> bool:
    index = prop.getTimeSampling().getNearIndex(time, prop.getNumSamples())
    return bool(prop.isConstant() or abs(moment(prop, index) - time) < 1e-6)


def member(item: Any, *names: str) -> Any:
    prop = item.getProperties()
    for name in names:
        if all(header.getName() != name for header in prop.propertyheaders):
            return None
        prop = prop.getProperty(name)
    return prop


def matrix(item: Any, time: float, below: str = "/") -> Any:
    """The map from an object's space into that of an object above it, or none if it does not follow that one."""
    if item.getFullName() == below:
        return np.eye(4)
    own, inherits = np.eye(4), True
    if AbcGeom.IXform.matches(item.getMetaData()):
        sample = AbcGeom.IXform(item.getParent(), item.getName()).getSchema().getValue(Abc.ISampleSelector(time))
        rows = sample.getMatrix()
        own, inherits = np.array([[rows[i][j] for j in range(4)] for i in range(4)]), sample.getInheritsXforms()
    outer = matrix(item.getParent(), time, below) if inherits else np.eye(4) if below == "/" else None
    return None if outer is None else own @ outer


def descendants(item: Any) -> Iterator[Any]:
    for child in item.children:
        yield child
        yield from descendants(child)


def check_bounds(item: Any, prop: Any) -> None:
    parts = [item] if prop.getName() == ".selfBnds" else list(descendants(item))
    for index, box in enumerate(prop.samples):
        time, low, high = moment(prop, index), np.array(list(box.min())), np.array(list(box.max()))
        for part in [] if box.isEmpty() else parts:
            points, move = member(part, ".geom", "P"), matrix(part, time, item.getFullName())
            if points and move is not None and has_sample(points, time):
                moved = numbers(points.getValue(Abc.ISampleSelector(time))) @ move[:3, :3] + move[3, :3]
                slack = 0 if part is item else 1e-12 * np.abs(moved).max(initial=0)
                assert ((low - slack <= moved) & (moved <= high + slack)).all(), f"sample {index} does not enclose"


def check_floats(item: Any, ours: Any, theirs: Any, name: str, tolerance: float) -> None:
    channels = theirs.getDataType().getExtent() * int(theirs.getMetaData().get("arrayExtent") or 1)
    wanted = [numbers(sample).reshape(-1, channels) for sample in theirs.samples]
    spread = np.linalg.norm(np.ptp(np.concatenate(wanted), axis=0))
    for index, source in enumerate(wanted):
        found = numbers(ours.samples[index]).reshape(source.shape)
        if name == "P":
            in_world = (found - source) @ matrix(item, moment(ours, index))[:3, :3]
            errors, bound = np.linalg.norm(in_world, axis=1), tolerance
        elif theirs.getMetaData().get("interpretation") == "normal":
            sines, cosines = np.linalg.norm(np.cross(found, source), axis=1), (found * source).sum(axis=1)
            errors, bound = np.degrees(np.arctan2(sines, cosines)), DEGREES
        else:
            errors, bound = np.linalg.norm(found - source, axis=1), float(SHARE_OF_RANGE * spread)
        assert errors.max(initial=0) <= bound * (1 + 1e-9), f"sample {index} is {errors.max()} off, beyond {bound}"


def may_be_lossy(prop: Any, path: list[str]) -> bool:
    if not (prop.isArray() and str(prop.getDataType().getPod()) == "kFloat32POD" and path[0] == ".geom"):
        return False
    if path[1] == ".arbGeomParams":
        is_normal = prop.getMetaData().get("interpretation") == "normal"
        return bool(is_normal or (not prop.isConstant() and prop.getDataType().getExtent() in (1, 3, 4)))
    return path[1] in ("P", "N") or (path[1] in (".velocities", ".widths", "width") and not prop.isConstant())


def check_property(item: Any, ours: Any, theirs: Any, path: list[str], tolerance: float) -> None:
    assert ours.getMetaData().serialize() == theirs.getMetaData().serialize()
    assert (ours.isCompound(), ours.isArray()) == (theirs.isCompound(), theirs.isArray())
    if theirs.isCompound():
        names = [header.getName() for header in theirs.propertyheaders]
        assert [header.getName() for header in ours.propertyheaders] == names
        for name in names:
            try:
                check_property(item, ours.getProperty(name), theirs.getProperty(name), [*path, name], tolerance)
            except AssertionError as error:
                error.add_note(f"in {name} of {item.getFullName()}")
                raise
        return
    assert (str(ours.getDataType()), ours.getNumSamples()) == (str(theirs.getDataType()), theirs.getNumSamples())
    assert seconds(ours.getTimeSampling()) == seconds(theirs.getTimeSampling())
    if path[-1] in (".selfBnds", ".childBnds"):
        check_bounds(item, ours)
        assert [box.isEmpty() for box in ours.samples] == [box.isEmpty() for box in theirs.samples]
    elif tolerance > 0 and may_be_lossy(theirs, path):
        check_floats(item, ours, theirs, path[-1], tolerance)
    else:
        for index in range(min(theirs.getNumSamples(), 1) if theirs.isConstant() else theirs.getNumSamples()):
            assert plain(ours.samples[index]) == plain(theirs.samples[index]), f"sample {index} differs"
        assert ours.isConstant() == theirs.isConstant()


def check(output: Path, source: Path, tolerance: float) -> None:
    """With a tolerance of 0 the hashes must agree too, so the source's bounds must enclose its points."""
    ours, theirs = Abc.IArchive(str(output)), Abc.IArchive(str(source))
    assert ours.getNumTimeSamplings() == theirs.getNumTimeSamplings()
    for index in range(theirs.getNumTimeSamplings()):
        assert seconds(ours.getTimeSampling(index)) == seconds(theirs.getTimeSampling(index))
    assert Abc.GetArchiveStartAndEndTime(ours) == Abc.GetArchiveStartAndEndTime(theirs)
    for a, b in zip(*([it.getTop(), *descendants(it.getTop())] for it in (ours, theirs)), strict=True):
        assert (a.getFullName(), a.getMetaData().serialize()) == (b.getFullName(), b.getMetaData().serialize())
        assert a.instanceSourcePath() == b.instanceSourcePath()
        check_property(a, a.getProperties(), b.getProperties(), [], tolerance)
        if tolerance == 0:
            hashes = [(it.getPropertiesHash(), it.getChildrenHash()) for it in (a, b)]
            assert hashes[0] == hashes[1], f"the hashes of {a.getFullName()} differ"


def check_schemas(path: Path, first: float, last: float) -> list[str]:
    """Reads every sample through its schema, as a program does. Returns the paths of the geometry."""
    archive, shapes = Abc.IArchive(str(path)), []
    assert np.allclose(Abc.GetArchiveStartAndEndTime(archive), (first, last), rtol=0, atol=1e-9)
    for item in descendants(archive.getTop()):
        for kind in (getattr(AbcGeom, f"I{name}") for name in SCHEMAS):
            if kind.matches(item.getMetaData()):
                schema = kind(item.getParent(), item.getName()).getSchema()
                for index in range(schema.getNumSamples()):
                    schema.getValue(Abc.ISampleSelector(index))
        if member(item, ".geom", "P"):
            check_bounds(item, member(item, ".geom", ".selfBnds"))
            shapes.append(item.getFullName())
    return shapes


def fine_tolerance(path: Path) -> float:
    """0.01% of the farthest that a point of a first or last sample lies from the origin."""
    reach, archive = 1e-3, Abc.IArchive(str(path))
    for item in descendants(archive.getTop()):
        points = member(item, ".geom", "P")
        for index in {0, points.getNumSamples() - 1} if points and points.getNumSamples() else ():
            moved = numbers(points.samples[index]) @ matrix(item, moment(points, index))[:3, :3]
            reach = max(reach, np.abs(moved).max(initial=0))
    return float(f"{reach * 1e-4:.2g}")


def main(binary: str, files: list[Path], folder: Path) -> None:
    def round_trip(source: Path, first: str, second: str = "") -> Path:
        """Compresses with the first options, and decompresses with the second."""
        packed, output = folder / "packed.i3d", folder / "output.abc"
        subprocess.run([binary, "compress", source, "-o", packed, "--force", "--quiet", *first.split()], check=True)
        subprocess.run([binary, "decompress", packed, "-o", output, "--force", "--quiet", *second.split()], check=True)
        return output

    scene = folder / "scene.abc"
    write(scene)
    for source in [scene, *files]:
        tolerance = fine_tolerance(source)
        check(round_trip(source, f"--effort fast --tolerance {tolerance}"), source, tolerance)
        print(f"{source.name}: every property is equal or within its bound")
    check(round_trip(scene, "--tolerance 0"), scene, 0)
    cut = round_trip(scene, "", f"--frames {FIRST + 2}-{FIRST + 4}")
    assert "/copies/whole/cloth" in check_schemas(cut, (FIRST + 2) / FPS, (FIRST + 4) / FPS)
    copies = round_trip(scene, "", "--object copies")
    shown = check_schemas(copies, *Abc.GetArchiveStartAndEndTime(Abc.IArchive(str(scene))))
    assert shown == ["/copies/first", "/copies/second", "/copies/whole/cloth"], shown
    assert check_schemas(round_trip(SAMPLE, "--effort fast --frames 1-8 --fps 25"), 1 / 25, 8 / 25) == ["/cloth"]
    print("lossless, cut, filtered and converted archives are read too")


if __name__ == "__main__":
    if sys.argv[1] == "--write":
        write(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1], [Path(name) for name in sys.argv[2:]], Path(scratch))
