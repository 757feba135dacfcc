import importlib.util
import os
import tempfile
from pathlib import Path

import pytest

# Blender reads this as it starts, and then has no preferences and no extensions.
HOME = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = HOME.name
OUT = Path(__file__).parents[3] / "target" / "blender"


@pytest.fixture(scope="session", autouse=True)
def installed():
    import bpy

    assert importlib.util.find_spec("i3d_gpu") is None, "the package must come from the zip"
    zipped = str(OUT / "i3d-blender.zip")
    bpy.ops.extensions.package_install_files(filepath=zipped, repo="user_default", enable_on_install=True)
    assert importlib.util.find_spec("i3d_gpu").origin.startswith(HOME.name)


@pytest.fixture(autouse=True)
def empty_scene(installed):
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)


@pytest.fixture
def pictures():
    return OUT
