"""Composes random small layers, and compares what we show with what Pixar's library does.

    composition.py BINARY [SEEDS [FIRST]]

Each layer is compressed and written as OBJ frames. Those must have Pixar's world-space points within the tolerance, and
its faces with their winding, in prim order. A layer that differs is cut down to what matters, and printed.
"""

import multiprocessing
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from multiprocessing.pool import Pool
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Pcp, Sdf, Tf, Usd, UsdGeom, UsdUtils
from random_layers import LAYER, Spec, random_layer, smaller_layers, text_of

TOLERANCE = 0.01
# Nested time offsets make many frames, of which this many are compared.
FRAMES = 6
# The seconds after which Pixar's library is given up on.
PATIENCE = 10
# Of the first 500 layers, these show otherwise than in Pixar's library, but for 120, which has too many arcs for us.
# docs/usd.md says what kind they are.
KNOWN_TO_DIFFER = {16, 120, 188, 191, 201, 221, 237, 341, 356}
# What rounding to 32 bits may add, as a share of the largest coordinate.
ROUNDING = 2e-6


class NoPictureError(Exception):
    """A layer that contains itself in some way, or on which Pixar's library fails."""


@dataclass
class Picture:
    """All that shows in one frame, as one mesh whose faces wind anticlockwise."""

    points: list[NDArray[np.float64]] = field(default_factory=list)
    faces: list[list[int]] = field(default_factory=list)
    # Between two samples with other faces we hold the points, where Pixar's library moves them.
    has_remeshing: bool = False


def add_geometry(picture: Picture, prim: Usd.Prim, world: Gf.Matrix4d, time: float) -> None:
    points = UsdGeom.PointBased(prim).GetPointsAttr().Get(time) or []
    if mesh := UsdGeom.Mesh(prim):
        sizes = list(mesh.GetFaceVertexCountsAttr().Get(time) or [])
        corners = list(mesh.GetFaceVertexIndicesAttr().Get(time) or [])
        keys = mesh.GetPointsAttr().GetBracketingTimeSamples(time) or (time,)
        lists = (mesh.GetFaceVertexCountsAttr(), mesh.GetFaceVertexIndicesAttr())
        picture.has_remeshing |= any(
            it.GetTimeSamplesInInterval(Gf.Interval(time, keys[-1], False, True)) for it in lists
        )
        is_reversed = (mesh.GetOrientationAttr().Get() == "leftHanded") != (world.GetDeterminant3() < 0)
        if UsdGeom.Mesh.ValidateTopology(corners, sizes, len(points))[0]:
            for end, size in zip(np.cumsum(sizes), sizes, strict=True):
                face = [len(picture.points) + corner for corner in corners[end - size : end]]
                picture.faces.append(face[::-1] if is_reversed else face)
    picture.points.extend(np.array(world.Transform(Gf.Vec3d(point))) for point in points)


def instances(instancer: UsdGeom.PointInstancer, time: float) -> Iterator[tuple[Usd.Prim, Gf.Matrix4d]]:
    """Each instance that shows: its prototype, and the map into the instancer's space without the prototype's own."""
    indices = instancer.GetProtoIndicesAttr().Get(time)
    arrays = [attribute.Get(time) for attribute in (instancer.GetOrientationsfAttr(), instancer.GetScalesAttr())]
    # Arrays from two specs may differ in length, and Pixar's library then reads beyond the shorter.
    if indices and any(array and len(array) != len(indices) for array in (*arrays, instancer.GetIdsAttr().Get(time))):
        raise NoPictureError
    maps = instancer.ComputeInstanceTransformsAtTime(time, time, instancer.ExcludeProtoXform, instancer.IgnoreMask)
    mask = instancer.ComputeMaskAtTime(time)
    targets = instancer.GetPrototypesRel().GetTargets()
    for element, matrix in enumerate(maps):
        if (not mask or mask[element]) and indices[element] < len(targets):
            prototype = instancer.GetPrim().GetStage().GetPrimAtPath(targets[indices[element]])
            if prototype and prototype.IsActive():
                yield prototype, matrix


def draw(picture: Picture, prim: Usd.Prim, outer: Gf.Matrix4d, time: float, scattered: tuple[Sdf.Path, ...]) -> None:
    """`scattered` has the prototypes that the prim is, or lies in."""
    world = outer
    if xformable := UsdGeom.Xformable(prim):
        resets = xformable.GetResetXformStack() and prim.GetPath() not in scattered[-1:]
        world = xformable.GetLocalTransformation(time) * (Gf.Matrix4d(1) if resets else outer)
    if prim.IsA(UsdGeom.PointBased):
        add_geometry(picture, prim, world, time)
    if instancer := UsdGeom.PointInstancer(prim):
        for prototype, matrix in instances(instancer, time):
            if prototype.GetPath() in scattered:
                raise NoPictureError
            draw(picture, prototype, matrix * world, time, (*scattered, prototype.GetPath()))
        return
    for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies(Usd.PrimIsActive)):
        # A prototype may lie below an `over` or a `class`, so only the child's own specifier counts.
        if child.GetSpecifier() == Sdf.SpecifierDef:
            draw(picture, child, world, time, scattered)


