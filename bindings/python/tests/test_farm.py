import os
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client

import i3d_gpu
from i3d_gpu import farm
from i3d_gpu.farm import tasks
from i3d_gpu.farm.cluster import local_cluster

pytestmark = pytest.mark.cluster


@pytest.fixture
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def statuses(summary):
    return [clip["status"] for clip in summary["clips"]]


def kill_a_writer(pids, writing, killed):
    """Kills the first worker that is seen writing a part, once another part is done."""
    deadline = time.monotonic() + 120
    while not killed and time.monotonic() < deadline:
        for pid in pids if list(Path("out").glob(".*.parts/*.i3d")) else []:
            if any(folder.suffix == ".parts" for folder in writing(pid)):
                psutil.Process(pid).kill()
                return killed.append(pid)
        time.sleep(0.002)


def test_a_job_finishes_though_a_worker_is_killed_midway(folder, wave, worst, writing, client):
    clips = {f"s{number}": wave(70, frames) + number for number, frames in enumerate([400, 30, 250, 50, 10])}
    for name, positions in clips.items():
        np.save(name, positions)
    killed, ended = [], []
    killer = threading.Thread(target=kill_a_writer, args=(client.run(os.getpid).values(), writing, killed))
    killer.start()
    summary = farm.compress("s*.npy", "out/", cluster=client, part_frames=50, tolerance=1e-4, on_clip=ended.append)
    killer.join()

    assert killed and statuses(summary) == ["compressed"] * 5 and len(ended) == 5
    assert [len(clip.get("parts", [])) for clip in summary["clips"]] == [8, 0, 5, 0, 0]
    assert sorted(os.listdir("out")) == [f"{name}.i3d" for name in clips]
    for name, positions in clips.items():
        assert i3d_gpu.verify(f"out/{name}.i3d", f"{name}.npy")["frames"] == len(positions)
        assert worst(positions, i3d_gpu.decompress(f"out/{name}.i3d")) <= 1e-4


def test_a_bad_clip_fails_alone_and_an_update_goes_on_from_the_parts(folder, wave, client):
    broken = wave()
    broken[18, 3] = np.nan
    np.save("b.npy", broken)
    sources, address = ["gone.abc", "a.npy", "b.npy"], client.scheduler.address
    with pytest.raises(farm.FarmError, match=r"(?s)2 of 3 clips failed.*gone.abc.*frame 18") as caught:
        farm.compress(sources, "out/", cluster=address, part_frames=8)
    assert statuses(caught.value.report) == ["failed", "compressed", "failed"]
    with pytest.raises(FileExistsError):
        farm.compress(sources, "out/", cluster=address)

    np.save("b.npy", wave())
    i3d_gpu.compress_file("b.npy", "out/.b.i3d.parts/0.i3d", frames=(0, 5), force=True)
    summary = farm.compress(sources[1:], "out/", cluster=client.cluster, part_frames=8, update=True)
    assert statuses(summary) == ["skipped", "compressed"]
    assert [part["status"] for part in summary["clips"][1]["parts"]] == ["skipped", "compressed", "compressed"]
    i3d_gpu.verify("out/b.i3d", "b.npy")
    assert sorted(os.listdir("out")) == ["a.i3d", "b.i3d"]


def test_parts_replace_no_input_keep_to_a_range_and_pass_on_warnings(folder, client):
    Path("a.obj").write_text("v 0 0 0\n" * 144)
    with pytest.raises(farm.FarmError, match="is an input"):
        farm.compress("a.npy", "a.obj", cluster=client, part_frames=8, force=True)
    assert Path("a.obj").read_text() == "v 0 0 0\n" * 144
    with pytest.warns(RuntimeWarning, match="no-such-card"):
        options = {"part_frames": 4, "frames": (3, 10), "adapter": "no-such-card"}
        summary = farm.compress("a.npy", Path("out"), cluster=client, **options)
    assert len(summary["clips"][0]["parts"]) == 2 and i3d_gpu.Clip("out/a.i3d").frame_numbers == tuple(range(3, 11))


def test_the_final_join_replaces_only_with_a_bake_that_lacks_nothing(folder, wave, client):
    options = {"cluster": client, "part_frames": 4, "update": True}
    np.save("a.npy", wave(3, 8))
    Path("a.obj").write_text("v 0 0 0\n" * 9 + "f 1 2 4\n")
    farm.compress("a.npy", **options)
    np.save("a.npy", wave(3, 12))
    assert farm.compress("a.npy", **options)["clips"][0]["replaced"]

    archive = Path("a.i3d").read_bytes()
    Path("a.obj").unlink()
    for frames, cause in (12, "faces"), (8, "lacks 4 of its 12 frames"):
        np.save("a.npy", wave(3, frames))
        with pytest.raises(farm.FarmError, match=cause):
            farm.compress("a.npy", **options)
    assert Path("a.i3d").read_bytes() == archive


def test_workers_on_one_machine_take_different_gpus_and_a_new_one_the_free_gpu(client):
    def slots():
        client.wait_for_workers(2)
        return {it: client.submit(tasks.slot, workers=[it], pure=False).result() for it in client.nthreads()}

    before = slots()
    client.restart_workers([min(before, key=before.get)])
    assert sorted(before.values()) == sorted(slots().values()) == [0, 1]


def test_the_default_cluster_listens_on_this_machine_alone(folder):
    hosts = set()

    def look(_):
        for process in psutil.Process(), *psutil.Process().children(recursive=True):
            hosts.update(it.laddr.ip for it in process.net_connections() if it.status == psutil.CONN_LISTEN)

    name = i3d_gpu.adapters()[0]["name"]
    summary = farm.compress("a.npy", on_clip=look, adapter=name, no_fallback=True)
    assert hosts == {"127.0.0.1"} and name in summary["clips"][0]["adapter"]
    i3d_gpu.verify("a.i3d", "a.npy")
