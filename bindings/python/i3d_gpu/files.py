"""The commands as functions. Each returns the report that the command prints with `--json`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from . import _native
from .errors import ArgumentError
from .options import FileOptions, Frames, StrPath, as_list, range_text, words

if TYPE_CHECKING:
    from typing_extensions import Unpack

Report = dict[str, Any]


def _report(text: str) -> Report:
    return cast(Report, json.loads(text))


def compress_file(
    source: StrPath,
    output: StrPath | None = None,
    *,
    progress: Callable[[float], object] | None = None,
    **options: Unpack[FileOptions],
) -> Report:
    """Compresses a clip to a file, into a folder, or by default beside itself. It appears whole or not at all.

    `progress` is called about 20 times a second with the share that is done. If it raises, the work stops.
    """
    return _report(_native.compress_file(source, output, words(options, FileOptions), options.get("threads"), progress))


def decompress_file(
    file: StrPath,
    output: StrPath,
    *,
    write_mesh: StrPath | None = None,
    frames: Frames | None = None,
    objects: str | Sequence[str] = (),
    force: bool = False,
) -> Report:
    """Writes the frames in the format that `output` names. `objects` are patterns of their names or paths."""
    chosen = None if frames is None else range_text(frames)
    return _report(_native.decompress_file(file, output, write_mesh, chosen, as_list(objects), force))


def verify(
    file: StrPath, source: StrPath | None = None, *, mesh: StrPath | None = None, frames: Frames | None = None
) -> Report:
    """Checks every checksum and frame, and that the file can stand in for the source, or for its `frames`.

    A fault raises `CorruptError`, and so does a frame, a property or a bound that the file lacks.
    """
    return _report(_native.verify(file, source, mesh, None if frames is None else range_text(frames)))


def info(file: StrPath) -> Report:
    """What a file holds, and where its bytes went."""
    return _report(_native.info(file))


def is_current(source: StrPath, output: StrPath, **options: Unpack[FileOptions]) -> bool:
    """Whether `output` is sound, and was made from this source with these options."""
    return _native.is_current(source, output, words(options, FileOptions))


def split(source: StrPath, part_frames: int | None = None, **options: Unpack[FileOptions]) -> list[tuple[float, float]]:
    """Ranges for `frames` that cover a clip, of at most `part_frames` each. By default, only large clips divide."""
    if part_frames is not None and part_frames < 1:
        raise ArgumentError(f"a part has at least 1 frame, not {part_frames}")
    return _native.split(source, part_frames, words(options, FileOptions))


def join(parts: StrPath | Iterable[StrPath], output: StrPath, *, update: bool = False, force: bool = False) -> Report:
    """Joins parts that were compressed with `frames`, in any order, without recoding them.

    With `update` it replaces an earlier bake of the same clip, if the parts lack none of its frames.
    """
    return _report(_native.join(as_list(parts), output, update, force))


def adapters() -> list[Report]:
    """The GPU adapters, best first."""
    return cast(list[Report], json.loads(_native.adapters()))
