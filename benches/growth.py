"""How much more each command costs on an input that is ten times as large in one way.

    python benches/growth.py BINARY [--only WORD...] [--player NAME=COMMAND...] [--scale FACTOR]

Each cell is the processor time at ten times the size over that at the first, then the same for the peak of memory. Both
are measured in one run, on one thread. Up to about 10 is in proportion, and 100 is quadratic. A player is any command
that plays the .i3d file which is added to it. Needs a Unix.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import growth_inputs as inputs

FACTOR = 10
PATIENCE_SECONDS = 120

Step = tuple[str, list[str]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


@dataclass(frozen=True)
class Dimension:
    name: str
    count: int
    write: Callable[[Path, int], Path]
    # Whether a cache's vertices times frames, and a player's objects times seconds, grow only as the input does.
    fits_cache: bool = True
    fits_player: bool = True


DIMENSIONS = [
    Dimension("vertices", 10_000, inputs.vertices),
    Dimension("frames", 1000, inputs.frames),
    Dimension("files of a sequence", 500, inputs.files),
    Dimension("objects", 200, inputs.objects),
    Dimension("sliding objects, own key times", 400, inputs.sliding_objects, fits_cache=False),
    Dimension("tumbling objects, own key times", 200, inputs.tumbling_objects, fits_cache=False),
    Dimension("keys of each object", 40, inputs.keys_of_each),
    Dimension("objects of one frame each", 400, inputs.flashing_objects, fits_player=False),
    Dimension("still objects and frames", 400, inputs.set_and_frames, fits_cache=False, fits_player=False),
    Dimension("references with time offsets", 200, inputs.offset_references, fits_cache=False, fits_player=False),
    Dimension("properties", 200, inputs.properties),
    Dimension("face sets", 1000, inputs.face_sets),
    Dimension("instances, own key times", 400, inputs.native_instances, fits_cache=False),
    Dimension("instances of a point instancer", 10_000, inputs.instances),
    Dimension("depth of the hierarchy", 12, inputs.depth),
]


def measure(command: list[str], is_server: bool) -> Cost:
    """A server is stopped once it has printed its address."""
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, stdout=subprocess.PIPE if is_server else subprocess.DEVNULL, stderr=log)
        # Popen.kill might reap the child, and its usage with it.
        stop = partial(os.kill, child.pid, signal.SIGKILL)
        watchdog = threading.Timer(PATIENCE_SECONDS, stop)
        watchdog.start()
        has_started = child.stdout is not None and bool(child.stdout.readline())
        if has_started:
            stop()
        _, status, usage = os.wait4(child.pid, 0)
        watchdog.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode and not has_started:
            log.seek(0)
            sys.exit(f"{shlex.join(command)[:300]}: exit {child.returncode}\n{log.read().decode()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


class Bench:
    def __init__(self, binary: Path, players: dict[str, list[str]]) -> None:
        self.binary = str(binary.resolve())
        self.players = players

    def command(self, *words: object) -> list[str]:
        return [self.binary, *map(str, words), "--threads", "1"]

    def compress(self, *words: object) -> list[str]:
        return self.command("compress", *words, "--adapter", "cpu")

    def clip_steps(self, dimension: Dimension, folder: Path, count: int) -> Iterator[Step]:
        source = dimension.write(folder, count)
        packed, archive, repacked = folder / "a.i3d", folder / "a.abc", folder / "b.i3d"
        yield "compress", self.compress(source, "-o", packed)
        yield "verify", self.command("verify", packed, source)
        yield "info", self.command("info", packed)
        yield "compare", self.command("compare", source, packed)
        yield "view", self.command("view", packed, source, "--no-open", "--json")
        if dimension.fits_cache:
            output = "out/" if dimension.write in (inputs.files, inputs.flashing_objects) else "out.pc2"
            yield "to PC2 or OBJ", self.command("decompress", packed, "-o", f"{folder}/{output}")
        yield "to USD", self.command("decompress", packed, "-o", folder / "a.usdc")
        yield "to Alembic", self.command("decompress", packed, "-o", archive)
        yield "compress Alembic", self.compress(archive, "-o", repacked)
        yield "Alembic back", self.command("decompress", repacked, "-o", folder / "b.abc")
        yield "Alembic to USD", self.command("decompress", repacked, "-o", folder / "b.usdc")
        if dimension.fits_player:
            yield from ((name, [*command, str(packed)]) for name, command in self.players.items())

    def join_steps(self, folder: Path, count: int) -> Iterator[Step]:
        source = inputs.cache(folder / "clip.pc2", 6, 8 * count)
        parts = [folder / f"{part}.i3d" for part in range(count)]
        for number, part in enumerate(parts):
            measure(self.compress(source, "-o", part, "--frames", f"{8 * number}-{8 * number + 7}"), False)
        yield "join", self.command("join", *parts, "-o", folder / "whole.i3d")

    def batch_steps(self, folder: Path, count: int) -> Iterator[Step]:
        clips = [inputs.cache(folder / f"{clip}.pc2", 6, 12, clip) for clip in range(count)]
        yield "compress", self.compress(*clips, "-o", f"{folder}/out/")
        yield "compress --update", self.compress(*clips, "-o", f"{folder}/out/", "--update")


def costs(steps: Callable[[Path, int], Iterator[Step]], count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return {name: measure(command, name == "view") for name, command in steps(Path(folder), count)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the rows that have any of these")
    parser.add_argument("--player", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--scale", type=float, default=1, help="multiplies all sizes")
    arguments = parser.parse_args()
    players = {name: shlex.split(command) for name, command in (it.split("=", 1) for it in arguments.player)}
    bench = Bench(arguments.binary, players)

    rows: list[tuple[str, int, Callable[[Path, int], Iterator[Step]]]]
    rows = [(it.name, it.count, partial(bench.clip_steps, it)) for it in DIMENSIONS]
    rows += [("parts of a join", 30, bench.join_steps), ("clips of a batch", 100, bench.batch_steps)]
    table: dict[str, dict[str, str]] = {}
    for name, usual, steps in rows:
        if not any(word in name for word in arguments.only):
            continue
        count = max(1, round(arguments.scale * usual))
        small, large = costs(steps, count), costs(steps, FACTOR * count)
        cells = table.setdefault(f"{name.capitalize()}, from {count:,}", {})
        for step, cost in large.items():
            cells[step] = f"{cost.seconds / small[step].seconds:.0f}, {cost.mebibytes / small[step].mebibytes:.0f}"
            print(f"{name}: {step}: {cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB ({cells[step]})", file=sys.stderr)

    columns = list(dict.fromkeys(step for cells in table.values() for step in cells))
    print(f"| Ten times the | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells.get(step, '') for step in columns)} |")


if __name__ == "__main__":
    main()
