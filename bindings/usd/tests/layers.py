"""Holds the plugin's layer to the one that `decompress` writes.

python layers.py FILE.i3d...      with I3D_GPU and PXR_PLUGINPATH_NAME set as `run` sets them
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from pxr import Sdf


def i3d_gpu(*words):
    subprocess.run([os.environ["I3D_GPU"], *map(str, words), "--quiet"], check=True)


def is_same(ours, theirs):
    if type(ours) is not type(theirs):
        return False
    # NaN is not equal to itself.
    return ours == theirs or str(ours) == str(theirs) and np.array(ours).tobytes() == np.array(theirs).tobytes()


def paths_of(layer):
    paths = []
    layer.Traverse(Sdf.Path.absoluteRootPath, paths.append)
    return sorted(paths)


def assert_same_layers(ours, theirs):
    """Returns how many samples there are."""
    assert paths_of(ours) == paths_of(theirs)
    count = 0
    for path in paths_of(theirs):
        our_spec, their_spec = ours.GetObjectAtPath(path), theirs.GetObjectAtPath(path)
        # The target of a relationship has a path, but no spec.
        if not their_spec:
            continue
        assert sorted(our_spec.ListInfoKeys()) == sorted(their_spec.ListInfoKeys()), path
        for key in set(their_spec.ListInfoKeys()) - {"timeSamples", "subLayerOffsets"}:
            assert is_same(our_spec.GetInfo(key), their_spec.GetInfo(key)), (path, key)
        if isinstance(their_spec, Sdf.PrimSpec):
            assert list(our_spec.nameChildren.keys()) == list(their_spec.nameChildren.keys()), path
        times = theirs.ListTimeSamplesForPath(path)
        assert ours.ListTimeSamplesForPath(path) == times, path
        for time in times:
            assert is_same(ours.QueryTimeSample(path, time), theirs.QueryTimeSample(path, time)), (path, time)
        count += len(times)
    assert list(ours.subLayerOffsets) == list(theirs.subLayerOffsets)
    return count


def assert_shows_as_decompressed(file):
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "layer.usdc")
        i3d_gpu("decompress", file, "-o", written)
        return assert_same_layers(Sdf.Layer.OpenAsAnonymous(str(file)), Sdf.Layer.OpenAsAnonymous(str(written)))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"{name}: {assert_shows_as_decompressed(name)} samples are equal", flush=True)
