"""The keywords of each job. At run time these are plain dicts: pass one with `**`. `None` means the default."""

from collections.abc import Collection
from typing import Literal, SupportsFloat, SupportsIndex, TypedDict

from ._inputs import Classic, Symmetries
from ._record import Array
from ._results import Found, Pose


class DirectionOptions(TypedDict, total=False):
    """The keywords of `Engine.direction`. The defaults need no tuning from 0.2° to 8° of noise.

    classic       True or a `Classic` votes by CPPF's method, which takes only `subsample` and `seed`
    subsample     The most votes that count, or "all"; 10,000 by default
    seed          Chooses the subsample; 0 by default
    top           The most modes to return; 1 by default, and never more than 32
    near, within  Looks only within this many radians of this direction
    axial         Makes d and −d one mode, which θ and π − θ both vote for
    noise         The standard deviation of the inliers' angles; by default it comes from the data
    equal_mass    Divides each weight by max(sin θ, 0.1). Use it on a network's output
    """

    classic: bool | Classic | None
    subsample: SupportsIndex | Literal["all"] | None
    seed: SupportsIndex | None
    top: SupportsIndex | None
    near: Array | None
    within: SupportsFloat | None
    axial: bool | None
    noise: SupportsFloat | None
    equal_mass: bool | None


class PlaneOptions(TypedDict, total=False):
    """The keywords of `Engine.plane`.

    classic       True or a `Classic` votes for the normal by CPPF's method
    subsample     The number of random pairs that vote, or "all" for one a point; 10,000 by default
    seed          Chooses them; 0 by default
    top           The most planes to return; 1 by default, and never more than 32
    near, within  Looks only for normals within this many radians of this direction or its opposite
    band          The greatest distance of an inlier; by default four times the points' noise
    """

    classic: bool | Classic | None
    subsample: SupportsIndex | Literal["all"] | None
    seed: SupportsIndex | None
    top: SupportsIndex | None
    near: Array | None
    within: SupportsFloat | None
    band: SupportsFloat | None


class RotationOptions(TypedDict, total=False):
    """The keywords of `Engine.rotation`.

    subsample  The most matches that vote; "all" by default
    seed       Chooses the subsample, and the shuffle that the matches are compared with; 0 by default
    top        The most rotations to return; 1 by default, and never more than 32
    noise      The standard deviation of each component of an inlier's error; by default from the data
    """

    subsample: SupportsIndex | Literal["all"] | None
    seed: SupportsIndex | None
    top: SupportsIndex | None
    noise: SupportsFloat | None


class PoseOptions(TypedDict, total=False):
    """The keywords of `Engine.pose` and its stages.

    classic    True or a `Classic` runs CPPF's own chain
    subsample  The most of the kept pairs that vote for the axes; 10,000 by default
    seed       Chooses the bins that are drawn and the subsample; 0 by default
    top        The most instances to return; 1 by default, and never more than 32
    """

    classic: bool | Classic | None
    subsample: SupportsIndex | Literal["all"] | None
    seed: SupportsIndex | None
    top: SupportsIndex | None


class DetectOptions(PoseOptions, total=False):
    """The keywords of `Engine.detect`: those of `PoseOptions`, and this.

    pairs  How many random pairs the network sees, chosen by `seed`; 100,000 by default
    """

    pairs: SupportsIndex | None


class AlignOptions(TypedDict, total=False):
    """The keywords of `Engine.align`.

    scale      Fixes the metres for each unit of the coordinates; 1 is rigid. By default it is found
    subsample  The most votes to fit to; 32,768 by default
    seed       Chooses the subsample and the triangles; 0 by default
    top        The most poses to return; 1 by default, and never more than 32
    """

    scale: SupportsFloat | None
    subsample: SupportsIndex | Literal["all"] | None
    seed: SupportsIndex | None
    top: SupportsIndex | None


class LocateOptions(TypedDict, total=False):
    """The keywords of `Engine.locate` and `Engine.refine`.

    top          The most instances to return; 1 by default, and never more than 32
    least_score  0.5 by default. A lower one finds objects that are more hidden, and more that are not there
    single_view  False for a cloud that is merged from several views
    previous     The last frame's poses or 4×4 matrices, so that a symmetric part does not jump
    """

    top: SupportsIndex | None
    least_score: SupportsFloat | None
    single_view: bool | None
    previous: Found[Pose] | Collection[Pose | Array] | None


class ModelOptions(TypedDict, total=False):
    """The keywords for preparing a `Model`.

    unit        The metres in one unit of the points: 1 by default, and 0.001 for millimetres
    symmetries  Declares them. By default the exact ones are searched for; `Symmetries()` turns that off
    """

    unit: SupportsFloat | None
    symmetries: Symmetries | None
