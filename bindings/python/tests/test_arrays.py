import pickle

import numpy as np
import pytest

import i3d_gpu
from i3d_gpu import Clip, Mesh

QUADS = np.array([[0, 1, 13, 12], [1, 2, 14, 13]])


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda array: array,
        lambda array: array.astype(np.float64) + 1e-9,
        lambda array: array.astype(">f4"),
        lambda array: array.astype(np.float16),
        lambda array: (array * 100).astype(np.int32),
        lambda array: array[::-2, ::3],
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_any_array_comes_back_within_the_bound(wave, worst, lay_out):
    positions = lay_out(wave())
    back = i3d_gpu.decompress(i3d_gpu.compress(positions, tolerance=1e-3))
    assert back.dtype == np.float32 and worst(np.asarray(positions), back) <= 1e-3


def test_tolerances_are_the_commands(wave, worst):
    positions = wave(30)
    assert np.array_equal(i3d_gpu.decompress(i3d_gpu.compress(positions, tolerance=0)), positions)
    size = np.linalg.norm(np.ptp(positions[0], axis=0))
    for options, bound in ({"tolerance": "0.1%"}, size / 1000), ({"tolerance": "5mm", "units": "m"}, 0.005):
        assert bound / 2 < worst(positions, i3d_gpu.decompress(i3d_gpu.compress(positions, **options))) <= bound


@pytest.mark.parametrize("tolerance", [1e-3, 0])
def test_map_coordinates_come_back_in_64_bits(wave, tolerance):
    positions = wave().astype(np.float64) + (512345.678, 5412345.678, 100)
    meshes = {"scan": Mesh(positions, QUADS), "near": Mesh(wave())}
    for given, wanted in (positions, positions), (meshes, np.concatenate([positions, wave()], axis=1)):
        data = i3d_gpu.compress(given, tolerance=tolerance)
        back = i3d_gpu.decompress(data)
        assert back.dtype == Clip(data)[3].dtype == np.float64
        assert np.linalg.norm(back - wanted, axis=2).max() <= tolerance


def test_a_clip_is_indexed_by_place_and_by_number(wave):
    data = i3d_gpu.compress(wave(), QUADS, frame_numbers=range(1001, 1021), fps="30000/1001", segment_frames=6)
    clip, frames = Clip(data), i3d_gpu.decompress(memoryview(data))
    assert (len(clip), clip.frame_numbers[3], clip.fps) == (20, 1004, 30000 / 1001)
    for index in 13, np.int64(2), -1, slice(None, 3, -4):
        assert np.array_equal(clip[index], frames[index])
    assert np.array_equal(clip.frame(1004), frames[3]) and np.array_equal(clip.faces(), QUADS)
    assert np.array_equal(pickle.loads(pickle.dumps(clip))[5], frames[5])
    with pytest.raises(IndexError):
        clip[20]
    with pytest.raises(KeyError):
        clip.frame(3)


def test_meshes_keep_their_names_polygons_and_uvs(wave, worst, folder):
    polygons, uvs = [[0, 1, 13, 12], [1, 2, 14]], np.arange(14).reshape(7, 2) / 16
    meshes = {"cape": Mesh(wave(), polygons, uvs), "ほこり": Mesh(wave(20) + 2)}
    (folder / "a.i3d").write_bytes(i3d_gpu.compress(meshes, tolerance=["0.01", "cape=0.0001"], up_axis="z"))
    assert i3d_gpu.info("a.i3d")["up_axis"] == "z" and Clip("a.i3d")[0].shape == (144 + 400, 3)
    assert worst(wave(), i3d_gpu.decompress("a.i3d", objects="cape")) <= 0.0001
    assert 0.0001 < worst(wave(20) + 2, i3d_gpu.decompress("a.i3d", objects=["ほ*"])) <= 0.01
    assert [face.tolist() for face in Clip("a.i3d").faces()] == polygons
    i3d_gpu.decompress_file("a.i3d", "cape.obj", objects="cape", frames=(0, 0))
    lines = (folder / "cape.obj").read_text().splitlines()
    assert [[float(word) for word in line.split()[1:]] for line in lines if line.startswith("vt ")] == uvs.tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"positions": np.zeros((4, 3))}, "frames, vertices, 3"),
        ({"positions": np.zeros((2, 4, 3), complex)}, "of floats"),
        ({"positions": np.zeros((0, 4, 3))}, "no frames"),
        ({"positions": np.full((2, 4, 3), np.nan)}, "frame 0.*NaN"),
        ({"positions": {"a": Mesh(np.ones((2, 4, 3))), "b": Mesh(np.ones((3, 4, 3)))}}, '"a" is not 3 frames'),
        ({"faces": [[0, 1, 144]]}, "vertex 144"),
        ({"faces": [[0, 1, -1]]}, "from 0"),
        ({"faces": np.array([[0, 1, 2**32]])}, "from 0"),
        ({"faces": [[0, 1, 2.5]]}, "integers"),
        ({"faces": np.arange(6)}, "a row"),
        ({"frame_numbers": [1, 2]}, "2 frames"),
        ({"frame_numbers": [0] * 20}, "must increase"),
        ({"frame_numbers": range(20, 0, -1)}, "must increase"),
        ({"tolerance": -1}, "not negative"),
        ({"effort": "great"}, "fast, default, max"),
        ({"segment_frames": 1}, "2..=510"),
    ],
)
def test_bad_arguments_are_value_errors_that_name_the_cause(wave, change, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        i3d_gpu.compress(**{"positions": wave(), **change})
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), i3d_gpu.ArgumentError)


def test_other_failures_have_their_own_types(wave):
    data = i3d_gpu.compress(wave())
    with pytest.raises(i3d_gpu.CorruptError, match="cut short"):
        Clip(data[:-5])
    with pytest.raises(i3d_gpu.CorruptError, match="checksum"):
        i3d_gpu.decompress(data[:300] + bytes([data[300] ^ 1]) + data[301:])
    with pytest.raises(i3d_gpu.UnsupportedError, match="not an .i3d"):
        Clip(b"another kind of file, of some length")
    with pytest.raises(i3d_gpu.LimitError, match="--memory"):
        i3d_gpu.compress(wave(300, 2), memory="1MB")
    with pytest.raises(i3d_gpu.DeviceError, match="no-such-card"):
        i3d_gpu.compress(wave(), adapter="no-such-card", no_fallback=True)
    with pytest.warns(RuntimeWarning, match="using the CPU") as warned:
        assert i3d_gpu.compress(wave(), adapter="no-such-card") == data
    assert warned[0].filename == __file__
    with pytest.raises(TypeError, match="tolerence"):
        i3d_gpu.compress(wave(), tolerence=1)
