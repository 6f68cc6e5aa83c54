//! A network's output for one object, and the rules by which it is read.

use bytemuck::{Pod, Zeroable};

use crate::array::{Kind, Matrix};
use crate::category::VALUES;
use crate::fit::Scales;
use crate::network::Inputs;
use crate::votes::Ballot;
use crate::{Category, Error, Network, Result, View};

/// What a CPPF network says about pairs of one cloud's points.
///
/// | Columns of logits | Plain value | Meaning |
/// |---|---|---|
/// | `tr_num_bins` | 0 | μ: the centre lies at `p[i] − μ · u` along the pair's axis `u` |
/// | `tr_num_bins` | 1 | ν: the centre's distance from that axis |
/// | `rot_num_bins` each | 2, 3 | The angles of `u` to the up axis and to the right axis |
/// | 2 | 4, 5 | Sign logits for up and right |
/// | 3 | 6, 7, 8 | Log size |
///
/// Bins are evenly spaced, the first and last at the ends: ±`vote_range[0]` for μ, 0 and
/// `vote_range[1]` for ν, and 0 and π for angles. A logit may be −∞.
#[derive(Clone, Copy, Debug)]
pub struct Predictions<'a> {
    pub(super) points: Matrix<'a>,
    pub(super) normals: Matrix<'a>,
    pub(super) pairs: Matrix<'a>,
    pub(super) outputs: Matrix<'a>,
    pub(super) weights: Option<Matrix<'a>>,
    pub(super) rules: Rules,
    pub(super) scale_mean: [f64; 3],
    pub(super) z_right: bool,
    pub(super) last: Option<LastLayer<'a>>,
}

/// A network's last layer, whose inputs stand in for its outputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct LastLayer<'a> {
    /// Rows of `stride` numbers: the bias, and then one for each input.
    pub weights: &'a [f32],
    /// Of the same on a GPU.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub address: u64,
    pub inputs: usize,
    pub stride: usize,
}

impl<'a> Predictions<'a> {
    /// `points` and `normals` are `[n, 3]`, as the network saw them, and `pairs` is `[m, 2]` integers.
    /// `outputs` is `[m, 141]` logits, or as many as the category's bins make; or `[m, 9]` plain values.
    ///
    /// This checks types, shapes and the category. The job checks the values.
    pub fn new(
        points: impl Into<View<'a>>,
        normals: impl Into<View<'a>>,
        pairs: impl Into<View<'a>>,
        outputs: impl Into<View<'a>>,
        category: &Category,
    ) -> Result<Self> {
        category.check()?;
        let (inputs, outputs) =
            (Inputs::new(points.into(), normals.into(), pairs.into())?, outputs.into());
        let columns = match *outputs.layout.shape() {
            [flat] => flat.checked_div(inputs.pairs.rows() as usize).unwrap_or(VALUES),
            [.., columns] => columns,
            [] => 1,
        };
        let bins = category.bins_of("outputs", columns)?;
        Self::of(&inputs, Matrix::new("outputs", outputs, columns, Kind::Real)?, category, bins)
    }

    /// From `network`'s last `hidden` layer, as packed `f32`. `weights` is their address on a GPU.
    pub(crate) fn of_hidden(
        inputs: &Inputs<'a>,
        hidden: View<'a>,
        network: &'a Network,
        weights: u64,
    ) -> Result<Self> {
        let (layer, category) = (network.layers.last, &network.category);
        let last = LastLayer {
            weights: &network.weights[layer.start as usize..],
            address: weights + 4 * u64::from(layer.start),
            inputs: layer.inputs as usize,
            stride: layer.stride(),
        };
        let (hidden, bins) = (
            Matrix::new("outputs", hidden, last.inputs, Kind::Real)?,
            category.bins_of("outputs", layer.outputs as usize)?,
        );
        Ok(Self { last: Some(last), ..Self::of(inputs, hidden, category, bins)? })
    }

