import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scenes
from layers import assert_same_layers, assert_shows_as_decompressed, i3d_gpu, paths_of
from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade

FROZEN = sorted((Path(__file__).parents[3] / "assets" / "compat").glob("**/*.i3d"))
BODY = "/shot/hero/body"


def compressed(source, *options):
    output = source.with_name(f"{source.name}.i3d")
    i3d_gpu("compress", source, "-o", output, "--segment-frames", 8, "--force", *options)
    return output


def baked(kind, folder, *options):
    return compressed(scenes.write(kind, folder / f"{kind.__name__}.usdc"), *options)


def by_way_of(file, name):
    """The same animation from a source of another format."""
    i3d_gpu("decompress", file, "-o", f"{file.parent}/{name}")
    return compressed(file.parent / name.replace("/####.ply", ""))


def points(stage, path, frame):
    return np.array(UsdGeom.Mesh(stage.GetPrimAtPath(path)).GetPointsAttr().Get(frame))


@pytest.fixture
def hero(tmp_path):
    return baked(scenes.character, tmp_path)


@pytest.mark.parametrize("kind", scenes.KINDS)
def test_every_kind_of_bake_shows_as_it_decompresses(kind, tmp_path):
    file = baked(kind, tmp_path)
    assert assert_shows_as_decompressed(file) >= len(scenes.FRAMES)
    assert assert_shows_as_decompressed(by_way_of(file, "shot.abc")) >= len(scenes.FRAMES)


@pytest.mark.parametrize("name", ["shot.pc2", "shot.npy", "objs/", "plys/####.ply"])
def test_single_meshes_show_as_they_decompress(name, hero):
    assert assert_shows_as_decompressed(by_way_of(hero, name)) >= len(scenes.FRAMES)


@pytest.mark.parametrize("options", [["--tolerance", "0"], ["--tolerance", "1%"], ["--frames", "1005-1019"]])
@pytest.mark.parametrize("kind", [scenes.crowd, scenes.staggered])
def test_exact_files_coarse_files_and_parts_do_too(kind, options, tmp_path):
    assert assert_shows_as_decompressed(baked(kind, tmp_path, *options)) > 0


def test_frozen_files_do_too():
    assert len(FROZEN) >= 29
    assert sum(map(assert_shows_as_decompressed, FROZEN)) > 0


def test_the_comparison_sees_one_changed_sample(hero):
    ours, theirs = (Sdf.Layer.OpenAsAnonymous(str(hero)) for _ in range(2))
    theirs.SetTimeSample(f"{BODY}.points", 1010, theirs.QueryTimeSample(f"{BODY}.points", 1011))
    with pytest.raises(AssertionError, match="1010"):
        assert_same_layers(ours, theirs)


def test_the_stage_has_the_sources_points_materials_and_camera(hero):
    stage = Usd.Stage.Open(str(hero))
    assert np.linalg.norm(points(stage, BODY, 1017) - scenes.ripple(14, 1017), axis=1).max() < 2e-4
    material, _ = UsdShade.MaterialBindingAPI(stage.GetPrimAtPath(f"{BODY}/trim")).ComputeBoundMaterial()
    assert material.GetPath() == "/shot/looks/trim"
    (hero.parent / "skin.png").touch()
    texture = stage.GetAttributeAtPath("/shot/looks/trim/surface.inputs:map").Get()
    assert Path(texture.resolvedPath) == hero.parent / "skin.png"
    assert stage.GetAttributeAtPath("/shot/camera.focalLength").Get(1010) == 136


@pytest.mark.parametrize("arc", ["reference", "payload", "sublayer"])
def test_another_layer_can_use_it(arc, hero):
    stage = Usd.Stage.CreateNew(str(hero.parent / "set.usda"))
    late = Sdf.LayerOffset(100)
    if arc == "sublayer":
        stage.GetRootLayer().subLayerPaths.append(f"./{hero.name}")
        stage.GetRootLayer().subLayerOffsets[0] = late
    elif arc == "payload":
        stage.DefinePrim("/shot").GetPayloads().AddPayload(f"./{hero.name}", late)
    else:
        stage.DefinePrim("/shot").GetReferences().AddReference(f"./{hero.name}", late)
    assert (points(stage, BODY, 1110.5) == points(Usd.Stage.Open(str(hero)), BODY, 1010.5)).all()


