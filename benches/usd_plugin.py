"""Times opening a stage and reading every attribute in its middle frame, each file in a process of its own.

    PXR_PLUGINPATH_NAME="$PWD/target/usd/plugin" python benches/usd_plugin.py SHOT.i3d SHOT.usdc

Use the Python of the USD that the plugin was built against. The peak is the whole process's. Needs Linux.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from pxr import Usd


def read_frame(stage: Usd.Stage, frame: float) -> None:
    for prim in stage.Traverse():
        for attribute in prim.GetAuthoredAttributes():
            attribute.Get(frame)


def measure(path: str) -> str:
    # USD loads its schemas once for any stage.
    Usd.Stage.CreateInMemory()
    start = time.perf_counter()
    stage = Usd.Stage.Open(path)
    opened = time.perf_counter()
    first, last = int(stage.GetStartTimeCode()), int(stage.GetEndTimeCode())
    read_frame(stage, (first + last) // 2)
    read = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    for frame in range(first, last + 1):
        read_frame(stage, frame)
    rate = (last + 1 - first) / (time.perf_counter() - read)
    return f"| {path} | {opened - start:.2f} s | {read - opened:.2f} s | {peak:.0f} MiB | {rate:.0f} |"


if __name__ == "__main__":
    print("| File | Opening | One frame | Peak | Frames a second |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print("\n".join(pool.map(measure, sys.argv[1:])))
