"""Directions, planes, rotations and object poses in point clouds, by voting on the GPU or the CPU.

>>> import math, rotvote
>>> points = [[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
>>> found = rotvote.Engine().direction(points, [[1, 0], [2, 0], [3, 0]], [math.pi / 2, 0, math.pi / 2])
>>> round(float(found.best.direction[1]), 6)
1.0

An `Engine` has one method for each job. It takes NumPy, PyTorch, CuPy and JAX arrays where they lie.
"""

from . import io
from ._core import VERSION as _VERSION
from ._core import Buffer, Engine, Model, Network, pose_errors, sphere_points
from ._errors import DriverError, Error, FileError, InputError, MissingFileError, OutOfMemoryError, UnavailableError
from ._inputs import Category, Classic, Depth, Scene, Symmetries
from ._options import (
    AlignOptions,
    DetectOptions,
    DirectionOptions,
    LocateOptions,
    ModelOptions,
    PlaneOptions,
    PoseOptions,
    RotationOptions,
)
from ._results import CentreGrid, Cloud, Found, Kept, Mode, Picked, Plane, Pose, PoseErrors, Rotation, SignsAndSize

__version__ = _VERSION

__all__ = [
    "AlignOptions",
    "Buffer",
    "Category",
    "CentreGrid",
    "Classic",
    "Cloud",
    "Depth",
    "DetectOptions",
    "DirectionOptions",
    "DriverError",
    "Engine",
    "Error",
    "FileError",
    "Found",
    "InputError",
    "Kept",
    "LocateOptions",
    "MissingFileError",
    "Mode",
    "Model",
    "ModelOptions",
    "Network",
    "OutOfMemoryError",
    "Picked",
    "Plane",
    "PlaneOptions",
    "Pose",
    "PoseErrors",
    "PoseOptions",
    "Rotation",
    "RotationOptions",
    "Scene",
    "SignsAndSize",
    "Symmetries",
    "UnavailableError",
    "io",
    "pose_errors",
    "sphere_points",
]

# Tracebacks and pickles then name the public place.
for _class in map(globals().get, __all__):
    if isinstance(_class, type) and _class.__module__ != __name__:
        _class.__module__ = __name__
