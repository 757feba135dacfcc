"""Turning clips into tasks, and their results into a summary."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distributed import Client, Future, as_completed
from distributed.deploy.cluster import Cluster

from .. import _native
from ..errors import Error
from ..files import Report
from ..options import FileOptions, StrPath, as_list, words
from . import tasks
from .cluster import connect

if TYPE_CHECKING:
    from typing_extensions import Unpack


class FarmError(Error):
    """Some clips failed. The others are done, and `report` has them all."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        failures = [clip["error"] for clip in self.report["clips"] if clip["status"] == "failed"]
        return "\n".join([f"{len(failures)} of {len(self.report['clips'])} clips failed:", *failures])


def compress(
    sources: StrPath | Iterable[StrPath],
    output: StrPath | None = None,
    *,
    cluster: str | Cluster | Client | None = None,
    workers: int | None = None,
    part_frames: int | None = None,
    retries: int = 0,
    on_clip: Callable[[Report], object] | None = None,
    **options: Unpack[FileOptions],
) -> Report:
    """Compresses each clip as `i3d-gpu compress` would, and returns the summary. Raises `FarmError` if any failed.

    `cluster` is a scheduler's address, a cluster or a client. Without one, `workers` processes start on this machine,
    and the script then needs `if __name__ == "__main__":`. Long clips are compressed in parts of at most
    `part_frames`, and joined. Dask repeats the tasks of a worker that dies, and `retries` times one that fails.
    `on_clip` gets each clip's report as it ends.
    """
    start = time.perf_counter()
    # A Path has lost the slash that marks a folder.
    if output is not None and not Path(output).suffix:
        output = os.path.join(output, "")
    listed = _native.list_clips(as_list(sources), output, words(options, FileOptions))
    # Workers have working folders of their own.
    clips = [(a.absolute(), b.absolute()) for a, b in listed]
    if mesh := options.get("mesh"):
        options["mesh"] = os.path.abspath(mesh)
    reports: dict[int, Report] = {}
    with connect(cluster, workers) as client:
        for number, report in _Job(client, retries, options).run(clips, part_frames):
            reports[number] = report
            if on_clip:
                on_clip(report)

    statuses = [report["status"] for report in reports.values()]
    summary: Report = {status: statuses.count(status) for status in ("compressed", "skipped", "failed")}
    summary |= {"seconds": time.perf_counter() - start, "clips": [reports[number] for number in sorted(reports)]}
    if summary["failed"]:
        raise FarmError(summary)
    return summary


class _Job:
    def __init__(self, client: Client, retries: int, options: FileOptions) -> None:
        self.client, self.retries, self.options = client, retries, options

    def run(self, clips: list[tuple[Path, Path]], part_frames: int | None) -> Iterable[tuple[int, Report]]:
        """Each clip's number and report, as it ends."""
        waiting = {self.submit(tasks.plan, *clip, part_frames, self.options): n for n, clip in enumerate(clips)}
        planned, queue = set(), as_completed(list(waiting), loop=self.client.loop)
        for future in queue:
            number = waiting.pop(future)
            source, output = clips[number]
            try:
                result = future.result()
            except Exception as error:
                cause = str(error) if isinstance(error, Error | OSError) else f"{source}: {error!r}"
                yield number, {"status": "failed", "input": str(source), "output": str(output), "error": cause}
                continue
            finally:
                # Else Dask would make its result again when the worker that holds it dies.
                future.release()
            if number in planned:
                shutil.rmtree(_parts_folder(output), ignore_errors=True)
                yield number, result
            else:
                planned.add(number)
                work = self.submit_clip(source, output, result)
                waiting[work] = number
                queue.add(work)

    def submit_clip(self, source: Path, output: Path, ranges: list[tuple[float, float]]) -> Future[Any]:
        if not ranges:
            return self.submit(tasks.compress, source, output, self.options)
        parts = []
        for number, frames in enumerate(ranges):
            # The parts are the job's own, so one with other frames may go.
            options: FileOptions = {**self.options, "frames": frames, "update": True, "force": True}
            parts.append(self.submit(tasks.compress, source, _parts_folder(output) / f"{number}.i3d", options))
        return self.submit(tasks.join, source, output, parts, self.options)

    def submit(self, task: Callable[..., object], *arguments: object) -> Future[Any]:
        return self.client.submit(task, *arguments, pure=False, retries=self.retries)


def _parts_folder(output: Path) -> Path:
    """Parts stay until they are joined, so a job that is killed goes on from them."""
    return output.with_name(f".{output.name}.parts")
