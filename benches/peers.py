"""Our speed as ratios to its peers', measured in turn within one run.

    pip install numpy pysz
    python benches/peers.py codec BINARY CLIP.pc2...    beside SZ3
    python benches/peers.py products                    beside NumPy's BLAS
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

# BLAS reads this when it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pysz
from numpy.typing import NDArray

TOLERANCE = 1e-4
ROUNDS = 3
SETTINGS = [("fast", 1), ("fast", 2), ("default", 1), ("default", 2)]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def read_pc2(path: Path) -> NDArray[np.float32]:
    vertices = int(np.fromfile(path, "<i4", 1, offset=16)[0])
    return np.fromfile(path, "<f4", offset=32).astype(np.float32).reshape(-1, vertices, 3)


def sz3(positions: NDArray[np.float32], layout: tuple[int, int, int], algorithm: str) -> tuple[int, float, float]:
    """The bytes, and the seconds to encode and to decode, at our bound on the distance."""
    config = pysz.szConfig()
    config.errorBoundMode = pysz.szErrorBoundMode.ABS
    config.absErrorBound = TOLERANCE * float(np.linalg.norm(np.ptp(positions[0], axis=0))) / np.sqrt(3)
    config.cmprAlgo = getattr(pysz.szAlgorithm, algorithm)
    start = time.perf_counter()
    planes = np.ascontiguousarray(positions.transpose(layout))
    blobs = [pysz.sz.compress(plane, config)[0] for plane in planes]
    encode = time.perf_counter() - start
    decode = seconds(lambda: np.stack([pysz.sz.decompress(it, np.float32, planes.shape[1:])[0] for it in blobs]))
    return sum(map(len, blobs)), encode, decode


def ours(binary: str, clip: Path, effort: str, threads: int) -> tuple[float, float]:
    options = ["--tolerance", f"{100 * TOLERANCE}%", "--adapter", "cpu", "--effort", effort, "--threads", str(threads)]
    run = json.loads(subprocess.check_output([binary, "bench", str(clip), "--json", *options]))["runs"][0]
    return run["encode_seconds"], run["decode_seconds"]


def codec(binary: str, clips: list[Path]) -> None:
    rates: dict[str, list[list[float]]] = defaultdict(list)
    for clip in clips:
        positions = read_pc2(clip)
        layouts, algorithms = [(2, 0, 1), (2, 1, 0)], ["INTERP_LORENZO", "LORENZO_REG"]
        smallest = min((partial(sz3, positions, a, b) for a in layouts for b in algorithms), key=lambda run: run()[0])
        times: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for _ in range(ROUNDS):
            times["SZ3 | 1"].extend(smallest()[1:] for _ in range(3))
            for effort, threads in SETTINGS:
                times[f"{effort} | {threads}"].append(ours(binary, clip, effort, threads))
        for name, runs in times.items():
            rates[name].append([positions.size / 3e6 / min(side) for side in zip(*runs, strict=True)])
    means = {name: [geometric_mean(side) for side in zip(*found, strict=True)] for name, found in rates.items()}
    print("| | Threads | Encode | Over SZ3 | Decode | Over SZ3 |")
    for name, own in means.items():
        cells = [f"{rate:.1f} | {rate / peer:.2f}" for rate, peer in zip(own, means["SZ3 | 1"], strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


def products() -> None:
    """The library gets its operands ready in memory; our kernels also gather them from frames."""
    command = ["cargo", "bench", "--quiet", "--bench", "kernels", "--", "product", "--output-format", "bencher"]
    best: dict[str, list[float]] = defaultdict(lambda: [np.inf, np.inf])
    for _ in range(3):
        printed = subprocess.check_output(command, text=True)
        for name, nanoseconds in re.findall(r"product/(\S+) .*?([\d,]+) ns", printed):
            rows, size, *components = map(int, name.split("/")[1].split("x"))
            left = np.random.default_rng(0).random((rows, size), np.float32 if components else np.float64)
            # NumPy sees that a product is symmetric, and computes half of it too.
            operands = (left, np.ones((size, components[0]), np.float32)) if components else (left.T, left)
            library = float(np.median([seconds(partial(np.matmul, *operands)) for _ in range(15)]))
            best[name] = [min(best[name][0], int(nanoseconds.replace(",", "")) / 1e9), min(best[name][1], library)]
    for name, (own, library) in best.items():
        print(f"| {name} | {1000 * own:.1f} ms | {1000 * library:.1f} ms | {100 * library / own:.0f}% |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["codec", binary, *clips] if clips:
            codec(binary, [Path(clip) for clip in clips])
        case ["products"]:
            products()
        case _:
            sys.exit(__doc__)
