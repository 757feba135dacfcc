"""The options of `i3d-gpu compress`, as keywords. The command's own parser reads them, so both take the same."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]
Frames = tuple[float, float] | float | str


class Options(TypedDict, total=False):
    """How to compress. `None` is the default."""

    tolerance: float | str | Sequence[float | str] | None
    """A distance, `"0.01%"` of the size, `"0.5mm"`, or several, as in `["0.1%", "cape*=0.001"]`. 0 is lossless."""
    size: int | str | None
    """The most bytes, as in `"2MB"`, in place of a tolerance."""
    effort: Literal["fast", "default", "max"] | None
    preset: Literal["paper"] | None
    adapter: str | None
    no_fallback: bool
    check: Literal["all", "sample"] | None
    fps: float | str | None
    units: Literal["um", "mm", "cm", "m", "km", "in", "ft"] | None
    segment_frames: int | None
    memory: int | str | None
    threads: int | None


class FileOptions(Options, total=False):
    """How to compress a file."""

    mesh: StrPath | None
    objects: str | Sequence[str] | None
    """Patterns of the objects to keep."""
    drop: str | Sequence[str] | None
    """Patterns of the attributes to leave out, such as `"normals"`."""
    frames: Frames | None
    """The first and the last, in the source's own numbers."""
    update: bool
    force: bool


def range_text(frames: Frames) -> str:
    return "-".join(map(str, as_list(frames)))


def words(options: Mapping[str, Any], allowed: type) -> list[str]:
    """The command line that says the same."""
    found = []
    for name, value in options.items():
        flag = "--object" if name == "objects" else "--" + name.replace("_", "-")
        if name not in allowed.__annotations__:
            raise TypeError(f"there is no option {name!r}; the options are {', '.join(allowed.__annotations__)}")
        if value is None or name == "threads":
            continue
        if allowed.__annotations__[name] is bool:
            found += [flag] if value else []
        elif name == "frames":
            found.append(f"{flag}={range_text(value)}")
        else:
            found += [f"{flag}={each}" for each in as_list(value)]
    return found


def as_list(value: Any) -> list[Any]:
    """Several things, or one that stands for a list of itself."""
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
