import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import i3d_gpu

COMMAND = Path(sys.executable).with_name("i3d-gpu")


def test_functions_and_the_command_make_the_same_file(folder, wave, worst):
    report = i3d_gpu.compress_file(Path("a.npy"), tolerance=0.001, effort="fast", threads=1)
    line = "compress a.npy -o out/ --tolerance 0.001 --effort fast --json"
    printed = json.loads(subprocess.check_output([COMMAND, *line.split()]))["clips"][0]
    assert printed.keys() == report.keys() and printed["errors"] == report["errors"]
    assert Path("a.i3d").read_bytes() == Path("out/a.i3d").read_bytes()
    assert i3d_gpu.verify("a.i3d", "a.npy")["frames"] == 20
    assert i3d_gpu.decompress_file("a.i3d", "b.npy", frames=(5, 9))["frames"] == 5
    assert worst(wave()[5:10], np.load("b.npy")) <= 0.001


def test_a_size_and_omissions_are_options_too(folder, wave):
    data = i3d_gpu.compress(wave(30, 40), size="9kB")
    assert 8100 <= len(data) <= 9000
    assert i3d_gpu.split("a.npy", 5, size="9kB") == [(0, 19)]
    scene = Path(__file__).parents[3] / "assets" / "scene.abc"
    whole = i3d_gpu.compress_file(scene, "whole.i3d")
    chosen = whole["errors"][0]["object"]
    report = i3d_gpu.compress_file(scene, "part.i3d", objects=chosen, drop=["normals", "uvs"])
    before, after = ({(error["object"], error["property"]) for error in each["errors"]} for each in (whole, report))
    assert any(name == "normals" for _, name in before) and all(name != "normals" for _, name in after)
    assert {path for path, _ in after} < {path for path, _ in before}


def test_progress_is_told_and_can_stop_the_work(folder, wave):
    np.save("long.npy", wave(100, 600))
    shares = []

    def stop_once_begun(share):
        shares.append(share)
        if share > 0:
            raise LookupError

    with pytest.raises(LookupError):
        i3d_gpu.compress_file("long.npy", progress=stop_once_begun, effort="max", segment_frames=20)
    assert shares == sorted(shares) and 0 < shares[-1] <= 1
    assert not Path("long.i3d").exists()


def test_the_command_has_its_exit_codes(folder):
    lines = [[sys.executable, "-m", "i3d_gpu", *line.split()] for line in ("--version", "info a.npy", "compress")]
    runs = [subprocess.run(line, capture_output=True, text=True) for line in lines]
    assert [run.returncode for run in runs] == [0, 1, 2]
    assert runs[0].stdout == f"i3d-gpu {i3d_gpu.__version__}\n"


def test_files_raise_the_usual_os_errors(folder):
    for call in i3d_gpu.compress_file, i3d_gpu.info, i3d_gpu.Clip:
        with pytest.raises(FileNotFoundError, match="gone.abc") as caught:
            call("gone.abc")
        assert caught.value.errno == errno.ENOENT
    i3d_gpu.compress_file("a.npy")
    with pytest.raises(FileExistsError):
        i3d_gpu.compress_file("a.npy")
    assert i3d_gpu.compress_file("a.npy", update=1, force=np.False_)["status"] == "skipped"
    assert i3d_gpu.compress_file("a.npy", force=True)["status"] == "compressed"


def test_a_clip_is_split_and_joined(folder):
    ranges = i3d_gpu.split("a.npy", 8)
    assert ranges == [(0, 5), (6, 12), (13, 19)] and i3d_gpu.split("a.npy") == [(0, 19)]
    parts = [i3d_gpu.compress_file("a.npy", f"{frames[0]}.i3d", frames=frames)["output"] for frames in ranges]
    with pytest.raises(i3d_gpu.ArgumentError, match="gap"):
        i3d_gpu.join(parts[::2], "a.i3d")
    assert not i3d_gpu.is_current("a.npy", "a.i3d")
    assert i3d_gpu.join("*.i3d", "out/a.i3d")["frames"] == i3d_gpu.join(reversed(parts), "a.i3d")["frames"] == 20
    assert i3d_gpu.is_current("a.npy", "out") and not i3d_gpu.is_current("a.npy", "a.i3d", tolerance="1%")


def test_an_excerpt_neither_passes_for_its_source_nor_replaces_the_whole(folder):
    i3d_gpu.compress_file("a.npy", "part.i3d", frames=(5, 9))
    with pytest.raises(i3d_gpu.CorruptError, match="lacks 0-4, 10-19"):
        i3d_gpu.verify("part.i3d", "a.npy")
    assert i3d_gpu.verify("part.i3d", "a.npy", frames=(5, 9))["frames"] == 5

    assert not i3d_gpu.compress_file("a.npy")["replaced"]
    assert not i3d_gpu.is_current("a.npy", "a.i3d", frames=(5, 9))
    with pytest.raises(i3d_gpu.ArgumentError, match="is kept"):
        i3d_gpu.compress_file("a.npy", frames=(5, 9), update=True)
    with pytest.raises(i3d_gpu.ArgumentError, match="is kept"):
        i3d_gpu.join("part.i3d", "a.i3d", update=True)
    assert i3d_gpu.compress_file("a.npy", "part.i3d", update=True)["replaced"]


def test_a_changing_vertex_count_needs_a_clip(folder):
    Path("f_1.obj").write_text("v 0 0 0\nv 1 0 0\n")
    Path("f_2.obj").write_text("v 0 0 0\n")
    i3d_gpu.compress_file("f_#.obj", "a.i3d")
    assert [len(frame) for frame in i3d_gpu.Clip("a.i3d")] == [2, 1]
    with pytest.raises(i3d_gpu.UnsupportedError, match="frame 2"):
        i3d_gpu.decompress("a.i3d")


def test_a_listed_adapter_runs(folder):
    name = i3d_gpu.adapters()[0]["name"]
    assert name in i3d_gpu.compress_file("a.npy", adapter=name, no_fallback=True)["adapter"]
    i3d_gpu.verify("a.i3d", "a.npy")
