"""File > Export: Blender bakes the selection to a temporary USD file, and that is compressed."""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import bpy
from bpy_extras.io_utils import ExportHelper

import i3d_gpu

# Deformation is baked into the points, as it renders. Textures stay where they are, since the folder is deleted.
BAKE = {
    "selected_objects_only": True,
    "export_animation": True,
    "export_hair": True,
    "export_armatures": False,
    "export_shapekeys": False,
    "export_subdivision": "TESSELLATE",
    "export_volumes": False,
    "evaluation_mode": "RENDER",
    "use_instancing": True,
    "convert_world_material": False,
    "export_textures_mode": "KEEP",
    "relative_paths": False,
}
# The seconds between two looks at the work.
TICK = 0.1


class Cancelled(Exception):
    pass


def bake(context: Any, path: Path) -> None:
    """It holds up the interface, so the pointer shows how far it has come."""
    scene, windows = context.scene, context.window_manager

    def count(scene: Any, *_: object) -> None:
        windows.progress_update(scene.frame_current)

    windows.progress_begin(scene.frame_start, scene.frame_end)
    bpy.app.handlers.frame_change_post.append(count)
    try:
        bpy.ops.wm.usd_export(filepath=str(path), **BAKE)
    finally:
        bpy.app.handlers.frame_change_post.remove(count)
        windows.progress_end()


class Compression:
    """Compresses a bake on another thread, and then deletes its folder."""

    def __init__(self, folder: tempfile.TemporaryDirectory[str], source: Path, output: Path, **options: Any) -> None:
        self.name = output.name
        self.done = 0.0
        self.is_cancelled = False

        def run() -> i3d_gpu.Report:
            with folder:
                return i3d_gpu.compress_file(source, output, force=True, progress=self._advance, **options)

        threads = ThreadPoolExecutor(1)
        self.future = threads.submit(run)
        threads.shutdown(wait=False)

    def _advance(self, done: float) -> None:
        self.done = done
        if self.is_cancelled:
            raise Cancelled


_running: list[Compression] = []


def _progress_bars(header: Any, _: object) -> None:
    for each in _running:
        header.layout.progress(factor=each.done, text=f"Compressing {each.name} (Esc cancels)")


@cache
def _adapter_items() -> list[tuple[str, str, str]]:
    """It is kept, since Blender holds no reference to the strings of a menu."""
    cards = dict.fromkeys(each["name"] for each in i3d_gpu.adapters() if each["kind"] != "software")
    usual = [("auto", "Automatic", "A GPU for large bakes"), ("cpu", "CPU", "")]
    return usual + [(name, name, "") for name in cards]


def _summary(report: i3d_gpu.Report) -> str:
    ratio = report["source_bytes"] / report["bytes"]
    size = f"{report['bytes'] / 1e6:.3g} MB, {ratio:.0f} times smaller than USD"
    return f"{Path(report['output']).name}: {report['frames']} frames, {size}, on {report['adapter']}"


class EXPORT_SCENE_OT_i3d(bpy.types.Operator, ExportHelper):  # type: ignore[misc]
    """Bake the selected objects over the scene's frames, and compress them"""

    bl_idname = "export_scene.i3d"
    bl_label = "Export i3d"
    bl_options = {"PRESET"}
    filename_ext = ".i3d"
    __annotations__ = {
        "filter_glob": bpy.props.StringProperty(default="*.i3d", options={"HIDDEN"}),
        "tolerance": bpy.props.StringProperty(
            name="Tolerance",
            description="The farthest that a vertex may move, as in 0.5mm, or 0.01% of its object's size. "
            "0 is lossless. Left empty, it is 0.01% or finer. Separate several with commas: 1mm, normals=5deg",
        ),
        "effort": bpy.props.EnumProperty(
            name="Effort",
            description="How hard to work for a smaller file",
            items=[(effort, effort.title(), "") for effort in ("fast", "default", "max")],
            default="default",
        ),
        "adapter": bpy.props.EnumProperty(
            name="Adapter", description="What compresses", items=lambda _, context: _adapter_items()
        ),
        "is_modal": bpy.props.BoolProperty(options={"HIDDEN", "SKIP_SAVE", "SKIP_PRESET"}),
    }

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Select the objects to bake")
        return bool(context.selected_objects)

    def invoke(self, context: Any, event: Any) -> Any:
        # A script waits for the file. An artist goes on working.
        self.is_modal = True
        return ExportHelper.invoke(self, context, event)

    def execute(self, context: Any) -> set[str]:
        try:
            self._work = self._start(context)
        except (OSError, RuntimeError, i3d_gpu.Error) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if not self.is_modal:
            return self._finish()
        _running.append(self._work)
        self._timer = context.window_manager.event_timer_add(TICK, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def _start(self, context: Any) -> Compression:
        output = Path(bpy.path.abspath(self.filepath)).absolute()
        tolerance = [each.strip() for each in self.tolerance.split(",") if each.strip()]
        # A slip of the finger should not cost a bake. Names can only be checked against that.
        i3d_gpu.compress([[[0, 0, 0]]], tolerance=[each for each in tolerance if "=" not in each], units="m")
        # The system's temporary folder may be far smaller than a bake.
        folder = tempfile.TemporaryDirectory(prefix=".i3d-bake-", dir=output.parent)
        source = Path(folder.name, f"{output.stem}.usdc")
        try:
            bake(context, source)
        except BaseException:
            folder.cleanup()
            raise
        return Compression(folder, source, output, tolerance=tolerance, effort=self.effort, adapter=self.adapter)

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type == "ESC":
            self._work.is_cancelled = True
        # That redraws the status bar.
        context.workspace.status_text_set(None)
        if not self._work.future.done():
            return {"PASS_THROUGH"}
        self.cancel(context)
        return self._finish()

    def cancel(self, context: Any) -> None:
        self._work.is_cancelled = True
        _running.remove(self._work)
        context.window_manager.event_timer_remove(self._timer)

    def _finish(self) -> set[str]:
        try:
            report = self._work.future.result()
        except Cancelled:
            self.report({"WARNING"}, "The export was cancelled")
            return {"CANCELLED"}
        except (OSError, i3d_gpu.Error) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for note in report["notes"]:
            self.report({"INFO"}, note)
        self.report({"INFO"}, _summary(report))
        return {"FINISHED"}


def _menu(menu: Any, _: object) -> None:
    menu.layout.operator(EXPORT_SCENE_OT_i3d.bl_idname, text="Compressed Animation (.i3d)")


def register() -> None:
    bpy.utils.register_class(EXPORT_SCENE_OT_i3d)
    bpy.types.TOPBAR_MT_file_export.append(_menu)
    bpy.types.STATUSBAR_HT_header.append(_progress_bars)


def unregister() -> None:
    bpy.types.STATUSBAR_HT_header.remove(_progress_bars)
    bpy.types.TOPBAR_MT_file_export.remove(_menu)
    bpy.utils.unregister_class(EXPORT_SCENE_OT_i3d)
