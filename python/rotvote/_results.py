"""What jobs return. Vectors and matrices are NumPy arrays of float64, and large outputs are `Buffer`s.

Their fields are keywords, so that a later release can add one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._core import Buffer, pose_forms
from ._record import Floats, Record

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Found(Record, Generic[T]):
    """A job's answers, best first. It is empty, and false, when there was no consensus.

    drawn    The number of votes drawn
    skipped  How many of those were unusable: coincident points, a weight of zero, NaN or infinity
    counts   The count of each sphere point, if `Classic.keep_counts` asked for them
    """

    results: list[T]
    drawn: int
    skipped: int
    counts: NDArray[np.uint32] | None

    @property
    def best(self) -> T | None:
        """The best answer, or `None` if there was no consensus."""
        return self.results[0] if self.results else None

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> T:
        return self.results[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self.results)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mode(Record):
    """A direction that the votes agree on.

    direction       A unit vector
    score           1 if all votes pass through it, and 0 if no more do than by chance
    support         The share of usable votes that are inliers
    standard_error  The expected angle to the truth, if the votes' noise is independent
    ambiguous       Another mode scores about as well, or the standard error is above 10°
    """

    direction: Floats
    score: float
    support: float
    standard_error: float
    ambiguous: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plane(Record):
    """The plane `normal @ x + offset = 0`.

    normal          A unit vector, on the side of the origin
    centre          A point of the plane in the middle of its inliers
    band            Inliers are nearer to the plane than this
    score           The share of the points in this plane and in no better one, less chance
    support         The share of the sampled points that are inliers
    standard_error  The normal's expected angle to the truth, if the points' noise is independent
    ambiguous       Another plane scores about as well
    """

    normal: Floats
    offset: float
    centre: Floats
    band: float
    score: float
    support: float
    standard_error: float
    ambiguous: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rotation(Record):
    """A rotation with `target ≈ rotation @ source`.

    quaternion      The same as (x, y, z, w), with w ≥ 0
    band            Inliers are within about this angle
    score           The inliers' share of the weight, less chance
    support         The share of usable matches that are inliers
    standard_error  The expected angle to the truth, if the matches' noise is independent
    free_axis       A unit vector in the target frame about which the turn is not fixed, or `None`
    ambiguous       Another rotation scores about as well, or there is a `free_axis`
    """

    rotation: Floats
    quaternion: Floats
    band: float
    score: float
    support: float
    standard_error: float
    free_axis: Floats | None
    ambiguous: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pose(Record):
    """Where an object is: `x_camera = scale * rotation @ x_object + translation`.

    size            The sides of its box, along its own axes
    box_centre      The middle of that box in the camera frame
    band            Inliers are within this many metres
    score           From 0 to 1. For a CAD model, 0.5 is just enough
    support         The share of usable votes that are within the band
    standard_error  The expected angle to the truth, if the noise is independent, as a network's is not
    free_axis       A unit vector in the camera frame about which the turn is not fixed, or `None`
    ambiguous       Another pose of the same object scores about as well, or a part of it is left open
    """

    rotation: Floats
    translation: Floats
    scale: float
    size: Floats
    box_centre: Floats
    band: float
    score: float
    support: float
    standard_error: float
    translation_standard_error: float
    free_axis: Floats | None
    ambiguous: bool

    @property
    def matrix(self) -> Floats:
        """The 4×4 matrix from the object's coordinates to the camera frame, with the scale."""
        return pose_forms(self)["matrix"]

    @property
    def quaternion(self) -> Floats:
        """The rotation as (x, y, z, w), with w ≥ 0."""
        return pose_forms(self)["quaternion"]

    @property
    def corners(self) -> Floats:
        """The box's eight corners in the camera frame. Bits 0, 1 and 2 of a row's index stand for +x, +y and +z."""
        return pose_forms(self)["corners"]

    @property
    def nocs_rt(self) -> Floats:
        """NOCS's `RT`: the rotation times the length of `size`, and the translation."""
        return pose_forms(self)["nocs_rt"]

    @property
    def nocs_scales(self) -> Floats:
        """NOCS's `scales`: `size` at length 1."""
        return pose_forms(self)["nocs_scales"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PoseErrors(Record):
    """The angle and the distance between two poses; and BOP's ADD, ADD-S and MSSD."""

    rotation: float
    translation: float
    add: float
    add_s: float
    mssd: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Picked(Record):
    """Some of a scene's points, and where each came from: its row, or its pixel as row * columns + column."""

    points: Buffer
    rows: Buffer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CentreGrid(Record):
    """The classic chain's votes for the centre, `[x, y, z]`; where its first cell lies, and its highest."""

    votes: Buffer
    corner: Floats
    best: Floats | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Kept(Record):
    """The pairs that voted for a centre: their rows, their indices and their nine plain values."""

    rows: Buffer
    pairs: Buffer
    values: Buffer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignsAndSize(Record):
    """For up and for right, evidence that is negative if the opposite is favoured; and the box's sides."""

    evidence: Floats
    size: Floats | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cloud(Record):
    """What a file held: `[n, 3]` points, and `[n, 3]` normals and `[k, 3]` triangles if it has them."""

    points: NDArray[Any]
    normals: NDArray[Any] | None
    triangles: NDArray[np.int32] | None
