"""What a worker does. Dask runs a task again if its worker dies, so each may be repeated."""

from __future__ import annotations

import itertools
import socket
import threading
from pathlib import Path

from distributed import get_worker
from filelock import FileLock, Timeout

from .. import files
from ..files import Report
from ..options import FileOptions

# By worker, its number on this machine and the lock that keeps the number its own until the process ends.
_slots: dict[str, tuple[int, FileLock]] = {}
_choosing = threading.Lock()


def plan(source: Path, output: Path, part_frames: int | None, options: FileOptions) -> list[tuple[float, float]]:
    """The ranges to compress apart, or none if the clip is one task."""
    if options.get("frames") or (options.get("update") and files.is_current(source, output, **options)):
        return []
    ranges = files.split(source, part_frames, **options)
    return ranges if len(ranges) > 1 else []


def compress(source: Path, output: Path, options: FileOptions) -> Report:
    adapter = options.get("adapter") or "auto"
    own = options.copy()
    own["adapter"] = adapter if adapter.rpartition(":")[2].isdigit() and ":" in adapter else f"{adapter}:{slot()}"
    # The output was free when the job began, so one that is there now is an earlier try's.
    own["update"] = options.get("update") or not options.get("force")
    return files.compress_file(source, output, **own)


def join(source: Path, output: Path, parts: list[Report]) -> Report:
    joined = files.join([part["output"] for part in parts], output, force=True)
    del joined["inputs"]
    return {"status": "compressed", "input": str(source), **joined, "parts": parts}


def slot() -> int:
    """The lowest number that no other worker on this machine has. It picks the worker's GPU."""
    worker = get_worker()
    with _choosing:
        for number in itertools.count():
            if worker.id in _slots:
                break
            name = f"i3d-gpu-{socket.gethostname()}-{number}.lock"
            lock = FileLock(Path(worker.local_directory).parent / name, thread_local=False)
            try:
                lock.acquire(blocking=False)
                _slots[worker.id] = number, lock
            except Timeout:
                continue
    return _slots[worker.id][0]
