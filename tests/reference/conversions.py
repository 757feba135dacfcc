"""Makes scenes with Pixar's and Alembic's libraries, converts them, and has the other library read the same scene.

    python tests/reference/conversions.py target/release/i3d-gpu FOLDER

The files stay in the folder, for blender_conversions.py.
"""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import imath
import numpy as np
from alembic import array, floats, integers, vectors
from alembic3d import Abc, AbcGeom
from alembic3d import AbcCoreAbstract as Core
from pxr import Gf, Sdf, Usd, UsdGeom

FPS = 24
FRAMES = (1, 2, 3)
SCOPE = AbcGeom.GeometryScope
SCOPES = {
    "constant": SCOPE.kConstantScope,
    "uniform": SCOPE.kUniformScope,
    "varying": SCOPE.kVaryingScope,
    "vertex": SCOPE.kVertexScope,
    "faceVarying": SCOPE.kFacevaryingScope,
}
BASES = {
    "bezier": AbcGeom.BasisType.kBezierBasis,
    "bspline": AbcGeom.BasisType.kBsplineBasis,
    "catmullRom": AbcGeom.BasisType.kCatmullromBasis,
}
# A quad and a triangle.
SIZES, CORNERS = [4, 3], [0, 1, 4, 3, 1, 2, 4]
ON_MESH = {"constant": 1, "uniform": 2, "varying": 5, "vertex": 5, "faceVarying": 7}
# Each kind of curve: its basis, its wrap, its curves' sizes, and the ends of their segments.
CURVES = [
    ("linear", "nonperiodic", [3, 4], 7),
    ("linear", "periodic", [3, 4], 7),
    ("bezier", "nonperiodic", [4, 7], 5),
    ("bezier", "periodic", [6, 9], 5),
    ("bspline", "nonperiodic", [5, 6], 7),
    ("bspline", "periodic", [5, 6], 11),
    ("catmullRom", "nonperiodic", [5, 6], 7),
    ("catmullRom", "periodic", [5, 6], 11),
]
KNOTS = [0, 0, 0, 0, 0.5, 2, 2, 2, 2, 0, 1, 2, 3, 4, 5, 6]
# What each format calls the attributes that have a place in its schemas.
ALEMBIC_NAMES = {"N": "normals", "uv": "st", "Cd": "displayColor", "width": "widths", ".widths": "widths"}

Shape = dict[str, Any]


