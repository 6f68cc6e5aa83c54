//! Weights of any magnitude as `f32` from 0 to 1.
//!
//! A weight is first kept as its key, the upper half of its `f64`, which orders as the weight does.
//! Once the largest key is known, each becomes a share of that.

use crate::warp::Lanes;

/// Lighter votes than this count as this, which keeps their squares within an `f32`.
pub(crate) const LIGHTEST: f32 = 1e-12;

/// The key of a positive weight, in the bits of an `f32`.
pub(crate) fn key(weight: f64) -> f32 {
    f32::from_bits(((weight.to_bits() >> 32) as u32).max(1))
}

/// Turns keys into weights. The key 0 stays 0.
pub(crate) fn normalise<P>(packs: &mut [P], keys: impl Fn(&mut P) -> &mut Lanes) {
    let value = |key: u32| f64::from_bits(u64::from(key) << 32);
    let largest = packs.iter_mut().flat_map(|pack| keys(pack).map(f32::to_bits)).max().unwrap_or(0);
    for key in packs.iter_mut().flat_map(keys).filter(|key| key.to_bits() != 0) {
        *key = ((value(key.to_bits()) / value(largest)) as f32).max(LIGHTEST);
    }
}
