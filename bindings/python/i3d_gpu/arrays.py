"""Compressing NumPy arrays, and getting them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .clip import Clip, File, Positions
from .errors import ArgumentError, UnsupportedError
from .options import Options, words

if TYPE_CHECKING:
    from typing_extensions import Unpack

Faces = NDArray[np.integer[Any]] | Sequence[Sequence[int] | NDArray[np.integer[Any]]]

_AXES = {None: None, "x": 0, "y": 1, "z": 2}


@dataclass(frozen=True, eq=False)
class Mesh:
    """One object of a clip."""

    positions: ArrayLike
    """Frames x vertices x 3."""
    faces: Faces | None = None
    """The vertices of each polygon, counted from 0. Without faces the vertices are points."""
    uvs: ArrayLike | None = None
    """Corners x 2, face after face. They are kept as float32."""


def compress(
    positions: ArrayLike | Mesh | Mapping[str, Mesh],
    faces: Faces | None = None,
    *,
    frame_numbers: ArrayLike | None = None,
    up_axis: Literal["x", "y", "z"] | None = None,
    **options: Unpack[Options],
) -> bytes:
    """The bytes of an `.i3d` file, from one array of frames x vertices x 3, or from meshes by their names.

    Frames are numbered from 0 unless `frame_numbers` says otherwise. No other thread may change the arrays meanwhile.
    """
    if isinstance(positions, Mesh | Mapping) and faces is not None:
        raise TypeError("a Mesh has its own faces")
    if not isinstance(positions, Mapping):
        positions = {"mesh": positions if isinstance(positions, Mesh) else Mesh(positions, faces)}
    if up_axis not in _AXES:
        raise ArgumentError(f"the up axis is x, y or z, not {up_axis!r}")
    meshes = [_lay_out(name, mesh) for name, mesh in positions.items()]
    count = max((len(mesh[1]) for mesh in meshes), default=0)
    times = np.asarray(range(count) if frame_numbers is None else frame_numbers, np.float64).tolist()
    return _native.compress(meshes, times, _AXES[up_axis], words(options, Options), options.get("threads"))


def decompress(file: File, *, objects: str | Sequence[str] = ()) -> Positions:
    """All frames as frames x vertices x 3, from a path or from bytes. The vertices and type are those of a `Clip`."""
    clip = Clip(file, objects=objects)
    return clip._stack(range(len(clip)), UnsupportedError)


def _lay_out(name: str, mesh: Mesh) -> _native._Given:
    if not isinstance(name, str) or not isinstance(mesh, Mesh):
        raise TypeError(f"a name and a Mesh are needed, not {name!r} and a {type(mesh).__name__}")
    positions = np.asarray(mesh.positions)
    if positions.ndim != 3 or positions.shape[2] != 3 or positions.dtype.kind not in "fiu":
        raise ArgumentError(f"{name!r} is {positions.shape} of {positions.dtype}, not (frames, vertices, 3) of floats")
    exact = np.float32 if np.can_cast(positions.dtype, np.float32) else np.float64
    positions = np.require(positions, exact, ["C", "A"])
    uvs = None if mesh.uvs is None else np.require(mesh.uvs, np.float32, ["C", "A"]).ravel()
    return (name, positions, *_flatten(name, () if mesh.faces is None else mesh.faces), uvs)


def _flatten(name: str, faces: Faces) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Each face's size, and the vertex at each corner."""
    sizes: ArrayLike
    if isinstance(faces, np.ndarray) and faces.ndim == 2:
        sizes, corners = np.full(len(faces), faces.shape[1]), faces.ravel()
    elif len(faces) and np.ndim(faces[0]) != 1:
        raise ArgumentError(f"the faces of {name!r} must have a row of vertices each")
    else:
        sizes = [len(face) for face in faces]
        # Taking the numbers of arrays one by one would be slow.
        rows = (face.tolist() if isinstance(face, np.ndarray) else face for face in faces)
        corners = np.array(list(chain.from_iterable(rows)))
    if corners.size and (corners.dtype.kind not in "iu" or corners.min() < 0 or corners.max() >= 2**32):
        raise ArgumentError(f"the faces of {name!r} must be integers that count its vertices from 0")
    return np.array(sizes, np.uint32), corners.astype(np.uint32)
