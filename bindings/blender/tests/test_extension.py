import importlib
import re
import shutil
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np
import pytest
import shots

NAMES = ["cloth", "cone", "twin", "ball"]
TOLERANCE = 2e-4
ASSETS = Path(__file__).parents[3] / "assets"


def package():
    """It is there only once the extension has been installed."""
    return importlib.import_module("i3d_gpu")


def module(name):
    return importlib.import_module(f"bl_ext.user_default.i3d.{name}")


def export(folder):
    bpy.ops.export_scene.i3d(filepath=str(folder / "shot.i3d"), tolerance="0.2mm", effort="fast", adapter="cpu")
    return folder / "shot.i3d"


def through_alembic(folder):
    bpy.ops.wm.alembic_export(filepath=str(folder / "shot.abc"), selected=True, face_sets=True)
    package().compress_file(folder / "shot.abc", tolerance=TOLERANCE, segment_frames=6)
    return folder / "shot.i3d"


def load(file, **options):
    bpy.ops.import_scene.i3d(filepath=str(file), **options)
    return bpy.context.object


def assert_alike(ours, theirs):
    assert ours["faces"] == theirs["faces"]
    assert ours["uvs"] == theirs["uvs"]
    # Blender rounds the matrices to 32 bits.
    assert np.linalg.norm(ours["points"] - theirs["points"], axis=1).max() < TOLERANCE + 2e-6
    assert (ours["normals"] * theirs["normals"]).sum(axis=1).min() > np.cos(np.radians(2.2))


@pytest.fixture
def baked(tmp_path):
    """A file, and its cloth in frame 13. The scene has nothing left but the materials."""
    shots.build()
    cloth, file = shots.look("cloth", 13), through_alembic(tmp_path)
    shots.remove_objects()
    return file, cloth


@pytest.mark.parametrize("bake", [export, through_alembic])
def test_a_shot_comes_back_in_any_order_of_frames(bake, tmp_path):
    shots.build()
    frames = [17, 3, 4, 20, 9, 1]
    source = {(name, frame): shots.look(name, frame) for name in NAMES for frame in frames}
    file = bake(tmp_path)
    shots.remove_objects()
    clip = load(file)
    assert sorted(child.name for child in clip.children) == sorted(NAMES)
    for (name, frame), theirs in source.items():
        ours = shots.look(name, frame)
        assert_alike(ours, theirs)
        # Blender's Alembic has the face sets of the first frame only.
        if name != "ball" or bake is export:
            assert ours["materials"] == theirs["materials"], (name, frame)
    assert [each.name for each in tmp_path.iterdir() if each.name.startswith(".")] == []


def test_a_render_matches_the_sources(tmp_path, pictures):
    shots.build()
    file, frames = export(tmp_path), range(6, 19, 12)
    shots.light()
    theirs = shots.render(pictures, "source", frames)
    shots.remove_objects()
    load(file)
    shots.light()
    ours = shots.render(pictures, "imported", frames)
    between_frames = np.abs(theirs[0] - theirs[1]).mean()
    assert between_frames > 0.005
    for our_picture, their_picture in zip(ours, theirs, strict=True):
        assert np.abs(our_picture - their_picture).mean() < between_frames / 20


def test_it_survives_saving_moving_and_reopening(baked, tmp_path):
    file, cloth = baked
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    load(file)
    bpy.data.objects["cloth"].vertex_groups.new(name="pins").add([5], 0.5, "REPLACE")
    bpy.data.objects["cloth"].data.materials[0] = bpy.data.materials.new("silk")
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile(use_empty=True)
    moved = tmp_path / "moved"
    moved.mkdir()
    for name in "set.blend", "shot.i3d":
        shutil.move(tmp_path / name, moved)

    bpy.ops.wm.open_mainfile(filepath=str(moved / "set.blend"))
    found = shots.look("cloth", 13)
    assert_alike(found, cloth)
    assert set(found["materials"]) == {"silk", "red"}
    assert bpy.data.objects["cloth"].vertex_groups["pins"].weight(5) == 0.5


def test_time_follows_the_offset_the_rate_and_sub_frames(baked):
    file, cloth = baked
    bpy.context.scene.render.fps = 48
    clip = load(file)
    assert (bpy.context.scene.frame_start, bpy.context.scene.frame_end) == (2, 40)
    clip.i3d.frame_offset = 100
    assert_alike(shots.look("cloth", 126), cloth)
    before, between, after = (shots.look("cloth", frame)["points"] for frame in (126, 126.5, 128))
    assert np.abs(before - after).max() > 0.01
    assert np.abs(between - (0.75 * before + 0.25 * after)).max() < 1e-5


def test_instances_share_a_mesh_and_hidden_things_hide(tmp_path):
    (tmp_path / "a.usda").write_text("""#usda 1.0
        (upAxis = "Y"; metersPerUnit = 0.01)
        def PointInstancer "pile" {
            rel prototypes = </pile/chip>
            int[] protoIndices = [0, 0]
            point3f[] positions.timeSamples = { 1: [(0, 0, 0), (100, 0, 0)], 3: [(0, 200, 0), (100, 0, 0)] }
            token visibility.timeSamples = { 1: "inherited", 5: "invisible" }
            def Mesh "chip" {
                int[] faceVertexCounts = [3, 2, 3]
                int[] faceVertexIndices = [0, 1, 2, 0, 1, 1, 1, 2]
                point3f[] points = [(0, 0, 0), (100, 0, 0), (0, 100, 0)]
            }
        }""")
    package().compress_file(tmp_path / "a.usda")
    first, second = load(tmp_path / "a.i3d").children
    assert first.data == second.data
    found = shots.look(first.name, 2)
    assert np.abs(found["points"] - [[0, 0, 1], [1, 0, 1], [0, 0, 2]]).max() < 1e-3
    assert found["faces"] == [(0, 1, 2)], "a mesh of Blender's cannot have the other two"
    for frame, is_hidden in (5, True), (4, False):
        bpy.context.scene.frame_set(frame)
        assert (second.hide_render, second.hide_viewport) == (is_hidden, is_hidden)


