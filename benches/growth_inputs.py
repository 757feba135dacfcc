"""Inputs for growth.py. Each function writes a clip whose size follows `count`, and returns its path."""

import math
import random
import struct
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

Point = tuple[float, float, float]


def sheet(side: int, time: float, seed: int = 0) -> list[Point]:
    """A square of vertices that waves."""
    pace = 0.1 + 0.01 * (seed % 17)
    rows = range(side)
    return [
        (x / side, y / side, 0.1 * math.sin(5 * (x + 2 * y) / side + pace * time + seed)) for y in rows for x in rows
    ]


def quads(side: int) -> list[list[int]]:
    corners = (y * side + x for y in range(side - 1) for x in range(side - 1))
    return [[first, first + 1, first + side + 1, first + side] for first in corners]


def vector(point: Iterable[float]) -> str:
    return "(" + ", ".join(f"{part:.5g}" for part in point) + ")"


def vectors(points: Iterable[Iterable[float]]) -> str:
    return "[" + ", ".join(map(vector, points)) + "]"


def keyed(declaration: str, samples: Iterable[tuple[float, str]]) -> str:
    return f"{declaration}.timeSamples = {{{', '.join(f'{time!r}: {value}' for time, value in samples)}}}"


def prim(kind: str, name: str, *lines: str, arcs: str = "") -> str:
    return "\n".join([f'def {kind} "{name}" {arcs} {{', *lines, "}\n"])


def faces(side: int) -> str:
    corners = [vertex for quad in quads(side) for vertex in quad]
    return f"int[] faceVertexCounts = {[4] * (side - 1) ** 2}\nint[] faceVertexIndices = {corners}"


def still_mesh(name: str, seed: int, *lines: str) -> str:
    return prim("Mesh", name, faces(3), f"point3f[] points = {vectors(sheet(3, 0, seed))}", *lines)


def waving_mesh(name: str, seed: int, times: Iterable[float], *lines: str) -> str:
    points = keyed("point3f[] points", ((time, vectors(sheet(4, time, seed))) for time in times))
    return prim("Mesh", name, faces(4), points, *lines)


def order(*operations: str) -> str:
    return "uniform token[] xformOpOrder = [" + ", ".join(f'"xformOp:{name}"' for name in operations) + "]"


def standing(number: int) -> str:
    return f"double3 xformOp:translate = {vector((2 * (number % 100), 2 * (number // 100), 0))}\n{order('translate')}"


def travel(number: int, times: Iterable[float]) -> str:
    return keyed("double3 xformOp:translate", ((time, vector((number, time, math.sin(time)))) for time in times))


def own_times(number: int, keys: int) -> list[float]:
    """A key in each frame, at an offset that hardly another object has."""
    offset = random.Random(number).random()
    return [round(key + offset, 6) for key in range(keys)]


def layer(folder: Path, prims: Iterable[str]) -> Path:
    path = folder / "clip.usda"
    with path.open("w") as file:
        file.write("#usda 1.0\n")
        file.writelines(prims)
    return path


def objects(folder: Path, count: int) -> Path:
    return layer(folder, (waving_mesh(f"m{n}", n, range(12), standing(n)) for n in range(count)))


def sliding_objects(folder: Path, count: int, keys: int = 10) -> Path:
    meshes = (still_mesh(f"m{n}", n, travel(n, own_times(n, keys)), order("translate")) for n in range(count))
    return layer(folder, meshes)


def keys_of_each(folder: Path, count: int) -> Path:
    return sliding_objects(folder, 100, count)


def tumbling_objects(folder: Path, count: int) -> Path:
    """They wave, turn and swell, each at times of its own."""

    def mesh(number: int) -> str:
        times = own_times(number, 8)
        turn = keyed("float3 xformOp:rotateXYZ", ((time, vector((9 * time, number, 20 * time))) for time in times))
        swell = keyed("float3 xformOp:scale", ((time, vector((1, 1 + time / 9, 2))) for time in times))
        steps = order("translate", "rotateXYZ", "scale")
        return waving_mesh(f"m{number}", number, times, travel(number, times), turn, swell, steps)

    return layer(folder, map(mesh, range(count)))


def flashing_objects(folder: Path, count: int) -> Path:
    """Each has vertices in one frame only."""

    def mesh(number: int) -> str:
        samples = [(number - 1, "[]"), (number, vectors(sheet(3, 0, number))), (number + 1, "[]")]
        return prim("Points", f"m{number}", keyed("point3f[] points", samples), standing(number))

    return layer(folder, map(mesh, range(count)))


