"""File > Import and File > Export for .i3d files. docs/blender.md describes both."""

from . import exporter, importer, playback

MODULES = playback, importer, exporter


def register() -> None:
    for module in MODULES:
        module.register()


def unregister() -> None:
    for module in reversed(MODULES):
        module.unregister()
