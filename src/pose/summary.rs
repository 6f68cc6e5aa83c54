//! What either back end reports of one instance, besides its fits.

use bytemuck::{Pod, Zeroable};

use crate::votes::Audit;

/// Sums are kept in these units, as integers, so that their order does not matter.
const ONE: f32 = (1 << 20) as f32;

pub(super) fn fixed(value: f32) -> i64 {
    (value * ONE) as i64
}

/// Over the kept pairs.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Sums {
    pub log_size: [i64; 3],
    /// The number of pairs that have a size.
    pub sized: i64,
    /// Of their first points.
    pub normal: [i64; 3],
    /// The sign evidence for up and right.
    pub signs: [i64; 2],
}

impl Sums {
    pub fn and(self, other: Self) -> Self {
        let [own, other] = [self, other].map(bytemuck::cast::<_, [i64; 9]>);
        bytemuck::cast::<[i64; 9], _>(std::array::from_fn(|k| own[k] + other[k]))
    }

    pub fn size(&self, scale_mean: [f64; 3]) -> Option<[f64; 3]> {
        let mean = |k: usize| self.log_size[k] as f64 / f64::from(ONE) / self.sized as f64;
        (self.sized != 0).then(|| [0, 1, 2].map(|k| 2.0 * scale_mean[k] * libm::exp(mean(k))))
    }

    pub fn evidence(&self) -> [f64; 2] {
        self.signs.map(|sum| sum as f64 / f64::from(ONE))
    }

    pub fn normal(&self) -> [f64; 3] {
        self.normal.map(|sum| sum as f64 / f64::from(ONE))
    }
}

/// How the pairs that no earlier instance took would pass the centre with a stranger's μ and ν.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Chance {
    pub live: u32,
    /// Those whose stranger is usable, and those of them that pass.
    pub trials: u32,
    pub passes: u32,
}

/// `Summary` in `cuda/pose.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Summary {
    pub audit: Audit,
    /// The point from which positions count. For the classic chain it is the grid's lowest corner.
    pub origin: [f64; 3],
    /// The rank of the best cell; 0 if none has a vote.
    pub peak: u64,
    pub sums: Sums,
    pub chance: Chance,
    pub kept: u32,
    /// Of the classic grid.
    pub shape: [u32; 3],
    pub unused: u32,
}
const _: () = assert!(size_of::<Summary>() == 160);
