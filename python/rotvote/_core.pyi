from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import DTypeLike, NDArray
from typing_extensions import Unpack

from ._errors import Error
from ._inputs import Category, Depth, Scene, Symmetries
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
from ._record import Array, Floats
from ._results import CentreGrid, Cloud, Found, Kept, Mode, Picked, Plane, Pose, PoseErrors, Rotation, SignsAndSize

__all__ = [
    "VERSION",
    "Buffer",
    "Engine",
    "Model",
    "Network",
    "command",
    "pose_errors",
    "pose_forms",
    "read_cloud",
    "read_config",
    "read_depth",
    "read_mask",
    "read_model",
    "read_network",
    "sphere_points",
    "write_model",
    "write_ply",
]

_Path: TypeAlias = str | PathLike[str]
_Scene: TypeAlias = Depth | Scene | Array
_Items: TypeAlias = Collection[Sequence[Any]]

VERSION: str

@final
class Engine:
    def __new__(cls, device: object = "auto") -> Self: ...
    @property
    def device(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def fallback_reason(self) -> str | None: ...
    @property
    def workspace_bytes(self) -> int: ...
    def direction(
        self,
        points: Array,
        pairs: Array | None,
        angles: Array,
        weights: Array | None = None,
        **options: Unpack[DirectionOptions],
    ) -> Found[Mode]: ...
    def plane(self, points: Array, **options: Unpack[PlaneOptions]) -> Found[Plane]: ...
    def rotation(
        self, source: Array, target: Array, weights: Array | None = None, **options: Unpack[RotationOptions]
    ) -> Found[Rotation]: ...
    def pose(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        **options: Unpack[PoseOptions],
    ) -> Found[Pose]: ...
    def align(
        self,
        points: Array,
        coords: Array,
        pairs: Array | None = None,
        weights: Array | None = None,
        **options: Unpack[AlignOptions],
    ) -> Found[Pose]: ...
    def detect(self, scene: _Scene, network: Network, **options: Unpack[DetectOptions]) -> Found[Pose]: ...
    def locate(self, scene: _Scene, model: Model, **options: Unpack[LocateOptions]) -> Found[Pose]: ...
    def refine(
        self, scene: _Scene, model: Model, pose: Pose | Array, **options: Unpack[LocateOptions]
    ) -> Found[Pose]: ...
    def direction_batch(self, items: _Items, **options: Unpack[DirectionOptions]) -> list[Found[Mode] | Error]: ...
    def plane_batch(self, items: Collection[Array], **options: Unpack[PlaneOptions]) -> list[Found[Plane] | Error]: ...
    def rotation_batch(self, items: _Items, **options: Unpack[RotationOptions]) -> list[Found[Rotation] | Error]: ...
    def pose_batch(self, items: _Items, **options: Unpack[PoseOptions]) -> list[Found[Pose] | Error]: ...
    def align_batch(self, items: _Items, **options: Unpack[AlignOptions]) -> list[Found[Pose] | Error]: ...
    def detect_batch(self, items: _Items, **options: Unpack[DetectOptions]) -> list[Found[Pose] | Error]: ...
    def detect_frame(
        self, frame: Depth, items: _Items, **options: Unpack[DetectOptions]
    ) -> list[Found[Pose] | Error]: ...
    def locate_batch(self, items: _Items, **options: Unpack[LocateOptions]) -> list[Found[Pose] | Error]: ...
    def refine_batch(self, items: _Items, **options: Unpack[LocateOptions]) -> list[Found[Pose] | Error]: ...
    def upload(self, array: Array) -> Buffer: ...
    def randperm(self, n: int, keep: int, seed: int = 0) -> Buffer: ...
    def subsample(self, array: Array, keep: int, seed: int = 0) -> Buffer: ...
    def candidates(
        self, points: Array, pairs: Array | None, angles: Array, weights: Array | None = None, *, steps: int
    ) -> Buffer: ...
    def sphere_counts(self, directions: Array, sphere: int | Array, tolerance: float) -> Buffer: ...
    def back_project(self, depth: Depth) -> Picked: ...
    def thin(self, points: Array, voxel: float) -> Picked: ...
    def neighbours(self, points: Array, k: int) -> Buffer: ...
    def normals(self, points: Array, k: int, viewpoint: Array | None = None) -> Buffer: ...
    def random_pairs(self, points: int, count: int, seed: int = 0) -> Buffer: ...
    def network_outputs(self, network: Network, points: Array, normals: Array, pairs: Array) -> Buffer: ...
    def draw_values(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        *,
        seed: int = 0,
    ) -> Buffer: ...
    def centre_grid(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        **options: Unpack[PoseOptions],
    ) -> CentreGrid: ...
    def back_vote(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        *,
        centre: Array,
        **options: Unpack[PoseOptions],
    ) -> Kept: ...
    def signs_and_size(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        *,
        up: Array,
        right: Array,
    ) -> SignsAndSize: ...
    def plane_inliers(self, points: Array, *, plane: Plane) -> Buffer: ...
    def rotation_inliers(
        self, source: Array, target: Array, weights: Array | None = None, *, rotation: Rotation
    ) -> Buffer: ...
    def pose_inliers(
        self,
        points: Array,
        normals: Array,
        pairs: Array,
        outputs: Array,
        category: Category,
        weights: Array | None = None,
        *,
        pose: Pose,
        **options: Unpack[PoseOptions],
    ) -> Buffer: ...
    def align_inliers(
        self, points: Array, coords: Array, pairs: Array | None = None, weights: Array | None = None, *, pose: Pose
    ) -> Buffer: ...

@final
class Buffer:
    def __new__(cls, array: Array) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def numpy(self) -> NDArray[Any]: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __len__(self) -> int: ...

@final
class Model:
    @staticmethod
    def from_mesh(points: Array, triangles: Array, **options: Unpack[ModelOptions]) -> Model: ...
    @staticmethod
    def from_cloud(points: Array, normals: Array | None = None, **options: Unpack[ModelOptions]) -> Model: ...
    @staticmethod
    def from_bytes(data: bytes) -> Model: ...
    def to_bytes(self) -> bytes: ...
    @property
    def size(self) -> Floats: ...
    @property
    def symmetries(self) -> Symmetries: ...

@final
class Network:
    def __new__(cls, weights: Mapping[str, Array], category: Category) -> Self: ...
    @property
    def category(self) -> Category: ...
    @property
    def weights(self) -> dict[str, NDArray[np.float32]]: ...

def pose_errors(
    points: Array, estimate: Pose | Array, truth: Pose | Array, symmetries: Symmetries | None = None
) -> PoseErrors: ...
def sphere_points(sphere: int | Array) -> Floats: ...
def read_cloud(path: _Path) -> Cloud: ...
def read_depth(path: _Path) -> NDArray[Any]: ...
def read_mask(path: _Path) -> NDArray[Any]: ...
def read_config(path: _Path) -> Category: ...
def read_network(folder: _Path) -> Network: ...
def read_model(path: _Path, **options: Unpack[ModelOptions]) -> Model: ...
def write_model(path: _Path, model: Model) -> None: ...
def write_ply(path: _Path, points: Array, normals: Array | None = None, labels: Array | None = None) -> None: ...
def pose_forms(pose: Pose) -> dict[str, Floats]: ...
def command(arguments: Sequence[str]) -> int: ...