def points(count: int, frame: int) -> list[tuple[float, float, float]]:
    return [(index % 3 + 0.25 * frame, index // 3 + 0.5, 0.125 * index * frame + 2) for index in range(count)]


def ramp(count: int, width: int = 1) -> list[Any]:
    rows = [tuple((index + 1) / 16 + part / 4 for part in range(width)) for index in range(count)]
    return [row[0] for row in rows] if width == 1 else rows


def usd_gprim(stage: Usd.Stage, schema: Any, path: str, count: int) -> Any:
    gprim = schema.Define(stage, path)
    for frame in FRAMES:
        gprim.GetPointsAttr().Set(points(count, frame), frame)
    return gprim


def usd_mesh(stage: Usd.Stage, path: str, scheme: str = "none") -> Any:
    mesh = usd_gprim(stage, UsdGeom.Mesh, path, 5)
    mesh.CreateFaceVertexCountsAttr(SIZES)
    mesh.CreateFaceVertexIndicesAttr(CORNERS)
    mesh.CreateSubdivisionSchemeAttr(scheme)
    return mesh


def primvar(gprim: Any, name: str, kind: str, interpolation: str, values: list[Any]) -> Any:
    made = UsdGeom.PrimvarsAPI(gprim).CreatePrimvar(name, Sdf.ValueTypeNames.Find(f"{kind}[]"), interpolation)
    made.Set(values)
    return made


def add_usd_primvars(stage: Usd.Stage) -> None:
    mesh = usd_mesh(stage, "/painted")
    for interpolation, count in ON_MESH.items():
        primvar(mesh, f"f_{interpolation}", "float", interpolation, ramp(count))
        picked = primvar(mesh, f"i_{interpolation}", "color3f", interpolation, ramp(2, 3))
        picked.SetIndices([index // 2 % 2 for index in range(count)])
        primvar(mesh, f"s_{interpolation}", "string", interpolation, [f"größe {index}" for index in range(count)])
        runs = primvar(mesh, f"r_{interpolation}", "int", interpolation, list(range(5 * count)))
        runs.SetElementSize(5)
    whole: dict[str, list[Any]] = {
        "bool": [True, False],
        "uchar": [255, 1],
        "int": [-(2**31), 1],
        "uint": [2**32 - 1, 2**31],
        "int2": [(1, 2), (-3, 4)],
        "int4": [(1, 2, 3, 4), (5, 6, 7, 8)],
    }
    tuples = {"double": 1, "float2": 2, "float4": 4, "half3": 3, "double3": 3, "point3f": 3, "color4f": 4}
    for kind, values in (whole | {kind: ramp(2, width) for kind, width in tuples.items()}).items():
        primvar(mesh, f"a_{kind}", kind, "uniform", values)
    primvar(mesh, "a_quatf", "quatf", "uniform", [Gf.Quatf(0.5, 0.5, -0.5, 0.5), Gf.Quatf(1, 0, 0, 0)])
    primvar(mesh, "a_matrix", "matrix4d", "constant", [Gf.Matrix4d().SetTranslate((1, 2, 3))])
    primvar(mesh, "st", "texCoord2f", "faceVarying", ramp(7, 2))
    primvar(mesh, "displayColor", "color3f", "vertex", ramp(5, 3))
    UsdGeom.Subset.CreateGeomSubset(mesh, "hem", "face", [1])


def add_usd_faults(stage: Usd.Stage) -> None:
    """Only `displayColor` and `late` can be shown."""
    mesh = usd_mesh(stage, "/faulty")
    primvar(mesh, "displayColor", "color3f", "constant", [(1, 0, 0)]).SetIndices([])
    primvar(mesh, "bad_short", "float", "vertex", ramp(4))
    primvar(mesh, "bad_empty", "color3f", "vertex", []).SetIndices([0] * 5)
    primvar(mesh, "bad_indices", "texCoord2f", "faceVarying", ramp(3, 2)).SetIndices([0, 1])
    primvar(mesh, "bad_both", "texCoord2f", "faceVarying", ramp(3, 2)).SetIndices([])
    late = primvar(mesh, "late", "texCoord2f", "faceVarying", [])
    for frame in FRAMES:
        late.Set(ramp(7, 2) if frame > 1 else [], frame)


def write_usd(path: Path, up: str) -> None:
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageUpAxis(stage, up)
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.SetStartTimeCode(FRAMES[0])
    stage.SetEndTimeCode(FRAMES[-1])
    add_usd_primvars(stage)
    add_usd_faults(stage)
    rig = UsdGeom.Xform.Define(stage, "/rig")
    rig.AddTranslateOp().Set((1, 2, 3))
    child = usd_mesh(stage, "/rig/child")
    child.CreateOrientationAttr("leftHanded")
    child.AddRotateZOp().Set(90)
    free = usd_mesh(stage, "/rig/free")
    free.AddTranslateOp().Set((0, 0, 5))
    free.SetResetXformStack(True)

    cage = usd_mesh(stage, "/cage", "bilinear")
    cage.CreateCreaseIndicesAttr([0, 1, 2, 3, 4])
    cage.CreateCreaseLengthsAttr([3, 2])
    cage.CreateCreaseSharpnessesAttr([2, 5])
    cage.CreateCornerIndicesAttr([4])
    cage.CreateCornerSharpnessesAttr([3])
    cage.CreateHoleIndicesAttr([1])
    cage.CreateInterpolateBoundaryAttr("edgeOnly")

    spray = usd_gprim(stage, UsdGeom.Points, "/spray", 4)
    spray.CreateIdsAttr([7, 3, 9, 4])
    spray.CreateWidthsAttr(ramp(4))
    for basis, wrap, sizes, ends in CURVES:
        for interpolation, count in {"constant": 1, "uniform": 2, "varying": ends, "vertex": sum(sizes)}.items():
            curves = usd_gprim(stage, UsdGeom.BasisCurves, f"/{basis}_{wrap}_{interpolation}", sum(sizes))
            curves.CreateCurveVertexCountsAttr(sizes)
            curves.CreateTypeAttr("linear" if basis == "linear" else "cubic")
            curves.CreateBasisAttr("bezier" if basis == "linear" else basis)
            curves.CreateWrapAttr(wrap)
            # Against its own manual, the library counts the point where a closed polyline meets itself twice.
            assert curves.ComputeVaryingDataSize(1) == ends or (basis, wrap) == ("linear", "periodic")
            curves.CreateWidthsAttr(ramp(count))
            curves.SetWidthsInterpolation(interpolation)
    nurbs = usd_gprim(stage, UsdGeom.NurbsCurves, "/nurbs", 9)
    nurbs.CreateCurveVertexCountsAttr([5, 4])
    nurbs.CreateOrderAttr([4, 3])
    nurbs.CreateKnotsAttr(KNOTS)
    nurbs.CreateRangesAttr([(0, 2), (2, 4)])
    nurbs.CreatePointWeightsAttr(ramp(9))
    stage.Save()


def add_alembic_curves(top: Any, times: int) -> None:
    kinds, wraps = AbcGeom.CurveType, AbcGeom.CurvePeriodicity
    for basis, wrap, sizes, ends in CURVES:
        for interpolation, count in {"constant": 1, "uniform": 2, "varying": ends, "vertex": sum(sizes)}.items():
            schema = AbcGeom.OCurves(top, f"{basis}_{wrap}_{interpolation}", times).getSchema()
            for frame in FRAMES:
                # A sample does not keep its arrays alive.
                held = vectors(points(sum(sizes), frame)), integers(*sizes), floats(*ramp(count))
                kind = kinds.kLinear if basis == "linear" else kinds.kCubic
                periodicity = wraps.kPeriodic if wrap == "periodic" else wraps.kNonPeriodic
                sample = AbcGeom.OCurvesSchemaSample(held[0], held[1], kind, periodicity)
                sample.setBasis(BASES.get(basis, AbcGeom.BasisType.kNoBasis))
                sample.setWidths(AbcGeom.OFloatGeomParamSample(held[2], SCOPES[interpolation]))
                schema.set(sample)
    schema = AbcGeom.OCurves(top, "nurbs", times).getSchema()
    sizes, orders = integers(5, 4), array(imath.UnsignedCharArray, [4, 3])
    knots, weights = floats(*KNOTS), floats(*ramp(9))
    for frame in FRAMES:
        positions = vectors(points(9, frame))
        sample = AbcGeom.OCurvesSchemaSample(positions, sizes, kinds.kVariableOrder, wraps.kNonPeriodic)
        sample.setBasis(BASES["bspline"])
        sample.setOrders(orders)
        sample.setKnots(knots)
        sample.setPositionWeights(weights)
        schema.set(sample)


def parameter(schema: Any, kind: str, name: str, scope: str, values: Any, indices: Iterable[int] | None = None) -> None:
    made = getattr(AbcGeom, f"O{kind}GeomParam")(schema.getArbGeomParams(), name, indices is not None, SCOPES[scope], 1)
    arrays = [values] if indices is None else [values, array(imath.UnsignedIntArray, indices)]
    made.set(getattr(AbcGeom, f"O{kind}GeomParamSample")(*arrays, SCOPES[scope]))


def write_alembic(path: Path) -> None:
    archive = Abc.OArchive(str(path))
    top, times = archive.getTop(), archive.addTimeSampling(Core.TimeSampling(1 / FPS, FRAMES[0] / FPS))
    faces = integers(*CORNERS), integers(*SIZES)
    mesh, cage = AbcGeom.OPolyMesh(top, "painted", times).getSchema(), AbcGeom.OSubD(top, "cage", times).getSchema()
    spray = AbcGeom.OPoints(top, "spray", times).getSchema()
    creases, corners = (integers(0, 1, 3, 4), integers(2, 2), floats(2, 5)), (integers(4), floats(3))
    uvs = array(imath.V2fArray, (imath.V2f(*uv) for uv in ramp(7, 2)))
    for frame in FRAMES:
        positions = vectors(points(5, frame))
        sample = AbcGeom.OPolyMeshSchemaSample(positions, *faces)
        if frame > 1:
            sample.setUVs(AbcGeom.OV2fGeomParamSample(uvs, SCOPES["faceVarying"]))
        mesh.set(sample)
        sample = AbcGeom.OSubDSchemaSample(positions, *faces)
        sample.setCreases(*creases)
        sample.setCorners(*corners)
        sample.setSubdivisionScheme("bilinear")
        sample.setInterpolateBoundary(2)
        cage.set(sample)
        spray.set(AbcGeom.OPointsSchemaSample(positions, integers(7, 3, 9, 4, 1)))
    mesh.createFaceSet("hem").getSchema().set(AbcGeom.OFaceSetSchemaSample(integers(1)))
    tints = array(imath.C3fArray, (imath.Color3f(*tint) for tint in ramp(2, 3)))
    parameter(mesh, "C3f", "Cd", "constant", array(imath.C3fArray, [imath.Color3f(1, 0, 0)]))
    for scope, count in ON_MESH.items():
        parameter(mesh, "Float", f"f_{scope}", scope, floats(*ramp(count)))
        parameter(mesh, "C3f", f"i_{scope}", scope, tints, [index // 2 % 2 for index in range(count)])
        parameter(mesh, "String", f"s_{scope}", scope, array(imath.StringArray, map(str, range(count))))
    kinds: list[tuple[str, Any, list[Any]]] = [
        ("Boolean", imath.BoolArray, [True, False]),
        ("Uchar", imath.UnsignedCharArray, [255, 1]),
        ("Int16", imath.ShortArray, [-32768, 1]),
        ("UInt16", imath.UnsignedShortArray, [65535, 1]),
        ("UInt32", imath.UnsignedIntArray, [2**32 - 1, 2**31]),
        ("Double", imath.DoubleArray, [0.1, -3]),
        ("Quatf", imath.QuatfArray, [imath.Quatf(0.5, 0.5, -0.5, 0.5), imath.Quatf()]),
    ]
    for kind, holder, values in kinds:
        parameter(mesh, kind, f"a_{kind}", "uniform", array(holder, values))
    parameter(mesh, "Float", "bad_short", "vertex", floats(1, 2, 3))
    add_alembic_curves(top, times)


def flat(items: Any) -> list[Any]:
    """All numbers or strings of an array of either library."""
    if isinstance(items, str | int | float):
        return [items]
    if isinstance(items, imath.Quatf):
        return [items.r(), *flat(items.v())]
    if isinstance(items, Gf.Quatf):
        return [items.real, *items.imaginary]
    return [number for index in range(len(items)) for number in flat(items[index])]


def anticlockwise(items: list[Any], sizes: list[int], is_clockwise: bool) -> list[Any]:
    """The same number of items for each corner, in the order of faces that wind anticlockwise."""
    each, start, turned = len(items) // sum(sizes), 0, []
    for size in sizes:
        corners = range(start, start + size)
        turned += [items[each * it : each * (it + 1)] for it in (reversed(corners) if is_clockwise else corners)]
        start += size
    return turned


def add_faces(shape: Shape, sizes: list[int], corners: list[int], is_clockwise: bool) -> None:
    shape["faces"] = sizes, anticlockwise(corners, sizes, is_clockwise)
    for name, (interpolation, values) in shape["attributes"].items():
        if interpolation == "faceVarying" and len(values) % len(corners) == 0:
            shape["attributes"][name] = interpolation, anticlockwise(values, sizes, is_clockwise)


def edges(indices: list[int], lengths: list[int], sharpnesses: list[float]) -> list[tuple[int, int, float]]:
    starts = np.cumsum([0, *lengths])
    creases = zip(starts, lengths, sharpnesses, strict=False)
    return [(indices[at], indices[at + 1], sharp) for start, n, sharp in creases for at in range(start, start + n - 1)]


def usd_shape(prim: Usd.Prim, frame: int) -> Shape:
    def get(name: str) -> Any:
        return prim.GetAttribute(name).Get(frame)

    def listed(*names: str) -> list[list[Any]]:
        return [flat(get(name) or []) for name in names]

    matrix = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(frame))
    world = np.array(get("points")) @ matrix[:3, :3] + matrix[3, :3]
    if UsdGeom.GetStageUpAxis(prim.GetStage()) == "Z":
        world = world[:, [0, 2, 1]] * (1, 1, -1)
    shape: Shape = {"points": world.round(5).tolist(), "attributes": {}}
    for found in UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithAuthoredValues():
        # Hydra takes empty indices for none.
        if values := found.ComputeFlattened(frame) if found.GetIndices(frame) else found.Get(frame):
            shape["attributes"][found.GetPrimvarName()] = found.GetInterpolation(), flat(values)
    for name in ("widths", "normals"):
        if prim.GetAttribute(name) and get(name):
            shape["attributes"][name] = (
                prim.GetAttribute(name).GetMetadata("interpolation") or "vertex",
                flat(get(name)),
            )
    match prim.GetTypeName():
        case "Mesh":
            sizes, corners = listed("faceVertexCounts", "faceVertexIndices")
            add_faces(shape, sizes, corners, get("orientation") == "leftHanded")
            shape["sets"] = {it.GetName(): flat(it.GetAttribute("indices").Get(frame)) for it in prim.GetChildren()}
            if get("subdivisionScheme") != "none":
                boundary = ["none", "edgeAndCorner", "edgeOnly"].index(get("interpolateBoundary"))
                shape["rules"] = get("subdivisionScheme"), boundary
                shape["creases"] = edges(*listed("creaseIndices", "creaseLengths", "creaseSharpnesses"))
                shape["tags"] = listed("cornerIndices", "cornerSharpnesses", "holeIndices")
        case "Points":
            shape["ids"] = flat(get("ids") or range(len(world)))
        case "BasisCurves":
            basis = "linear" if get("type") == "linear" else get("basis")
            shape["curves"] = basis, get("wrap"), flat(get("curveVertexCounts"))
        case _:
            shape["nurbs"] = listed("curveVertexCounts", "order", "knots", "pointWeights")
            assert flat(get("ranges")) == [0, 2, 2, 4]
    return shape


def read_usd(path: Path, frame: int) -> dict[str, Shape]:
    stage = Usd.Stage.Open(str(path))
    drawn = [prim for prim in stage.Traverse() if prim.IsA(UsdGeom.PointBased)]
    return {prim.GetName().removesuffix("Shape"): usd_shape(prim, frame) for prim in drawn}


def alembic_attributes(thing: Any, when: Any) -> Iterator[tuple[str, tuple[str, list[Any]]]]:
    """Through the typed classes that importers use, which throw on a malformed parameter."""
    readers = [getattr(AbcGeom, name) for name in dir(AbcGeom) if name[0] == "I" and name.endswith("GeomParam")]
    schema = thing.getProperties().getProperty(".geom")
    headers = [(schema, header) for header in schema.propertyheaders if header.getName() in ALEMBIC_NAMES]
    if any(header.getName() == ".arbGeomParams" for header in schema.propertyheaders):
        others = schema.getProperty(".arbGeomParams")
        headers += [(others, header) for header in others.propertyheaders]
    for holder, header in headers:
        reader = next(reader for reader in readers if reader.matches(header))
        found = reader(holder, header.getName())
        if values := flat(found.getExpandedValue(when).getVals() or []):
            scope = next(name for name, scope in SCOPES.items() if scope == found.getScope())
            yield ALEMBIC_NAMES.get(header.getName(), header.getName()), (scope, values)


def alembic_shape(thing: Any, kind: str, matrix: Any, when: Any) -> Shape:
    schema = getattr(AbcGeom, f"I{kind}")(thing, Abc.WrapExistingFlag.kWrapExisting).getSchema()
    sample = schema.getValue(when)

    def listed(*names: str) -> list[list[Any]]:
        return [flat(getattr(sample, f"get{name}")() or []) for name in names]

    world = np.reshape(listed("Positions"), (-1, 3)) @ matrix[:3, :3] + matrix[3, :3]
    shape: Shape = {"points": world.round(5).tolist(), "attributes": dict(alembic_attributes(thing, when))}
    if kind in ("PolyMesh", "SubD"):
        sizes, corners = listed("FaceCounts", "FaceIndices")
        add_faces(shape, sizes, corners, True)
        sets = [AbcGeom.IFaceSet(thing, child.getName()) for child in thing.children]
        shape["sets"] = {it.getName(): flat(it.getSchema().getValue(when).getFaces()) for it in sets}
    if kind == "SubD":
        shape["rules"] = sample.getSubdivisionScheme(), sample.getInterpolateBoundary()
        shape["creases"] = edges(*listed("CreaseIndices", "CreaseLengths", "CreaseSharpnesses"))
        shape["tags"] = listed("CornerIndices", "CornerSharpnesses", "Holes")
    elif kind == "Points":
        shape["ids"] = flat(sample.getIds())
    elif kind == "Curves" and sample.getType() == AbcGeom.CurveType.kVariableOrder:
        shape["nurbs"] = listed("CurvesNumVertices", "Orders", "Knots", "PositionWeights")
    elif kind == "Curves":
        is_linear = sample.getType() == AbcGeom.CurveType.kLinear
        basis = "linear" if is_linear else next(name for name, it in BASES.items() if it == sample.getBasis())
        wrap = "periodic" if sample.getWrap() == AbcGeom.CurvePeriodicity.kPeriodic else "nonperiodic"
        shape["curves"] = basis, wrap, flat(sample.getCurvesNumVertices())
    return shape


def read_alembic(path: Path, frame: int) -> dict[str, Shape]:
    archive, when, shapes = Abc.IArchive(str(path)), Abc.ISampleSelector(frame / FPS), {}
    stack = [(archive.getTop(), np.eye(4))]
    while stack:
        thing, matrix = stack.pop()
        if AbcGeom.IXform.matches(thing.getHeader()):
            sample = AbcGeom.IXform(thing, Abc.WrapExistingFlag.kWrapExisting).getSchema().getValue(when)
            own = np.reshape(flat(sample.getMatrix()), (4, 4))
            matrix = own @ matrix if sample.getInheritsXforms() else own
        for kind in ("PolyMesh", "SubD", "Points", "Curves"):
            if getattr(AbcGeom, f"I{kind}").matches(thing.getHeader()):
                shapes[thing.getName().removesuffix("Shape")] = alembic_shape(thing, kind, matrix, when)
        stack += [(child, matrix) for child in thing.children]
    return shapes


def read(path: Path, frame: int) -> dict[str, Shape]:
    return read_alembic(path, frame) if path.suffix == ".abc" else read_usd(path, frame)


def assert_same(source: Path, copy: Path) -> None:
    for frame in FRAMES:
        wanted, found = read(source, frame), read(copy, frame)
        assert wanted.keys() == found.keys(), f"{copy.name}: {wanted.keys() ^ found.keys()}"
        for name, shape in wanted.items():
            attributes = {key: it for key, it in shape.pop("attributes").items() if not key.startswith("bad_")}
            ours, theirs = shape | attributes, found[name].pop("attributes") | found[name]
            for part in ours.keys() | theirs.keys():
                place = f"{copy.name}, frame {frame}, {part} of {name}"
                assert ours.get(part) == theirs.get(part), f"{place}: {ours.get(part)} became {theirs.get(part)}"
    print(f"{copy.name} shows the {len(wanted)} objects of {source.name}")


def write_cloud(folder: Path) -> Path:
    """A PLY sequence without faces."""
    folder.mkdir(exist_ok=True)
    columns = "".join(f"property {column}\n" for column in ("float x", "float y", "float z", "int id", "uint mark"))
    for frame in FRAMES:
        rows = "".join(f"{x} {y} {z} {9 - it} {2**32 - 1 - it}\n" for it, (x, y, z) in enumerate(points(3, frame)))
        (folder / f"f{frame}.ply").write_text(f"ply\nformat ascii 1.0\nelement vertex 3\n{columns}end_header\n{rows}")
    return folder


def write_own_keys(path: Path) -> list[list[float]]:
    """More objects with key times of their own than one byte can number. Returns each one's times."""
    stage = Usd.Stage.CreateInMemory()
    stage.SetTimeCodesPerSecond(FPS)
    all_times = [[key + number / 400 for key in FRAMES] for number in range(300)]
    for number, times in enumerate(all_times):
        cloud = UsdGeom.Points.Define(stage, f"/m{number}")
        cloud.CreatePointsAttr(points(3, 1))
        move = cloud.AddTranslateOp()
        for key, time in enumerate(times):
            move.Set(Gf.Vec3d(number, key**2, 0), time)
    stage.GetRootLayer().Export(str(path))
    return all_times


def assert_own_keys(archive: Path, layer: Path, all_times: list[list[float]]) -> None:
    top = Abc.IArchive(str(archive)).getTop()
    stage = Usd.Stage.Open(str(layer))
    for number, times in enumerate(all_times):
        schema = AbcGeom.IXform(top, f"m{number}").getSchema()
        prim = UsdGeom.Xformable(stage.GetPrimAtPath(f"/m{number}"))
        wanted = sorted({all_times[0][0], *times, all_times[-1][-1]})
        found = [FPS * schema.getTimeSampling().getSampleTime(it) for it in range(schema.getNumSamples())]
        assert np.allclose(found, wanted) and np.allclose(prim.GetTimeSamples(), wanted), f"m{number}: {found}"
        for key, time in enumerate(times):
            matrix = schema.getValue(Abc.ISampleSelector(time / FPS)).getMatrix()
            assert np.allclose([matrix[3][axis] for axis in range(3)], (number, key**2, 0))
            assert np.allclose(prim.GetLocalTransformation(time).ExtractTranslation(), (number, key**2, 0))
    print(f"{len(all_times)} objects keep their own key times")


def main(binary: str, folder: Path) -> None:
    def run(*words: object) -> None:
        subprocess.run([binary, *map(str, words), "--quiet"], check=True)

    def convert(source: Path, suffix: str) -> Path:
        packed, copy = folder / "packed.i3d", source.with_name(source.name + suffix)
        exact = ["--tolerance", 0, "--effort", "fast", "--adapter", "cpu"]
        run("compress", source, *exact, "-o", packed, "--force")
        run("decompress", packed, "-o", copy, "--force")
        run("compare", source, copy, "--tolerance", 1e-5)
        return copy

    folder.mkdir(parents=True, exist_ok=True)
    for up in "YZ":
        write_usd(source := folder / f"{up}_up.usda", up)
        assert_same(source, copy := convert(source, ".abc"))
        assert_same(source, convert(copy, ".usdc"))
    write_alembic(source := folder / "made.abc")
    assert_same(source, copy := convert(source, ".usda"))
    assert_same(source, convert(copy, ".abc"))

    all_times = write_own_keys(source := folder / "own_keys.usda")
    assert_own_keys(copy := convert(source, ".abc"), convert(copy, ".usdc"), all_times)

    cloud = write_cloud(folder / "cloud")
    for suffix in (".usda", ".abc"):
        (shape,) = read(convert(cloud, suffix), FRAMES[-1]).values()
        assert shape["ids"] == [9, 8, 7] and shape["attributes"]["mark"][1] == [2**32 - 1, 2**32 - 2, 2**32 - 3], shape
    print("A point cloud stays one")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
