"""File > Import: makes the objects of a clip, which `playback` then fills."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy_extras.io_utils import ImportHelper, poll_file_object_drop

import i3d_gpu
from i3d_gpu._native import Player

from . import playback

if TYPE_CHECKING:
    from i3d_gpu._native import Drawn

# By the axis that points up in a file, the rotation that makes it Blender's z.
TURNS = {"X": (0, -math.pi / 2, 0), "Y": (math.pi / 2, 0, 0), "Z": (0, 0, 0)}
POINTS_GROUP = "i3d points"
# Blender's own radius for points that have none.
USUAL_RADIUS = 0.01


def _points_group() -> Any:
    """Nodes that make a mesh's vertices a point cloud, which renders. Python cannot resize one of those itself."""
    if group := bpy.data.node_groups.get(POINTS_GROUP):
        return group
    group = bpy.data.node_groups.new(POINTS_GROUP, "GeometryNodeTree")
    for direction in "INPUT", "OUTPUT":
        group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    kinds = "NodeGroupInput GeometryNodeInputNamedAttribute GeometryNodeSwitch GeometryNodeMeshToPoints NodeGroupOutput"
    mesh, radius, choice, points, output = nodes = [group.nodes.new(kind) for kind in kinds.split()]
    for column, node in enumerate(nodes):
        node.location = 200 * column, 0
    mesh.location = 400, 150
    radius.inputs["Name"].default_value = "radius"
    choice.input_type = "FLOAT"
    choice.inputs["False"].default_value = USUAL_RADIUS
    group.links.new(radius.outputs["Exists"], choice.inputs["Switch"])
    group.links.new(radius.outputs["Attribute"], choice.inputs["True"])
    group.links.new(choice.outputs[0], points.inputs["Radius"])
    group.links.new(mesh.outputs[0], points.inputs["Mesh"])
    group.links.new(points.outputs[0], output.inputs[0])
    return group


def _add_child(clip: Any, drawn: Drawn, shared: dict[int, Any]) -> Any:
    """Instances share the data of their object."""
    if drawn["object"] not in shared:
        kind = bpy.data.hair_curves if drawn["form"] == "curves" else bpy.data.meshes
        shared[drawn["object"]] = kind.new(drawn["object_name"])
    child = bpy.data.objects.new(drawn["name"], shared[drawn["object"]])
    child.parent = clip
    child[playback.PATH] = drawn["path"]
    if drawn["form"] == "points":
        child.modifiers.new("Points", "NODES").node_group = _points_group()
    return child


class IMPORT_SCENE_OT_i3d(bpy.types.Operator, ImportHelper):  # type: ignore[misc]
    """Play a compressed animation from its file"""

    bl_idname = "import_scene.i3d"
    bl_label = "Import i3d"
    bl_options = {"REGISTER", "UNDO"}
    filename_ext = ".i3d"
    __annotations__ = {
        "filter_glob": bpy.props.StringProperty(default="*.i3d", options={"HIDDEN"}),
        "set_frame_range": bpy.props.BoolProperty(
            name="Set Frame Range", description="Give the scene the frames of the clip", default=True
        ),
        "relative_path": bpy.props.BoolProperty(
            name="Relative Path", description="Find the file from the folder of a saved .blend", default=True
        ),
        "up_axis": bpy.props.EnumProperty(
            name="Up",
            items=[("FILE", "From File", "As the file says, and else Z"), *((axis, axis, "") for axis in TURNS)],
        ),
    }

    def invoke(self, context: Any, event: Any) -> Any:
        # A file that is dropped on the window has been chosen already.
        return self.invoke_popup(context)

    def execute(self, context: Any) -> set[str]:
        path = Path(bpy.path.abspath(self.filepath)).absolute()
        try:
            player = Player(path)
        except (OSError, i3d_gpu.Error) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if not player.drawn:
            self.report({"ERROR"}, f"{path.name} has no geometry")
            return {"CANCELLED"}
        for note in player.notes:
            self.report({"WARNING"}, note)

        scene = context.scene
        clip = self._add_objects(context, path, player)
        if self.set_frame_range:
            scale = playback.scene_frames_per_frame(scene, player)
            first, last = (round(scale * player.times[end]) for end in (0, -1))
            scene.frame_start, scene.frame_end = first, last
            scene.frame_current = min(max(scene.frame_current, first), last)
        # Blender needs this wherever a script changes meshes during a render.
        scene.render.use_lock_interface = True
        # Setting the path starts playback.
        clip.i3d.filepath = self._stored(path)
        if message := playback.failure(clip):
            self.report({"ERROR"}, message)
        return {"FINISHED"}

    def _add_objects(self, context: Any, path: Path, player: Player) -> Any:
        clip = bpy.data.objects.new(path.stem, None)
        stated = "XYZ"[2 if player.up_axis is None else player.up_axis]
        clip.rotation_euler = TURNS[stated if self.up_axis == "FILE" else self.up_axis]
        if player.metres_per_unit:
            clip.scale *= player.metres_per_unit / context.scene.unit_settings.scale_length
        collection = bpy.data.collections.new(path.stem)
        shared: dict[int, Any] = {}
        for each in [clip, *(_add_child(clip, drawn, shared) for drawn in player.drawn)]:
            collection.objects.link(each)
        context.collection.children.link(collection)
        for each in context.selected_objects:
            each.select_set(False)
        clip.select_set(True)
        context.view_layer.objects.active = clip
        return clip

    def _stored(self, path: Path) -> str:
        # On Windows there is no way from one drive to another.
        is_near = bpy.data.is_saved and Path(bpy.data.filepath).anchor == path.anchor
        return str(bpy.path.relpath(str(path)) if self.relative_path and is_near else path)


class IO_FH_i3d(bpy.types.FileHandler):  # type: ignore[misc]
    bl_label = "i3d"
    bl_import_operator = IMPORT_SCENE_OT_i3d.bl_idname
    bl_file_extensions = ".i3d"

    @classmethod
    def poll_drop(cls, context: Any) -> Any:
        return poll_file_object_drop(context)


def _menu(menu: Any, _: object) -> None:
    menu.layout.operator(IMPORT_SCENE_OT_i3d.bl_idname, text="Compressed Animation (.i3d)")


_register_classes, _unregister_classes = bpy.utils.register_classes_factory([IMPORT_SCENE_OT_i3d, IO_FH_i3d])


def register() -> None:
    _register_classes()
    bpy.types.TOPBAR_MT_file_import.append(_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_menu)
    _unregister_classes()
