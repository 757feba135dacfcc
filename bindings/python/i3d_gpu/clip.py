"""Reading single frames."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _native
from .errors import ArgumentError, Error
from .options import StrPath, as_list

File = StrPath | bytes | bytearray | memoryview
Positions = NDArray[np.floating[Any]]


class Clip:
    """An `.i3d` file, from a path or from bytes, as a sequence of frames. Each is decoded when it is asked for.

    A frame is vertices x 3: the objects that match a pattern of `objects`, or all, merged in world space.
    Threads may share a clip, and it can be pickled.
    """

    def __init__(self, file: File, *, objects: str | Sequence[str] = ()) -> None:
        self._file = bytes(file) if isinstance(file, bytes | bytearray | memoryview) else os.path.abspath(file)
        self._objects = as_list(objects)
        self._native = _native.Clip(self._file, self._objects)
        self.frame_numbers: tuple[float, ...] = tuple(self._native.times)
        """The source's own number for each frame."""
        self.fps: float | None = self._native.fps
        self.dtype: np.dtype[Any] = np.dtype(np.float64 if self._native.is_wide else np.float32)
        """The type of its frames: float32, unless that cannot hold the tolerance."""

    def __len__(self) -> int:
        return len(self.frame_numbers)

    def __getitem__(self, index: SupportsIndex | slice) -> Positions:
        """The frame at an index from 0, or those of a slice as one array."""
        if isinstance(index, slice):
            return self._stack(range(len(self))[index], ArgumentError)
        return self._native.positions(range(len(self))[index]).astype(self.dtype, copy=False).reshape(-1, 3)

    def __iter__(self) -> Iterator[Positions]:
        return (self[index] for index in range(len(self)))

    def frame(self, number: float) -> Positions:
        """The frame that has this number in the source, such as 1001. Raises `KeyError` if there is none."""
        index = self._native.find(number)
        if index is None:
            raise KeyError(number)
        return self[index]

    def faces(self, index: SupportsIndex = 0) -> NDArray[np.uint32] | list[NDArray[np.uint32]]:
        """The polygons at an index, as `compress` takes them: one array if all have as many corners, else a list."""
        sizes, corners = self._native.faces(range(len(self))[index])
        if len(sizes) and sizes.min() != sizes.max():
            return np.split(corners, np.cumsum(sizes[:-1], dtype=np.intp))
        return corners.reshape(len(sizes), sizes.max(initial=0))

    def _stack(self, indices: range, error: type[Error]) -> Positions:
        """Decodes some frames straight into one array."""
        frames = np.empty((len(indices), len(self[indices[0]]) if indices else 0, 3), self.dtype)
        for index, room in zip(indices, frames, strict=True):
            if not self._native.fill(index, room):
                raise error(f"the vertex count changes at frame {self.frame_numbers[index]:g}; index a Clip")
        return frames

    def __getstate__(self) -> tuple[bytes | str, list[str]]:
        return self._file, self._objects

    def __setstate__(self, state: tuple[bytes | str, list[str]]) -> None:
        Clip.__init__(self, state[0], objects=state[1])
