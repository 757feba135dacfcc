"""A small USD stage for each kind of bake."""

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdShade, Vt

FRAMES = range(1001, 1031)


def new_stage(path):
    stage = Usd.Stage.CreateNew(str(path))
    stage.SetStartTimeCode(FRAMES[0])
    stage.SetEndTimeCode(FRAMES[-1])
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/shot").GetPrim())
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    return stage


def vectors(array):
    return Vt.Vec3fArray.FromNumpy(np.asarray(array, np.float32))


def ripple(side, time):
    y, x = np.divmod(np.arange(side * side), side) / np.float64(side)
    return np.stack([x + 0.02 * np.cos(5 * y + 0.3 * time), y, 0.1 * np.sin(7 * x + 3 * y - 0.2 * time)], axis=1)


def quads(side):
    first = (side * np.arange(side - 1)[:, None] + np.arange(side - 1)).ravel()
    return (first[:, None] + [0, 1, side + 1, side]).ravel()


def set_faces(mesh, side, time=None):
    time = Usd.TimeCode.Default() if time is None else time
    mesh.CreateFaceVertexCountsAttr().Set([4] * (side - 1) ** 2, time)
    mesh.CreateFaceVertexIndicesAttr().Set(quads(side).tolist(), time)


def set_points(shape, points, time=None):
    time = Usd.TimeCode.Default() if time is None else time
    points = vectors(points)
    shape.CreatePointsAttr().Set(points, time)
    shape.CreateExtentAttr().Set(UsdGeom.PointBased.ComputeExtent(points), time)


def sheet(stage, path, side, phase=0.0, frames=FRAMES):
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreateSubdivisionSchemeAttr("none")
    set_faces(mesh, side)
    for frame in frames:
        set_points(mesh, ripple(side, frame + phase), frame)
    if not frames:
        set_points(mesh, ripple(side, phase))
    return mesh


def dress(stage, mesh, side):
    """Gives a sheet normals, indexed UVs, a colour, and a second material on some faces."""
    corners = quads(side)
    for frame in FRAMES:
        normals = ripple(side, frame) * [0.3, 0.2, 1] + [0, 0, 1]
        mesh.CreateNormalsAttr().Set(vectors((normals / np.linalg.norm(normals, axis=1)[:, None])[corners]), frame)
    mesh.SetNormalsInterpolation("faceVarying")
    uvs = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, "faceVarying")
    uvs.Set(Vt.Vec2fArray.FromNumpy(ripple(side, 0)[:, :2].astype(np.float32)))
    uvs.SetIndices(corners.tolist())
    mesh.CreateDisplayColorPrimvar("constant").Set([(0.8, 0.2, 0.1)])
    for name, target in ("skin", mesh), ("trim", UsdGeom.Subset.CreateGeomSubset(mesh, "trim", "face", [0, 2, 3])):
        material = UsdShade.Material.Define(stage, f"/shot/looks/{name}")
        shader = UsdShade.Shader.Define(stage, f"/shot/looks/{name}/surface")
        shader.CreateIdAttr("UsdPreviewSurface")
        shader.CreateInput("map", Sdf.ValueTypeNames.Asset).Set("./skin.png")
        material.CreateSurfaceOutput().ConnectToSource(shader.ConnectableAPI(), "surface")
        UsdShade.MaterialBindingAPI.Apply(target.GetPrim()).Bind(material)


def character(stage):
    body = sheet(stage, "/shot/hero/body", 14)
    dress(stage, body, 14)
    cape = sheet(stage, "/shot/hero/cape", 9, 3)
    cape.CreateSubdivisionSchemeAttr("catmullClark")
    cape.CreateCreaseIndicesAttr([0, 1, 2])
    cape.CreateCreaseLengthsAttr([3])
    cape.CreateCreaseSharpnessesAttr([2.0])
    camera = UsdGeom.Camera.Define(stage, "/shot/camera")
    UsdLux.DistantLight.Define(stage, "/shot/sun").CreateIntensityAttr(3.5)
    turn = camera.AddRotateYOp()
    for frame in FRAMES:
        camera.CreateFocalLengthAttr().Set(35 + 0.1 * frame, frame)
        turn.Set(1.5 * frame, frame)


def crowd(stage):
    """It has a hint around all in every frame, and one that never changes around its first member."""
    for member in range(4):
        walk = UsdGeom.Xform.Define(stage, f"/shot/member{member}").AddTranslateOp()
        walk.Set((member, 0, 0), FRAMES[0])
        walk.Set((member, 3, 0), FRAMES[-1])
        dress(stage, sheet(stage, f"/shot/member{member}/body", 12, 7 * member), 12)
    for path, times in ("/shot", FRAMES), ("/shot/member0", [Usd.TimeCode.Default()]):
        model = UsdGeom.ModelAPI.Apply(stage.GetPrimAtPath(path))
        for time in times:
            model.SetExtentsHint([(0.2, 0.2, 0), (0.5, 0.5, 0.01)], time)