@pytest.mark.parametrize("extension", ["usda", "usdc"])
def test_it_can_be_exported(extension, hero):
    layer, copy = Sdf.Layer.FindOrOpen(str(hero)), str(hero.parent / f"copy.{extension}")
    assert layer.Export(copy)
    assert Sdf.Layer.FindOrOpen(copy).ExportToString() == layer.ExportToString()


def test_saving_is_refused_and_leaves_the_file(hero):
    before, layer = hero.read_bytes(), Sdf.Layer.FindOrOpen(str(hero))
    layer.documentation = "edited"
    with pytest.raises(Tf.ErrorException):
        layer.Save()
    assert hero.read_bytes() == before


def test_an_open_stage_keeps_its_file_until_it_is_reloaded(hero):
    stage = Usd.Stage.Open(str(hero))
    shutil.move(baked(scenes.leaves, hero.parent), hero)
    assert len(points(stage, BODY, 1029)) == 14 * 14
    stage.GetRootLayer().Reload(force=True)
    assert not stage.GetPrimAtPath(BODY)
    assert len(points(stage, "/shot/leaf3", 1029)) == 9


@pytest.mark.parametrize("name", ["shot.usdc", "shot.abc"])
def test_many_threads_get_the_same_samples(name, tmp_path):
    file = by_way_of(baked(scenes.crowd, tmp_path), name)
    i3d_gpu("decompress", file, "-o", tmp_path / "back.usdc")
    ours, theirs = Usd.Stage.Open(str(file)), Usd.Stage.Open(str(tmp_path / "back.usdc"))
    paths = [path for path in paths_of(theirs.GetRootLayer()) if theirs.GetAttributeAtPath(path)]
    asked = [(path, frame) for path in paths for frame in scenes.FRAMES]
    random.Random(1).shuffle(asked)

    def values(stage):
        with ThreadPoolExecutor(16) as threads:
            return list(threads.map(lambda it: stage.GetAttributeAtPath(it[0]).Get(it[1]), asked))

    def boxes(stage):
        """USD's own threads work these out."""
        caches = (UsdGeom.BBoxCache(frame, ["default"]) for frame in reversed(scenes.FRAMES))
        return [cache.ComputeWorldBound(stage.GetPseudoRoot()) for cache in caches]

    assert boxes(ours) == boxes(theirs)
    assert values(ours) == values(theirs)


def with_damaged_segments(file, numbers):
    data = bytearray(file.read_bytes())
    for segment in list(re.finditer(b"SEGM", data))[numbers]:
        data[segment.end() + 6] ^= 1
    file.write_bytes(data)
    return file


@pytest.mark.parametrize("name", ["shot.usdc", "shot.abc", "objs/"])
def test_opening_decodes_no_segment(name, hero):
    stage = Usd.Stage.Open(str(with_damaged_segments(by_way_of(hero, name), slice(None))))
    mesh = next(UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh))
    assert mesh.GetPointsAttr().GetTimeSamples() == list(scenes.FRAMES)
    with pytest.raises(Tf.ErrorException, match="frame 1012.*checksum"):
        mesh.GetPointsAttr().Get(1012)


def test_a_frame_needs_only_its_own_segments(tmp_path):
    stage = Usd.Stage.Open(str(with_damaged_segments(baked(scenes.hair, tmp_path), slice(-1, None))))
    curves = UsdGeom.BasisCurves(stage.GetPrimAtPath("/shot/hair"))
    with pytest.raises(Tf.ErrorException):
        curves.GetExtentAttr().Get(1030)
    assert len(curves.GetPointsAttr().Get(1003)) == 100
    assert len(curves.GetExtentAttr().Get(1003)) == 2


@pytest.mark.parametrize("name", ["shot.usdc", "shot.abc"])
def test_damage_anywhere_is_an_error(name, hero):
    sound = by_way_of(hero, name).read_bytes()
    places = range(0, len(sound), len(sound) // 150)
    flipped = (sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :] for at in places)
    for number, data in enumerate([*flipped, *(sound[:at] for at in places[::5])]):
        file = hero.parent / f"damaged{number}.i3d"
        file.write_bytes(data)
        with pytest.raises(Tf.ErrorException, match=file.name):
            Sdf.Layer.FindOrOpen(str(file)).ExportToString()
