"""Applies what has changed in an object of a clip to Blender's mesh or curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import bpy
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from i3d_gpu._native import Attribute, Change

# The custom property that has the material's name in the file for each slot. The slots themselves are the artist's.
SLOTS = "i3d_slots"
# Blender's names for the attributes that mean the same in every file.
NAMES = {"uvs": "UVMap", "normals": "custom_normal", "velocities": "velocity", "widths": "radius", "colours": "Color"}
# Those that Blender has a use of its own for.
BUILT_IN = {"position", "material_index", "sharp_face", "sharp_edge", "curve_type", "cyclic", "resolution", "id"}
# By channels: Blender's type, and what it calls the numbers of an element.
TYPES = {1: ("FLOAT", "value"), 2: ("FLOAT2", "vector"), 3: ("FLOAT_VECTOR", "vector"), 4: ("FLOAT_COLOR", "color")}


def apply(data: Any, change: Change) -> None:
    is_mesh = isinstance(data, bpy.types.Mesh)
    positions = change["positions"]
    if change["faces"] is not None and positions is not None:
        sizes, corners = (numbers.astype(np.int32) for numbers in change["faces"])
        if is_mesh:
            _set_faces(data, len(positions) // 3, sizes, corners)
        else:
            _set_curves(data, sizes)
    if positions is not None and len(positions):
        data.attributes["position"].data.foreach_set("vector", positions)
    for attribute in change["attributes"]:
        _set_attribute(data, attribute)
    if change["creased"] is not None:
        _set_sharp_edges(data, change["creased"])
    if change["slots"] is not None:
        _set_slots(data, *change["slots"])
    if positions is not None or change["attributes"] or change["slots"] is not None:
        data.update() if is_mesh else data.update_tag()


def _integers(items: Any, name: str) -> NDArray[np.int32]:
    numbers = np.empty(len(items), np.int32)
    items.foreach_get(name, numbers)
    return numbers


def _set_faces(mesh: Any, vertices: int, sizes: NDArray[np.int32], corners: NDArray[np.int32]) -> None:
    starts = np.cumsum(sizes, dtype=np.int32) - sizes
    # A mesh that was saved with these faces keeps the artist's vertex groups and attributes.
    if (
        (len(mesh.vertices), len(mesh.loops)) == (vertices, len(corners))
        and np.array_equal(_integers(mesh.polygons, "loop_start"), starts)
        and np.array_equal(_integers(mesh.loops, "vertex_index"), corners)
    ):
        return
    mesh.clear_geometry()
    mesh.vertices.add(vertices)
    if len(sizes):
        mesh.loops.add(len(corners))
        mesh.polygons.add(len(sizes))
        mesh.polygons.foreach_set("loop_start", starts)
        mesh.attributes[".corner_vert"].data.foreach_set("value", corners)
        mesh.update(calc_edges=True)
        mesh.shade_smooth()


def _set_sharp_edges(mesh: Any, creased: NDArray[np.bool_]) -> None:
    """Cycles gives a vertex several normals only where sharp edges part its faces."""
    ends = np.empty((len(mesh.edges), 2), np.int32)
    mesh.attributes[".edge_verts"].data.foreach_get("value", ends.ravel())
    sharp = mesh.attributes.get("sharp_edge") or mesh.attributes.new("sharp_edge", "BOOLEAN", "EDGE")
    sharp.data.foreach_set("value", creased[ends].any(axis=1))


def _set_curves(curves: Any, sizes: NDArray[np.int32]) -> None:
    if len(curves.curves):
        if np.array_equal(np.diff(_integers(curves.curve_offset_data, "value")), sizes):
            return
        curves.remove_curves()
    if len(sizes):
        curves.add_curves(sizes.tolist())
        curves.set_types(type="POLY")


def _domain(data: Any, scope: str) -> str:
    faces = "FACE" if isinstance(data, bpy.types.Mesh) else "CURVE"
    return {"vertex": "POINT", "corner": "CORNER", "face": faces}[scope]


def _set_attribute(data: Any, attribute: Attribute) -> None:
    name = attribute["name"]
    name = NAMES.get(name, f"i3d {name}" if name in BUILT_IN or name.startswith(".") else name)
    # Blender cuts a longer name, which would then never be found again.
    name = name.encode()[:63].decode(errors="ignore")
    found = data.attributes.get(name)
    if attribute["values"] is None:
        if found:
            data.attributes.remove(found)
        return

    scope, values = attribute["values"]
    channels = attribute["channels"]
    if attribute["role"] == "colour" and channels == 3:
        values = np.pad(values.reshape(-1, 3), [(0, 0), (0, 1)], constant_values=1).ravel()
        channels = 4
    if attribute["name"] == "widths":
        values = values / np.float32(2)
    data_type, field = TYPES[channels]
    domain = _domain(data, scope)
    if found and (found.data_type, found.domain) != (data_type, domain):
        data.attributes.remove(found)
        found = None
    if len(values):
        (found or data.attributes.new(name, data_type, domain)).data.foreach_set(field, values)


def _set_slots(data: Any, names: list[str], of_faces: NDArray[np.uint32]) -> None:
    known = list(data.get(SLOTS, []))
    if not known and not any(names):
        return
    for name in names:
        if name not in known:
            known.append(name)
            data.materials.append((bpy.data.materials.get(name) or bpy.data.materials.new(name)) if name else None)
    data[SLOTS] = known
    if len(of_faces):
        slots = np.array([known.index(name) for name in names], np.int32)[of_faces]
        indices = data.attributes.get("material_index") or data.attributes.new(
            "material_index", "INT", _domain(data, "face")
        )
        indices.data.foreach_set("value", slots)
