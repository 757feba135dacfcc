"""What a worker does. Dask runs a task again if its worker dies, so each may be repeated."""

from __future__ import annotations

import re
import socket
import threading
import warnings
from pathlib import Path

from distributed import get_worker, warn
from filelock import FileLock, Timeout

from .. import _native, files
from ..files import Report
from ..options import FileOptions, words

# By worker, its number on this machine and the lock that keeps the number its own until the process ends.
_slots: dict[str, tuple[int, FileLock]] = {}
_choosing = threading.Lock()


def plan(source: Path, output: Path, part_frames: int | None, options: FileOptions) -> list[tuple[float, float]]:
    """The ranges to compress apart, or none if the clip is one task."""
    # It also refuses, before any part is made, an output that must not be replaced, such as a file of the source.
    if not _native.is_due(source, output, words(_repeatable(options), FileOptions)):
        return []
    ranges = files.split(source, part_frames, **options)
    return ranges if len(ranges) > 1 else []


def compress(source: Path, output: Path, options: FileOptions) -> Report:
    adapter = options.get("adapter") or "auto"
    own = _repeatable(options)
    own["adapter"] = adapter if re.search(r":\d+$", adapter) else f"{adapter}:{slot()}"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = files.compress_file(source, output, **own)
    for warning in caught:
        # This one reaches the client.
        warn(str(warning.message), warning.category)
    return report


def join(source: Path, output: Path, parts: list[Report], options: FileOptions) -> Report:
    joined = files.join([part["output"] for part in parts], output, update=True, force=options.get("force", False))
    del joined["inputs"]
    return {"status": "compressed", "input": str(source), **joined, "parts": parts}


def _repeatable(options: FileOptions) -> FileOptions:
    """The output was free when the job began, so one that is there now is an earlier try's."""
    return {**options, "update": options.get("update") or not options.get("force")}


def slot() -> int:
    """The worker's number on its machine, which picks its GPU."""
    worker = get_worker()
    with _choosing:
        if worker.id not in _slots:
            _slots[worker.id] = _take_lowest_free(Path(worker.local_directory).parent)
    return _slots[worker.id][0]


def _take_lowest_free(folder: Path) -> tuple[int, FileLock]:
    number = 0
    while True:
        lock = FileLock(folder / f"i3d-gpu-{socket.gethostname()}-{number}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
            return number, lock
        except Timeout:
            number += 1