def destruction(stage):
    for piece in range(12):
        brick = sheet(stage, f"/shot/brick{piece}", 3, piece, frames=())
        move, turn = brick.AddTranslateOp(), brick.AddOrientOp()
        for frame in FRAMES:
            falling = max(0, frame - FRAMES[0] - piece)
            move.Set((piece, 0.1 * falling, -0.01 * falling**2), frame)
            turn.Set(Gf.Quatf(Gf.Rotation((1, piece, 2), 9 * falling).GetQuat()), frame)
        brick.CreateVisibilityAttr().Set("inherited", FRAMES[0])
        brick.CreateVisibilityAttr().Set("invisible", FRAMES[15 + piece])


def instancer(stage):
    pieces = UsdGeom.PointInstancer.Define(stage, "/shot/pieces")
    shapes = [sheet(stage, f"/shot/pieces/shapes/chip{number}", 3, number, frames=()) for number in range(2)]
    pieces.CreatePrototypesRel().SetTargets([shape.GetPath() for shape in shapes])
    pieces.CreateProtoIndicesAttr([0, 1] * 8)
    for frame in FRAMES:
        pieces.CreatePositionsAttr().Set(vectors(9 * ripple(4, frame)), frame)
        turns = [Gf.Quath(Gf.Rotation((1, piece, 0), 4 * frame).GetQuat()) for piece in range(16)]
        pieces.CreateOrientationsAttr().Set(turns, frame)


def hair(stage):
    curves = UsdGeom.BasisCurves.Define(stage, "/shot/hair")
    curves.CreateBasisAttr("catmullRom")
    curves.CreateCurveVertexCountsAttr([10] * 10)
    curves.CreateWidthsAttr(np.linspace(0.001, 0.01, 100).tolist())
    for frame in FRAMES:
        set_points(curves, ripple(10, frame), frame)


def fluid(stage):
    """It is empty at first, and has velocities only in some frames."""
    mesh = UsdGeom.Mesh.Define(stage, "/shot/fluid")
    mesh.CreateSubdivisionSchemeAttr("none")
    mesh.CreateDisplayColorPrimvar("constant").Set([(0.1, 0.2, 0.9)])
    mesh.CreatePointsAttr().Set([], FRAMES[0])
    mesh.CreateFaceVertexCountsAttr().Set([], FRAMES[0])
    mesh.CreateFaceVertexIndicesAttr().Set([], FRAMES[0])
    for frame in FRAMES[1:]:
        side = 6 + frame // 2 % 5
        set_faces(mesh, side, frame)
        set_points(mesh, ripple(side, frame), frame)
        mesh.CreateVelocitiesAttr().Set(vectors(ripple(side, -frame)) if frame % 7 else Sdf.ValueBlock(), frame)


def particles(stage):
    points = UsdGeom.Points.Define(stage, "/shot/sparks")
    speeds = np.random.default_rng(1).normal(size=(20 * len(FRAMES), 3))
    for step, frame in enumerate(FRAMES):
        ids = np.arange(20 * max(0, step - 12), 20 * step)
        set_points(points, speeds[ids] * (step - ids // 20)[:, None] / 24, frame)
        points.CreateIdsAttr().Set(ids.tolist(), frame)
        points.CreateVelocitiesAttr().Set(vectors(speeds[ids]), frame)
        points.CreateWidthsAttr().Set((0.01 + 0.001 * (ids % 5)).tolist(), frame)


def copies(stage):
    """Equal meshes, an instance, and a reference that plays late."""
    for copy in range(3):
        sheet(stage, f"/shot/copy{copy}/flag", 12).AddTranslateOp().Set((2 * copy, 0, 0))
    for name, offset in ("instance", 0), ("late", 4):
        prim = stage.DefinePrim(f"/shot/{name}")
        prim.GetReferences().AddInternalReference("/shot/copy0", Sdf.LayerOffset(offset))
        prim.SetInstanceable(offset == 0)


def staggered(stage):
    """Each has key times of its own. One has an extent with fewer keys than its points, and one rests for a while."""
    for number in range(5):
        sheet(stage, f"/shot/flap{number}", 4, number, frames=[frame + number / 8 for frame in FRAMES[::7]])
    sparse = sheet(stage, "/shot/sparse", 12, 5)
    for frame in FRAMES:
        if frame % 6:
            sparse.GetExtentAttr().ClearAtTime(frame)
    resting = sheet(stage, "/shot/resting", 12, frames=())
    for frame in FRAMES:
        set_points(resting, ripple(12, np.clip(frame, FRAMES[8], FRAMES[20])), frame)


def leaves(stage):
    for leaf in range(12):
        sheet(stage, f"/shot/leaf{leaf}", 3, 2.7 * leaf)


KINDS = [character, crowd, destruction, instancer, hair, fluid, particles, copies, staggered, leaves]


def write(kind, path):
    stage = new_stage(path)
    kind(stage)
    stage.Save()
    return path
