"""Checks every kernel's machine code for a Radeon RX 6800, which Mesa's RADV compiles without a card.

Usage: check.py KERNELS_TO_SPIRV, the built example of that name. Needs cc, libvulkan-dev and mesa-vulkan-drivers.

No kernel may spill or use scratch memory, and no hot loop may be short. naga gives every loop a counter and a branch
that bound it, so no driver unrolls one. That costs about 5 instructions a trip, and the next trip's loads cannot start
early. So the loops that do a kernel's work are unrolled in the source, and each short one that is left is listed here.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# An innermost loop is short if a trip has fewer vector instructions than this, loads and stores included.
LONG_TRIP = 40

SEARCH = "the binary search for its task"
# For each kernel, what its short loops are. None of them runs for each sample's or symbol's main work.
SHORT_LOOPS = {
    "mmd": ["a frame's share of the mean step", "a frame's pairs of steps"],
    "gather": [SEARCH],
    "project": [SEARCH],
    "learn": [SEARCH],
    "predict": [SEARCH, "clearing a row's padding"],
    "cloth": [SEARCH],
    "cloth_errors": [SEARCH],
    "sizes": [SEARCH],
    "errors": [SEARCH],
    "counts": ["a table's length", *5 * ["the bytes of a number"]],
    "pool counts": 2 * ["adding a finished histogram to its group's"],
    "symbol bits": ["a table's total", "a table's entropy"],
    "sums": [SEARCH],
    "find corrections": ["the workgroup's prefix sum"],
    "play_reconstruct": ["the search for a hold", "the search for a correction"],
    "play_settle": ["the search for an escape"],
}

NULL_DEVICE = {
    "VK_ICD_FILENAMES": ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))),
    "RADV_FORCE_FAMILY": "navi21",
    "RADV_DEBUG": "shaders,shaderstats,nocache",
}


@dataclass
class Loop:
    """One trip, as it is written."""

    vector_instructions: int
    branches: int


@dataclass
class Shader:
    name: str
    statistics: dict[str, int]
    innermost_loops: list[Loop]

    def short_loops(self) -> list[int]:
        return [loop.vector_instructions for loop in self.innermost_loops if loop.vector_instructions < LONG_TRIP]

    def faults(self) -> list[str]:
        wasted = ["Spilled SGPRs", "Spilled VGPRs", "Scratch size"]
        faults = [f"{name} is {self.statistics[name]}" for name in wasted if self.statistics[name] > 0]
        allowed = len(SHORT_LOOPS.get(self.name, []))
        if len(self.short_loops()) > allowed:
            faults.append(f"short loops of {self.short_loops()} vector instructions, but only {allowed} are listed")
        return faults


def innermost_loops(disassembly: str) -> list[Loop]:
    """A loop runs from a label to the last branch back to it."""
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    ends: dict[int, int] = {}
    for line in disassembly.splitlines():
        if re.fullmatch(r"BB\d+:", line):
            labels[line[:-1]] = len(opcodes)
        elif line.startswith("\t"):
            opcode, operand, *_ = line.split()
            opcodes.append(opcode)
            if "branch" in opcode and operand in labels:
                ends[labels[operand]] = len(opcodes)

    loops = []
    for start, end in ends.items():
        if any(start < other < end for other in ends):
            continue
        body = opcodes[start:end]
        branches = sum("branch" in opcode for opcode in body)
        # A loop of ours has its bound, its own exit and the way back. The driver's, which clears workgroup memory,
        # has no bound.
        if branches >= 3:
            loops.append(Loop(sum(not opcode.startswith("s_") for opcode in body), branches))
    return loops


def compile_shader(compiler: Path, name: str, bindings: str) -> Shader:
    command = [str(compiler), str(compiler.with_name(f"{name}.spv")), bindings]
    done = subprocess.run(command, env=os.environ | NULL_DEVICE, capture_output=True, text=True)
    found = re.search(r"^disasm:$(.*)^\*\*\* SHADER STATS \*\*\*$(.*)", done.stderr, re.MULTILINE | re.DOTALL)
    if done.returncode != 0 or not found:
        sys.exit(f"RADV gave no machine code for {name}:\n{done.stderr[-2000:]}")
    statistics = {key: int(value) for key, value in re.findall(r"^(.+): (\d+)$", found[2], re.MULTILINE)}
    return Shader(name, statistics, innermost_loops(found[1]))


def bad_shaders() -> dict[str, str]:
    """Each is named for the fault that it must show, or else this script has stopped understanding the driver."""

    def shader(body: str) -> str:
        return f"""
            @group(0) @binding(0) var<storage, read_write> data: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {{ {body} }}"""

    def each(statement: str) -> str:
        """The statement for more values than there are registers."""
        return "".join(statement.format(i=i, next=(i + 1) % 300) for i in range(300))

    loop = "for (var trip = 0u; trip < data[0]; trip++)"
    load = each("var v{i} = data[lane + 64u * {i}u];")
    store = each("data[lane + 64u * {i}u] = v{i};")
    return {
        "Spilled VGPRs": shader(f"{load} {loop} {{ {each('v{i} *= v{next};')} }} {store}"),
        "Scratch size": shader("var own: array<u32, 512>; own[data[lane]] = lane; data[lane] = own[data[lane + 64u]];"),
        "short loops": shader(f"var sum = 0u; {loop} {{ sum += data[lane + 64u * trip]; }} data[lane] = sum;"),
    }


def compile_all(translator: str, extra_sources: dict[str, str]) -> list[Shader]:
    with tempfile.TemporaryDirectory() as folder:
        compiler = Path(folder, "compile")
        subprocess.run(["cc", Path(__file__).with_name("compile.c"), "-o", compiler, "-lvulkan"], check=True)
        for name, source in extra_sources.items():
            Path(folder, f"{name}.wgsl").write_text(source)
        listing = subprocess.check_output([translator, folder, *Path(folder).glob("*.wgsl")], text=True)
        lines = (line.split(" ", 1) for line in listing.splitlines())
        return [compile_shader(compiler, name, bindings) for bindings, name in lines]


def print_table(kernels: list[Shader]) -> None:
    print("| Kernel | Vector registers | Waves | Instructions | Branches | Long loops | Short loops |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kernel in kernels:
        numbers = [kernel.statistics[name] for name in ["VGPRs", "Subgroups per SIMD", "Instructions", "Branches"]]
        long_loops = [loop for loop in kernel.innermost_loops if loop.vector_instructions >= LONG_TRIP]
        trips = ", ".join(f"{loop.vector_instructions} / {loop.branches}" for loop in long_loops)
        print(f"| `{kernel.name}`", *numbers, trips, f"{len(kernel.short_loops())} |", sep=" | ")


def main() -> None:
    bad = bad_shaders()
    shaders = {shader.name: shader for shader in compile_all(sys.argv[1], bad)}
    failures = []
    for name in bad:
        if not any(fault.startswith(name) for fault in shaders.pop(name).faults()):
            failures.append(f"the check missed the bad shader's fault: {name}")
    failures += [f"{name} is listed, but is no kernel" for name in SHORT_LOOPS if name not in shaders]
    failures += [f"{kernel.name}: {fault}" for kernel in shaders.values() for fault in kernel.faults()]
    print_table(list(shaders.values()))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
