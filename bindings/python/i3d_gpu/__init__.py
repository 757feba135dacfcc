"""Compresses baked vertex animation, and guarantees that no vertex is farther from its source than a tolerance.

    data = i3d_gpu.compress(positions, faces, tolerance="0.01%")
    last_frame = i3d_gpu.Clip(data)[-1]
"""

from ._native import VERSION as __version__
from .arrays import Mesh, compress, decompress
from .clip import Clip
from .errors import ArgumentError, CorruptError, DeviceError, Error, LimitError, UnsupportedError
from .files import Report, adapters, compress_file, decompress_file, info, is_current, join, split, verify
from .options import FileOptions, Options

__all__ = [
    "ArgumentError",
    "Clip",
    "CorruptError",
    "DeviceError",
    "Error",
    "FileOptions",
    "LimitError",
    "Mesh",
    "Options",
    "Report",
    "UnsupportedError",
    "__version__",
    "adapters",
    "compress",
    "compress_file",
    "decompress",
    "decompress_file",
    "info",
    "is_current",
    "join",
    "split",
    "verify",
]