def open_stage(path: Path) -> Usd.Stage:
    try:
        stage = Usd.Stage.Open(str(path))
    except Tf.ErrorException as error:
        raise NoPictureError from error
    if any(error.errorType == Pcp.ErrorType_ArcCycle for error in stage.GetCompositionErrors()):
        raise NoPictureError
    return stage


def pixar_pictures(path: Path, times: list[int]) -> list[Picture]:
    # Random arcs make cycles and lead nowhere, which USD would print.
    diagnostics = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        stage = open_stage(path)
        pictures = [Picture() for _ in times]
        for picture, time in zip(pictures, times, strict=True):
            draw(picture, stage.GetPseudoRoot(), Gf.Matrix4d(1), time, ())
        return pictures
    finally:
        diagnostics.TakeUncoalescedDiagnostics()


@cache
def worker() -> Pool:
    return multiprocessing.get_context("spawn").Pool(1)


def ask_pixar(path: Path, times: list[int]) -> list[Picture]:
    """Pixar's library never returns from a few such layers, so it runs in a process that can be ended."""
    try:
        return worker().apply_async(pixar_pictures, (path, times)).get(PATIENCE)
    except multiprocessing.TimeoutError as error:
        worker().terminate()
        worker.cache_clear()
        raise NoPictureError from error


def read_obj(path: Path) -> Picture:
    rows = [line.split() for line in path.read_text().splitlines()]
    points = [np.array(row[1:4], float) for row in rows if row[:1] == ["v"]]
    return Picture(points, [[int(it.split("/")[0]) - 1 for it in row[1:]] for row in rows if row[:1] == ["f"]])


def difference(ours: Picture, theirs: Picture) -> str | None:
    if len(ours.points) != len(theirs.points):
        return f"{len(ours.points)} points, and Pixar has {len(theirs.points)}"
    errors = np.linalg.norm(np.array(ours.points) - theirs.points, axis=1)
    if errors.max() > TOLERANCE + ROUNDING * np.abs(theirs.points).max() and not theirs.has_remeshing:
        worst = errors.argmax()
        return f"point {worst} is {ours.points[worst]}, and Pixar has {theirs.points[worst]}"
    return None if ours.faces == theirs.faces else f"the faces are {ours.faces}, and Pixar has {theirs.faces}"


def fault(binary: str, layer: Spec) -> str | None:
    """How our conversion of a layer differs from Pixar's stage, if it does."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / LAYER).write_text(text_of(layer))
        compress = f"compress {LAYER} -o a.i3d --tolerance {TOLERANCE} --effort fast --adapter cpu"
        for command in (compress, "decompress a.i3d -o out/f#.obj"):
            run = subprocess.run([binary, *command.split()], cwd=folder, capture_output=True, text=True, check=False)
            if run.returncode:
                return f"{command}: {run.stderr}"
        frames = {int(path.stem[1:]): path for path in folder.glob("out/*.obj")}
        some = random.Random(len(frames)).sample(sorted(frames), min(len(frames), FRAMES))
        # Beyond our first and last frame nothing may change.
        times = [min(frames) - 3, *sorted(some), max(frames) + 3]
        for time, theirs in zip(times, ask_pixar(folder / LAYER, times), strict=True):
            if found := difference(read_obj(frames[min(max(time, min(frames)), max(frames))]), theirs):
                return f"frame {time}: {found}"
    return None


def cut_down(binary: str, layer: Spec) -> Spec:
    """Takes away whatever the fault does not need."""
    candidates = list(smaller_layers(layer))
    at = 0
    while at < len(candidates):
        with suppress(NoPictureError):
            if fault(binary, candidates[at]):
                layer = candidates[at]
                candidates = list(smaller_layers(layer))
                continue
        at += 1
    return layer


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 500
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    compared = 0
    seeds = set(range(first, first + count))
    for seed in sorted(seeds - KNOWN_TO_DIFFER):
        layer = random_layer(random.Random(seed))
        with suppress(NoPictureError):
            if fault(binary, layer):
                layer = cut_down(binary, layer)
                sys.exit(f"{text_of(layer)}\nseed {seed}: {fault(binary, layer)}")
            compared += 1
    if compared < count / 2:
        sys.exit(f"only {compared} of {count} layers could be compared")
    print(f"{compared} of {count} random layers compose as in Pixar's library")
    print(f"{len(seeds & KNOWN_TO_DIFFER)} are known to differ; Pixar's library has no picture of the others")


if __name__ == "__main__":
    main()
