//! What a CPPF network was trained with.

use crate::{Error, Result, limits};

/// The columns of plain values.
pub(crate) const VALUES: usize = 9;

/// The settings that give a CPPF network's output its meaning. They have the names of the keys in its
/// `config.yaml`, which `io::read_config` reads.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Category {
    /// The cell of the centre grid, and the voxel that the network's clouds were thinned to.
    pub res: f64,
    /// The largest μ and ν.
    pub vote_range: [f64; 2],
    /// Half the sides of the mean object's box.
    pub scale_mean: [f64; 3],
    /// The logits for μ and for ν. A regression network has none.
    pub tr_num_bins: Option<usize>,
    /// The logits for each angle, likewise.
    pub rot_num_bins: Option<usize>,
    /// See [`Category::knn`]. Only a [`Network`](crate::Network) needs it.
    pub knn: Option<usize>,
    /// See [`Category::regress_right`].
    pub regress_right: bool,
    /// See [`Category::up_sym`].
    pub up_sym: bool,
    /// See [`Category::right_sym`].
    pub right_sym: bool,
    /// See [`Category::z_right`].
    pub z_right: bool,
}

impl Category {
    /// All in metres: the cell of the centre grid; the largest μ and ν; and half the sides of the mean
    /// object's box. It has 32 and 36 bins, 60 neighbours and none of the flags.
    pub fn new(res: f64, vote_range: [f64; 2], scale_mean: [f64; 3]) -> Self {
        Self {
            res,
            vote_range,
            scale_mean,
            tr_num_bins: Some(32),
            rot_num_bins: Some(36),
            knn: Some(60),
            regress_right: false,
            up_sym: false,
            right_sym: false,
            z_right: false,
        }
    }

    /// The number of logits for μ and for ν, and for each angle.
    #[must_use]
    pub fn bins(self, tr_num_bins: usize, rot_num_bins: usize) -> Self {
        Self { tr_num_bins: Some(tr_num_bins), rot_num_bins: Some(rot_num_bins), ..self }
    }

    /// The neighbours that a point's normal and features come from.
    #[must_use]
    pub fn knn(self, knn: usize) -> Self {
        Self { knn: Some(knn), ..self }
    }

    /// The network predicts a right axis. Without one, poses are free to turn about up.
    #[must_use]
    pub fn regress_right(self, regress_right: bool) -> Self {
        Self { regress_right, ..self }
    }

    /// The network predicts `min(θ, π − θ)` for the up axis, and only its sign logit tells up from down.
    #[must_use]
    pub fn up_sym(self, up_sym: bool) -> Self {
        Self { up_sym, ..self }
    }

    /// The same for the right axis.
    #[must_use]
    pub fn right_sym(self, right_sym: bool) -> Self {
        Self { right_sym, ..self }
    }

    /// The right axis is the object's z, and not its x. Up is always y.
    #[must_use]
    pub fn z_right(self, z_right: bool) -> Self {
        Self { z_right, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        limits::check_length("res", self.res)?;
        self.vote_range.iter().try_for_each(|&range| limits::check_length("vote_range", range))?;
        self.scale_mean.iter().try_for_each(|&half| limits::check_length("scale_mean", half))
    }

    /// The bins of an offset and of an angle in outputs of this many columns; 1 for plain values.
    pub(crate) fn bins_of(&self, argument: &'static str, columns: usize) -> Result<[u32; 2]> {
        if columns == VALUES {
            return Ok([1, 1]);
        }
        let check = |key, bins| match bins {
            None => Err(Error::input(key, "the config has no such key, and logits need it")),
            Some(few @ (0 | 1)) => Err(Error::input(key, format!("{few}; expected at least 2"))),
            Some(bins) => limits::check(key, bins, "bins", limits::BINS),
        };
        let bins @ [offset, angle] =
            [check("tr_num_bins", self.tr_num_bins)?, check("rot_num_bins", self.rot_num_bins)?];
        let logits = 2 * (offset + angle) + 5;
        if columns == logits as usize {
            return Ok(bins);
        }
        let problem = format!(
            "{columns} columns; expected {logits} logits, for {offset} tr_num_bins and {angle} \
             rot_num_bins, or {VALUES} plain values"
        );
        Err(Error::input(argument, problem))
    }
}
