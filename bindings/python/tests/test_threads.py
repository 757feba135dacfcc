import _thread
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import i3d_gpu


def when(is_due, act):
    """Acts on another thread, which can look only while the GIL is free."""
    ended = threading.Event()

    def watch():
        while not ended.wait(0.001):
            if is_due():
                return act()

    threading.Thread(target=watch).start()
    return ended.set


def test_ctrl_c_stops_a_job_and_leaves_nothing(folder, wave, writing):
    np.save("a.npy", wave(100, 2000))
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stop = when(lambda: folder in writing(), _thread.interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            i3d_gpu.compress_file("a.npy", segment_frames=8)
    finally:
        stop()
    assert [file.name for file in folder.iterdir()] == ["a.npy"]


@pytest.mark.parametrize("work", ["compress", "decode"])
def test_the_gil_is_released(wave, work):
    positions = wave(150, 30)
    clip = i3d_gpu.Clip(i3d_gpu.compress(positions))
    go, ran, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    # Python now never takes the GIL away, so the other thread runs only if a call gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        i3d_gpu.compress(positions) if work == "compress" else clip[0]
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_clip_and_compress_side_by_side(wave):
    data = i3d_gpu.compress(wave(30, 60), segment_frames=5)
    clip, order = i3d_gpu.Clip(data), np.random.default_rng(0).integers(60, size=200)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(clip.__getitem__, order)), i3d_gpu.decompress(data)[order])
        assert set(pool.map(lambda _: i3d_gpu.compress(wave(30, 60), segment_frames=5), range(6))) == {data}


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_forked_children_go_on_with_an_open_clip(folder, wave):
    i3d_gpu.compress_file("a.npy", segment_frames=2)
    clip, frames, data = i3d_gpu.Clip("a.i3d"), i3d_gpu.decompress("a.i3d"), i3d_gpu.compress(wave())

    def check():
        assert all(np.array_equal(clip[index % 20], frames[index % 20]) for index in range(0, 3000, 7))
        assert i3d_gpu.compress(wave()) == data

    children = [multiprocessing.get_context("fork").Process(target=check, daemon=True) for _ in range(3)]
    for child in children:
        child.start()
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0, 0, 0]
