"""Has Pixar's library write rubble, a point instancer and sparks, and find all within the bound in our output.

    python tests/reference/usd_pieces.py target/release/i3d-gpu
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Usd, UsdGeom, Vt

FRAMES = 30
PIECES = 24
INSTANCES = 50
SPARKS = 2000
TOLERANCES = (0.0005, 0.02)

Floats: TypeAlias = NDArray[np.float64]


def add_shard(stage: Usd.Stage, path: str, dice: np.random.Generator) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(dice.uniform(-0.3, 0.3, (4, 3)) + dice.uniform(-1, 1, 3)))
    mesh.CreateFaceVertexCountsAttr([3] * 4)
    mesh.CreateFaceVertexIndicesAttr([0, 1, 2, 0, 3, 1, 1, 3, 2, 2, 3, 0])
    return mesh


def flight(start: Floats, speed: Floats, age: Floats) -> Floats:
    return start + speed * age + np.array([0, -0.004, 0]) * age**2


def add_rubble(stage: Usd.Stage, dice: np.random.Generator) -> None:
    """Pieces moved by a matrix, by angles or by a quaternion. The turns of the last two skip some frames."""
    UsdGeom.Xform.Define(stage, "/rubble").AddScaleOp().Set((3, 1, 0.5))
    for number in range(PIECES):
        piece = add_shard(stage, f"/rubble/piece{number}", dice)
        start, speed, axis = dice.uniform(-5, 5, 3), dice.uniform(-0.2, 0.2, 3), dice.normal(size=3)
        shift = piece.AddTranslateOp() if number % 3 else None
        turn = (piece.AddTransformOp, piece.AddRotateXYZOp, piece.AddOrientOp)[number % 3]()
        for frame in range(FRAMES):
            place, rotation = Gf.Vec3d(*flight(start, speed, np.array(frame))), Gf.Rotation(Gf.Vec3d(*axis), 7 * frame)
            if shift is None:
                turn.Set(Gf.Matrix4d(rotation, place), frame)
                continue
            shift.Set(place, frame)
            if frame % 5 != 3:
                turn.Set(Gf.Vec3f(*(4 * frame * axis)) if number % 3 == 1 else Gf.Quatf(rotation.GetQuat()), frame)


def add_instancer(stage: Usd.Stage, dice: np.random.Generator) -> None:
    instancer = UsdGeom.PointInstancer.Define(stage, "/scatter")
    instancer.CreatePrototypesRel().SetTargets([add_shard(stage, "/scatter/shard", dice).GetPath()])
    instancer.CreateProtoIndicesAttr([0] * INSTANCES)
    instancer.CreateScalesAttr(Vt.Vec3fArray.FromNumpy(dice.uniform(0.5, 2, (INSTANCES, 3))))
    starts, speeds, axes = (dice.uniform(-extent, extent, (INSTANCES, 3)) for extent in (5, 0.2, 1))
    for frame in range(FRAMES):
        instancer.CreatePositionsAttr().Set(Vt.Vec3fArray.FromNumpy(flight(starts, speeds, np.array(frame))), frame)
        turns = [Gf.Quatf(Gf.Rotation(Gf.Vec3d(*axis), 5 * frame).GetQuat()) for axis in axes]
        instancer.CreateOrientationsfAttr().Set(turns, frame)


def add_sparks(stage: Usd.Stage, dice: np.random.Generator) -> None:
    """Particles with ids, which are born, die and change their order."""
    sparks = UsdGeom.Points.Define(stage, "/sparks")
    births, lives = dice.integers(-10, FRAMES, SPARKS), dice.integers(5, 20, SPARKS)
    starts, speeds = dice.uniform(-1, 1, (SPARKS, 3)), dice.uniform(-0.2, 0.2, (SPARKS, 3))
    for frame in range(FRAMES):
        ids = dice.permutation(np.flatnonzero((births <= frame) & (frame < births + lives)))
        points = flight(starts[ids], speeds[ids], (frame - births[ids, None]).astype(np.float64))
        sparks.CreatePointsAttr().Set(Vt.Vec3fArray.FromNumpy(points), frame)
        sparks.CreateIdsAttr().Set(Vt.Int64Array.FromNumpy(ids), frame)


def points_of(prim: Usd.Prim, frame: int, matrices: list[Gf.Matrix4d]) -> Floats:
    points = np.array(UsdGeom.PointBased(prim).GetPointsAttr().Get(frame), np.float64)
    return np.concatenate([points @ matrix[:3, :3] + matrix[3, :3] for matrix in np.array(matrices)])


def world_points(stage: Usd.Stage, frame: int) -> Floats:
    cache = UsdGeom.XformCache(frame)
    prims = [*stage.GetPrimAtPath("/rubble").GetChildren(), stage.GetPrimAtPath("/sparks")]
    found = [points_of(prim, frame, [cache.GetLocalToWorldTransform(prim)]) for prim in prims]
    instances = UsdGeom.PointInstancer.Get(stage, "/scatter").ComputeInstanceTransformsAtTime(frame, frame)
    assert (len(prims), len(instances)) == (PIECES + 1, INSTANCES)
    return np.concatenate([*found, points_of(stage.GetPrimAtPath("/scatter/shard"), frame, list(instances))])


def main(binary: str, folder: Path) -> None:
    source, packed = folder / "shot.usdc", folder / "shot.i3d"
    stage = Usd.Stage.CreateNew(str(source))
    for add in (add_rubble, add_instancer, add_sparks):
        add(stage, np.random.default_rng(1))
    stage.Save()

    for tolerance in TOLERANCES:
        copy = folder / f"copy at {tolerance}.usdc"
        for words in (["compress", source, "--tolerance", tolerance, "-o", packed], ["decompress", packed, "-o", copy]):
            subprocess.run([binary, *map(str, words), "--quiet", "--force"], check=True)
        objects = json.loads(subprocess.check_output([binary, "info", str(packed), "--json"]))["objects"]
        assert sum(bool(it["transform_tolerance"]) for it in objects) == PIECES + 1, "some motion was kept exactly"
        assert any("cloud" in track["forms"] for it in objects for track in it["compressed"])

        ours, worst = Usd.Stage.Open(str(copy)), 0.0
        for frame in range(FRAMES):
            wanted, found = (world_points(side, frame) for side in (stage, ours))
            worst = max(worst, float(np.linalg.norm(wanted - found, axis=1).max()))
            assert worst <= tolerance, f"a point is {worst} off in frame {frame}"
            ids = [UsdGeom.Points.Get(side, "/sparks").GetIdsAttr().Get(frame) for side in (stage, ours)]
            assert ids[0] == ids[1], f"the ids of frame {frame} differ"
        print(f"Pixar's library finds every piece and spark within {worst:.2g} at a tolerance of {tolerance}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
