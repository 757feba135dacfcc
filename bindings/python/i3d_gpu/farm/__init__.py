"""Compresses clips, and ranges of long clips, on a Dask cluster whose workers share a file system.

It needs the extra: `pip install "i3d-gpu[farm]"`.
"""

try:
    from .schedule import FarmError, compress
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}; i3d_gpu.farm needs `pip install "i3d-gpu[farm]"`', name=error.name) from error

__all__ = ["FarmError", "compress"]
