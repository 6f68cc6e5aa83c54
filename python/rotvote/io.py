"""Reading and writing files. Arrays come back as NumPy's."""

from ._core import read_cloud, read_config, read_depth, read_mask, read_model, read_network, write_model, write_ply

__all__ = [
    "read_cloud",
    "read_config",
    "read_depth",
    "read_mask",
    "read_model",
    "read_network",
    "write_model",
    "write_ply",
]