def set_and_frames(folder: Path, count: int) -> Path:
    """So many still objects, and one that moves for as many frames."""
    still = (still_mesh(f"m{n}", n, standing(n)) for n in range(count))
    return layer(folder, [waving_mesh("mover", 0, range(count)), *still])


def offset_references(folder: Path, count: int) -> Path:
    def agent(number: int) -> str:
        arcs = f"(references = </original> (offset = {own_times(number, 1)[0] + number / 4}))"
        return prim("Xform", f"a{number}", standing(number), arcs=arcs)

    return layer(folder, [prim("Xform", "original", waving_mesh("body", 0, range(10))), *map(agent, range(count))])


def native_instances(folder: Path, count: int) -> Path:
    """Each moves at times of its own, in a group that has a box."""

    def instance(number: int) -> str:
        arcs = "(instanceable = true\nreferences = </original>)"
        return prim("Xform", f"i{number}", travel(number, own_times(number, 5)), order("translate"), arcs=arcs)

    box = f"float3[] extentsHint = {vectors([(0, 0, -2), (count + 1, 8, 2)])}"
    return layer(
        folder, [prim("Xform", "original", still_mesh("m", 0)), prim("Xform", "all", box, *map(instance, range(count)))]
    )


def face_sets(folder: Path, count: int) -> Path:
    """One mesh, with a set for each face."""
    side = round(math.sqrt(count)) + 1
    points = keyed("point3f[] points", ((time, vectors(sheet(side, time))) for time in range(12)))
    sets = (prim("GeomSubset", f"s{n}", f"int[] indices = [{n}]") for n in range((side - 1) ** 2))
    return layer(folder, [prim("Mesh", "m", faces(side), points, *sets)])


def properties(folder: Path, count: int) -> Path:
    def primvar(number: int) -> str:
        samples = ((time, str([round(z, 5) for _, _, z in sheet(4, time, number)])) for time in range(12))
        declaration = f"float[] primvars:a{number}"
        return f'{declaration} (interpolation = "vertex")\n{keyed(declaration, samples)}'

    return layer(folder, [waving_mesh("m", 0, range(12), *map(primvar, range(count)))])


def instances(folder: Path, count: int) -> Path:
    def places(time: int) -> str:
        return vectors((2 * (n % 300), 2 * (n // 300), math.sin(n + time / 5)) for n in range(count))

    lines = [
        f"int[] protoIndices = {[0] * count}",
        keyed("point3f[] positions", ((time, places(time)) for time in range(4))),
        "rel prototypes = [</scatter/leaf>]",
        waving_mesh("leaf", 0, range(4)),
    ]
    return layer(folder, [prim("PointInstancer", "scatter", *lines)])


def depth(folder: Path, count: int) -> Path:
    """Twenty chains of so many moving links, each with a mesh at its end."""

    def chain(number: int) -> Iterator[str]:
        for link in range(count):
            yield f'def Xform "c{number}" {{\n{travel(link % 2, range(24))}\n{order("translate")}\n'
        yield still_mesh("m", number) + "}\n" * count

    return layer(folder, (text for number in range(20) for text in chain(number)))


def obj(path: Path, side: int, time: int) -> None:
    with path.open("w") as file:
        file.writelines(f"v {x:.6f} {y:.6f} {z:.6f}\n" for x, y, z in sheet(side, time))
        file.writelines(f"f {' '.join(str(vertex + 1) for vertex in quad)}\n" for quad in quads(side))


def cache(path: Path, side: int, frames: int, seed: int = 0) -> Path:
    obj(path.with_suffix(".obj"), side, 0)
    with path.open("wb") as file:
        file.write(struct.pack("<12siiffi", b"POINTCACHE2", 1, side * side, 0, 1, frames))
        for time in range(frames):
            array("f", (part for point in sheet(side, time, seed) for part in point)).tofile(file)
    return path


def vertices(folder: Path, count: int) -> Path:
    return cache(folder / "clip.pc2", round(math.sqrt(count)), 24)


def frames(folder: Path, count: int) -> Path:
    return cache(folder / "clip.pc2", 12, count)


def files(folder: Path, count: int) -> Path:
    for time in range(count):
        obj(folder / f"clip_{time:05}.obj", 6, time)
    return folder / "clip_#####.obj"
