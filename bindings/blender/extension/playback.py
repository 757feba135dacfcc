"""Keeps imported objects at the scene's frame.

A clip is an empty that names a file. Each of its children that has the custom property `PATH` shows one object of that
file. Both are saved with the .blend, so all here can be made again from them.
"""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from typing import Any

import bpy
import numpy as np
from bpy.app.handlers import persistent
from mathutils import Matrix
from numpy.typing import NDArray

import i3d_gpu
from i3d_gpu._native import Player

from . import geometry

PATH = "i3d_path"
# Set on an object while the clip has it hidden, so that one which the artist has hidden stays so.
HIDDEN = "i3d_hidden"


def _identity(path: str) -> tuple[str, int, int]:
    state = os.stat(path)
    return path, state.st_mtime_ns, state.st_size


class Stream:
    """An open file, and what Blender was last given of it."""

    def __init__(self, path: str) -> None:
        self.identity = _identity(path)
        self.player = Player(path)
        drawn = self.player.drawn
        self._numbers = {each["path"]: number for number, each in enumerate(drawn)}
        self._objects = [each["object"] for each in drawn]
        self._matrices: NDArray[np.float64] | None = None

    def show(self, children: list[Any], time: float) -> None:
        matrices = self.player.placements(time).reshape(-1, 4, 4)
        are_shown = matrices[:, 3, 3] != 0
        have_moved = are_shown if self._matrices is None else (matrices != self._matrices).any(axis=(1, 2))
        self._matrices = None
        done = set()
        for child in children:
            number = self._numbers.get(child[PATH])
            set_hidden(child, number is None or not are_shown[number])
            if number is None or not are_shown[number]:
                continue
            if have_moved[number]:
                # Unlike location, rotation and scale, this can hold a shear, and leaves those to the artist.
                child.matrix_parent_inverse = Matrix(matrices[number].T)
            data = child.data
            if data.session_uid not in done and child.mode != "EDIT":
                done.add(data.session_uid)
                geometry.apply(data, self.player.change(data.session_uid, self._objects[number], time))
        self._matrices = matrices


# By the session_uid of a clip's empty: its open file, or why there is none.
_streams: dict[int, Stream] = {}
_failures: dict[int, str] = {}


def set_hidden(child: Any, is_hidden: bool) -> None:
    if bool(child.get(HIDDEN)) != is_hidden:
        child[HIDDEN] = is_hidden
        child.hide_viewport = child.hide_render = is_hidden


def scene_frames_per_frame(scene: Any, player: Player) -> float:
    return float(scene.render.fps / scene.render.fps_base / player.fps) if player.fps else 1.0


def _play(scene: Any, clip: Any, children: list[Any]) -> None:
    key = clip.session_uid
    try:
        path = os.path.abspath(bpy.path.abspath(clip.i3d.filepath, library=clip.library))
        stream = _streams.pop(key, None)
        if stream is None or stream.identity != _identity(path):
            stream = Stream(path)
        frame = scene.frame_current_final - clip.i3d.frame_offset
        stream.show(children, frame / scene_frames_per_frame(scene, stream.player))
        _streams[key] = stream
        _failures.pop(key, None)
    except (OSError, i3d_gpu.Error) as error:
        # A pose of another frame would pass for this one's.
        for child in children:
            set_hidden(child, True)
        if _failures.get(key) != str(error):
            print(f"Error: {clip.name}: {error}", file=sys.stderr)
        _failures[key] = str(error)


def failure(clip: Any) -> str | None:
    return _failures.get(clip.session_uid)


@persistent  # type: ignore[misc]
def play_all(scene: Any, *_: object) -> None:
    clips = defaultdict(list)
    for each in bpy.data.objects:
        if PATH in each and each.parent and each.parent.i3d.filepath:
            clips[each.parent].append(each)
    for clip, children in clips.items():
        _play(scene, clip, children)
    for key in _streams.keys() - {clip.session_uid for clip in clips}:
        del _streams[key]


@persistent  # type: ignore[misc]
def _start_over(*_: object) -> None:
    """After loading or undoing, the meshes are no longer what the streams last gave them."""
    _streams.clear()
    _failures.clear()
    play_all(bpy.context.scene)


def _on_edit(_: object, context: Any) -> None:
    play_all(context.scene)


class ClipSettings(bpy.types.PropertyGroup):  # type: ignore[misc]
    __annotations__ = {
        "filepath": bpy.props.StringProperty(
            name="File", subtype="FILE_PATH", options={"PATH_SUPPORTS_BLEND_RELATIVE"}, update=_on_edit
        ),
        "frame_offset": bpy.props.FloatProperty(
            name="Frame Offset", description="Play so many frames later", options=set(), update=_on_edit
        ),
    }


class OBJECT_PT_i3d(bpy.types.Panel):  # type: ignore[misc]
    bl_label = "i3d Clip"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "object"

    @staticmethod
    def _clip(context: Any) -> Any:
        own = context.object
        clip = own.parent if own and PATH in own else own
        return clip if clip and clip.i3d.filepath else None

    @classmethod
    def poll(cls, context: Any) -> bool:
        return cls._clip(context) is not None

    def draw(self, context: Any) -> None:
        clip = self._clip(context)
        self.layout.use_property_split = True
        self.layout.prop(clip.i3d, "filepath")
        self.layout.prop(clip.i3d, "frame_offset")
        if message := failure(clip):
            self.layout.label(text=message, icon="ERROR")


_HANDLERS = [("frame_change_pre", play_all), *((name, _start_over) for name in ("load_post", "undo_post", "redo_post"))]
_register_classes, _unregister_classes = bpy.utils.register_classes_factory([ClipSettings, OBJECT_PT_i3d])


def register() -> None:
    _register_classes()
    bpy.types.Object.i3d = bpy.props.PointerProperty(type=ClipSettings)
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).remove(handler)
    del bpy.types.Object.i3d
    _unregister_classes()
    _streams.clear()