def test_particles_and_hair_come_as_points_and_curves(tmp_path):
    (tmp_path / "a.usda").write_text("""#usda 1.0
        (upAxis = "Z"; metersPerUnit = 1)
        def Points "sparks" {
            point3f[] points.timeSamples = { 1: [], 2: [(0, 0, 1)], 3: [(0, 0, 2), (1, 0, 1)] }
            float[] widths.timeSamples = { 1: [], 2: [0.5], 3: [0.5, 0.25] }
        }
        def BasisCurves "hair" {
            uniform token type = "linear"
            int[] curveVertexCounts.timeSamples = { 1: [3], 3: [2, 2] }
            point3f[] points.timeSamples = {
                1: [(0, 0, 0), (0, 0, 1), (0, 1, 1)], 3: [(0, 0, 0), (0, 0, 1), (2, 0, 0), (2, 0, 3)]
            }
        }""")
    package().compress_file(tmp_path / "a.usda", tolerance=0)
    load(tmp_path / "a.i3d")
    for frame in 1, 3:
        bpy.context.scene.frame_set(frame)
    geometry = bpy.data.objects["sparks"].evaluated_get(bpy.context.evaluated_depsgraph_get()).evaluated_geometry()
    points = geometry.pointcloud.points
    assert [(*point.co, point.radius) for point in points] == [(0, 0, 2, 0.25), (1, 0, 1, 0.125)]
    curves = bpy.data.objects["hair"].data.curves
    assert [[tuple(point.position) for point in curve.points] for curve in curves][1] == [(2, 0, 0), (2, 0, 3)]


def test_an_objs_materials_become_slots(tmp_path):
    faces = "f 1 2 3\nusemtl oak\nf 2 4 3\nusemtl steel\nf 1 3 4\nusemtl oak\nf 1 4 2\n"
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 1\n{faces}")
    package().compress_file(tmp_path / "a.obj")
    mesh = load(tmp_path / "a.i3d").children[0].data
    materials = [mesh.materials[face.material_index] for face in mesh.polygons]
    assert [each and each.name for each in materials] == [None, "oak", "steel", "oak"]


@pytest.mark.parametrize("file", sorted(ASSETS.glob("compat/**/*.i3d")), ids=lambda file: file.stem)
def test_every_frozen_file_plays_as_sound_meshes(file):
    lossy = [found["name"] for each in package().info(file)["objects"] for found in each["compressed"]]
    if "positions" not in lossy:
        with pytest.raises(RuntimeError, match="has no geometry"):
            load(file)
        return
    clip, scene = load(file), bpy.context.scene
    for frame in scene.frame_end, (scene.frame_start + scene.frame_end) // 2:
        scene.frame_set(frame)
        assert module("playback").failure(clip) is None
        assert not any(child.data.copy().validate() for child in clip.children if child.type == "MESH")
    assert any(len(child.data.attributes["position"].data) for child in clip.children)


def test_damage_hides_the_clip_and_is_named_until_the_file_is_sound_again(baked, capfd):
    file, cloth = baked
    sound = file.read_bytes()
    file.write_bytes(sound[:-100])
    with pytest.raises(RuntimeError, match="cut short"):
        load(file)
    assert not bpy.data.objects

    file.write_bytes(sound)
    clip = load(file)
    damaged = bytearray(sound)
    for segment in re.finditer(b"SEGM", sound):
        damaged[segment.end() + 6] ^= 1
    file.write_bytes(damaged)
    bpy.context.scene.frame_set(13)
    assert "checksum" in module("playback").failure(clip) and "checksum" in capfd.readouterr().err
    assert all(child.hide_render for child in clip.children)

    file.unlink()
    bpy.context.scene.frame_set(12)
    assert "shot.i3d" in module("playback").failure(clip)
    file.write_bytes(sound)
    assert_alike(shots.look("cloth", 13), cloth)
    assert not any(child.hide_render for child in clip.children)


def test_a_wrong_tolerance_is_refused_before_the_bake_and_leaves_the_old_file(tmp_path):
    shots.build()
    (tmp_path / "shot.i3d").write_text("old")
    frames = []
    bpy.app.handlers.frame_change_post.append(lambda scene, _: frames.append(scene.frame_current))
    with pytest.raises(RuntimeError, match="write a distance"):
        bpy.ops.export_scene.i3d(filepath=str(tmp_path / "shot.i3d"), tolerance="fine")
    assert frames == []
    with pytest.raises(RuntimeError, match="nobody"):
        bpy.ops.export_scene.i3d(filepath=str(tmp_path / "shot.i3d"), tolerance="1mm, nobody=2mm")
    assert frames
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("shot.i3d", "old")]


def test_compressing_tells_its_progress_and_can_be_cancelled(tmp_path):
    exporter = module("exporter")
    folder = tempfile.TemporaryDirectory(dir=tmp_path)
    source = Path(folder.name, "noise.npy")
    np.save(source, np.random.default_rng(1).random((200, 30_000, 3), np.float32))
    work = exporter.Compression(folder, source, tmp_path / "noise.i3d", effort="max", adapter="cpu")
    while work.done == 0 and not work.future.done():
        time.sleep(0.01)
    work.is_cancelled = True
    with pytest.raises(exporter.Cancelled):
        work.future.result()
    assert 0 < work.done <= 1
    assert list(tmp_path.iterdir()) == []
