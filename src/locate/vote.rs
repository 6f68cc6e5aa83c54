//! One reference point's vote. `cuda/features.cuh` gives the same bits.
//!
//! If the point is on the object, it is near some anchor of the model, and all that is left open is a turn
//! about its normal. Each pair with it votes for the anchors and turns of the model's pairs that are like it.

use fearless_simd::{Simd, prelude::*, u16x32};

use crate::math::{add, digits, scale, sub, turn};
use crate::model::contact::Pack;
use crate::model::field::facing_of;
use crate::model::fit::Placement;
use crate::model::surface::Oriented;
use crate::model::table::{BEARINGS, MOST_ENTRIES, Table, axes, features};
use crate::quaternion::{conjugate, matrix, normalised, of_rows};
use crate::warp::WARP;

const BINS: usize = BEARINGS / 2;
/// Steps of a circle among which the middle of any two bins lies.
pub(super) const PHASES: usize = 2 * BEARINGS;

/// Room for every 16-bit entry's bin, so that counting needs no check.
pub(super) type Votes = [u16; 1 << 15];

/// The placement that `partners` agree on most, if any voted, and how many of them made a pair. With
/// a `facing`, only the anchors that face that way stand.
#[inline(always)]
pub(super) fn vote(
    simd: impl Simd,
    table: &Table,
    (reference, partners): (&Oriented, &[Pack]),
    unsigned: bool,
    facing: Option<u32>,
    phases: &[[f32; 2]],
    votes: &mut Votes,
) -> (Option<Placement>, u32) {
    let (own, mut pairs) = (axes(reference.normal), 0);
    votes[..table.anchors.len() * BINS].fill(0);

    let mut places = [0; WARP * MOST_ENTRIES + WARP];
    for pack in partners {
        for sign in [1.0, -1.0].into_iter().take(1 + usize::from(unsigned)) {
            let features = features(&own, reference.point, pack, sign);
            // All the starts are asked for before any is waited for. Feature 0 has no entries.
            let mut ranges = [[0; 2]; WARP];
            for (range, feature) in ranges.iter_mut().zip(features) {
                range.copy_from_slice(&table.starts[feature as usize / BEARINGS..][..2]);
                pairs += u32::from(feature != 0);
            }
            // The votes are listed a vector at a time, and counted in one loop whose end is easy to predict.
            let mut listed = 0;
            for ([start, end], feature) in ranges.into_iter().zip(features) {
                let (entries, len) = (&table.entries[start as usize..], (end - start) as usize);
                for first in (0..len.max(1)).step_by(WARP) {
                    let entry = u16x32::from_slice(simd, &entries[first..first + WARP]);
                    (entry & !63 | (entry - feature as u16) & 63)
                        .store_slice(&mut places[listed + first..][..WARP]);
                }
                listed += len;
            }
            for &place in &places[..listed] {
                let count = &mut votes[usize::from(place >> 1)];
                *count = count.wrapping_add(1);
            }
        }
    }

    // A peak is two neighbouring bins, since the truth may lie between them.
    let mut peak = 0;
    for (anchor, bins) in votes.as_chunks::<BINS>().0[..table.anchors.len()].iter().enumerate() {
        if facing.is_some_and(|facing| facing != facing_of(table.anchors[anchor].normal)) {
            continue;
        }
        let mut next = [bins[0]; BINS];
        next[..BINS - 1].copy_from_slice(&bins[1..]);
        for bin in 0..BINS {
            let count = u32::from(bins[bin]) + u32::from(next[bin]);
            peak = peak.max(count << 15 | digits(anchor as u32, BINS as u32, bin as u32));
        }
    }
    if peak >> 15 == 0 {
        return (None, pairs);
    }
    let (anchor, bin) = (&table.anchors[(peak & 0x7fff) as usize / BINS], peak as usize % BINS);
    let ([cos, sin], [e, f, d], theirs) = (phases[4 * bin + 3], own, axes(anchor.normal));
    let turned = [sub(scale(cos, e), scale(sin, f)), add(scale(sin, e), scale(cos, f)), d];
    let row = |k: usize| {
        add(
            add(scale(theirs[0][k], turned[0]), scale(theirs[1][k], turned[1])),
            scale(theirs[2][k], d),
        )
    };
    let inwards = normalised(of_rows([row(0), row(1), row(2)]));
    let centre = sub(reference.point, turn(&matrix(conjugate(inwards)), anchor.point));
    (Some(Placement { turn: inwards, centre }), pairs)
}
