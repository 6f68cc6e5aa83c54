"""Arguments that have several parts. They only hold them; the job that gets one checks it."""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass

from ._record import Array, Record


@dataclass(frozen=True, eq=False, repr=False)
class Depth(Record):
    """An undistorted depth image, `[rows, columns]`, and which of its pixels to use.

    intrinsics  (fx, fy, cx, cy) in pixels, or the 3×3 camera matrix
    unit        The metres in one unit of the image: by default 0.001 for integers and 1 for floats
    range       (near, far) in metres. Other depths are holes, as are those of zero or NaN
    mask        An image of integers or booleans. Only pixels where it is not zero are used
    label       Uses only the pixels where the mask has this value
    """

    depth: Array
    intrinsics: Array
    _: KW_ONLY
    unit: float | None = None
    range: tuple[float, float] | None = None
    mask: Array | None = None
    label: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Scene(Record):
    """A cloud, `[n, 3]`, that was seen from somewhere other than the origin."""

    points: Array
    viewpoint: Array = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classic(Record):
    """Settings of CPPF's own voting, for the `classic` keyword. The defaults are CPPF's.

    Its answer is always a point of the sphere, about 4° off with 480 of them, and it answers even on noise.

    steps        Candidates round each cone
    sphere       A number of Fibonacci points, or your own directions as `[n, 3]` on the host
    tolerance    A candidate counts for each sphere point within this many radians
    keep_counts  Also returns every sphere point's count, in `Found.counts`
    """

    steps: int = 72
    sphere: int | Array = 480
    tolerance: float = math.radians(1.5)
    keep_counts: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Category(Record):
    """What a CPPF network was trained with, named as in its `config.yaml`. `io.read_config` reads one.

    res            The cell of the centre grid, in metres
    vote_range     The largest offsets of the centre along a pair's axis and from it
    scale_mean     Half the sides of the mean object's box
    tr_num_bins    Logits for each of those offsets
    rot_num_bins   Logits for each angle
    knn            The neighbours that a point's normal and features come from
    regress_right  The network predicts a right axis
    up_sym         It predicts min(θ, π − θ) for the up axis; `right_sym` likewise
    z_right        The right axis is the object's z, and not its x
    """

    res: float
    vote_range: Array
    scale_mean: Array
    _: KW_ONLY
    tr_num_bins: int | None = 32
    rot_num_bins: int | None = 36
    knn: int | None = 60
    regress_right: bool = False
    up_sym: bool = False
    right_sym: bool = False
    z_right: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Symmetries(Record):
    """The rigid motions, in the object's frame and in metres, that leave it looking the same.

    discrete    4×4 matrices. BOP's `symmetries_discrete` need that shape, and metres for their millimetres
    turns       Each (axis, point, count): the turns by every `count`th of a circle about that line
    continuous  Each (axis, point): every turn about that line
    """

    discrete: Collection[Array] = ()
    turns: Collection[tuple[Array, Array, int]] = ()
    continuous: Collection[Array] = ()