    fn of(
        inputs: &Inputs<'a>,
        outputs: Matrix<'a>,
        category: &Category,
        bins: [u32; 2],
    ) -> Result<Self> {
        let (Inputs { points, normals, pairs }, Category { scale_mean, z_right, .. }) =
            (inputs, category);
        Ok(Self {
            points: *points,
            normals: *normals,
            pairs: *pairs,
            outputs: outputs.matching(pairs)?,
            weights: None,
            rules: Rules::new(category, bins),
            scale_mean: *scale_mean,
            z_right: *z_right,
            last: None,
        })
    }

    /// Gives each point a weight; only their ratios matter. A pair votes with the product of its two,
    /// and is skipped if either is zero or not finite. A negative weight is an error.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Result<Self> {
        let weights =
            Matrix::new("weights", weights.into(), 1, Kind::Real)?.matching(&self.points)?;
        Ok(Self { weights: Some(weights), ..self })
    }

    pub(super) fn ballot(&self) -> Ballot<'a> {
        Ballot::to_check(self.points, Some(self.pairs), self.weights)
    }

    pub(super) fn rows(&self) -> u32 {
        self.ballot().drawn
    }
}

/// Blames `outputs` for an angle that is out of range.
pub(super) fn blame(error: Error) -> Error {
    match error {
        Error::Input { argument: "angles", .. } => error.about("outputs"),
        other => other,
    }
}

/// `Rules` in `cuda/predictions.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(super) struct Rules {
    pub res: f64,
    pub range: [f32; 2],
    /// Of an offset and of an angle; 1 for plain values.
    pub bins: [u32; 2],
    /// Of up and right.
    pub symmetric: [u32; 2],
    /// 2 with a right axis, else 1.
    pub axes: u32,
    /// The unit of every length in the default chain: `res`, or half a bin of μ if that is more.
    pub grain: f32,
    pub centre_scales: Scales,
    pub axis_scales: Scales,
}
const _: () = assert!(size_of::<Rules>() == 72);

impl Rules {
    fn new(category: &Category, bins: [u32; 2]) -> Self {
        let (range, plain) = (category.vote_range.map(|range| range as f32), bins[0] == 1);
        let gaps = bins.map(|bins| if plain { f32::INFINITY } else { (bins - 1) as f32 });
        let widest = range[0].max(range[1]);
        let grain = (category.res as f32).max(widest / gaps[0].min(40.0));
        // A window narrower than a few bins would pull the answer towards their middles. Exact values
        // take more steps, because a fit to a flat cloud may have no curvature at its minimum.
        let scales = |least: f32, most: f32| Scales {
            least,
            most: most.max(least),
            fixed: (!plain).into(),
            steps: if plain { 20 } else { 10 },
        };
        Self {
            res: category.res,
            range,
            bins,
            symmetric: [category.up_sym, category.right_sym].map(u32::from),
            axes: 1 + u32::from(category.regress_right),
            grain,
            centre_scales: scales((3.0 * widest / gaps[0]).max(0.02 * grain), 3.0 * grain),
            axis_scales: scales((7.3 / gaps[1]).clamp(1e-3, 0.7), 0.21),
        }
    }

    pub fn is_plain(&self) -> bool {
        self.bins[0] == 1
    }

    /// The first column and the bins of μ, ν, the angle to up or the angle to right.
    #[inline(always)]
    pub fn head(&self, head: u32) -> (usize, usize) {
        let [offset, angle] = self.bins;
        let first = if head < 2 { head * offset } else { 2 * offset + (head - 2) * angle };
        (first as usize, self.bins[head as usize / 2] as usize)
    }

    /// The column of the first sign logit.
    #[inline(always)]
    pub fn tail(&self) -> usize {
        2 * (self.bins[0] + self.bins[1]) as usize
    }

    #[inline(always)]
    pub fn value(&self, head: u32, bin: f32) -> f32 {
        let share = bin / (self.bins[head as usize / 2] - 1) as f32;
        match head {
            0 => (2.0 * share - 1.0) * self.range[0],
            1 => share * self.range[1],
            _ => share * std::f32::consts::PI,
        }
    }
}
