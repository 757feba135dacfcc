import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def wave():
    """Makes frames x vertices x 3 of a rippling sheet."""

    def make(side=12, frames=20, dtype=np.float32):
        time, y, x = np.meshgrid(np.arange(frames), *[np.linspace(0, 1, side)] * 2, indexing="ij")
        z = 0.1 * np.sin(7 * x + 3 * y * y - 0.2 * time + np.sin(25 * y + 0.07 * time))
        return np.stack([x, y, z], axis=-1).reshape(frames, side * side, 3).astype(dtype)

    return make


@pytest.fixture(scope="session")
def worst():
    def measure(source, copy):
        assert source.shape == copy.shape
        return np.linalg.norm(source.astype(np.float64) - copy, axis=-1).max()

    return measure


@pytest.fixture(scope="session")
def writing():
    """Finds the folders in which a process has an output in the making, which on Linux has no name yet."""

    def folders(pid="self"):
        found = []
        for handle in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                found.append(Path(os.readlink(handle)))
        return [file.parent for file in found if file.name.startswith(("#", ".i3d-"))]

    return folders


@pytest.fixture
def folder(tmp_path, monkeypatch, wave):
    """The working folder, with `a.npy`."""
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", wave())
    return tmp_path
