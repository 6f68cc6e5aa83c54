//! The guesses that are worth a full fit. `choose_guesses` in `cuda/locate.cu` picks the same.

use bytemuck::{Pod, Zeroable};

use crate::math::squared_gap;
use crate::model::fit::Placement;
use crate::quaternion::{conjugate, product};

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Guess {
    pub at: Placement,
    pub merit: u32,
}

/// The best, again and again. Each puts out those that are the same but for one of the symmetries' `turns`,
/// and lowers others in its place, so that the wrong poses of one object leave room for another object.
pub(super) fn choose(mut guesses: Vec<Guess>, turns: &[[f32; 4]], count: u32) -> Vec<Placement> {
    let mut chosen = Vec::new();
    while chosen.len() < count as usize {
        guesses.retain(|guess| guess.merit != 0);
        let Some(best) = guesses.iter().max_by_key(|guess| guess.merit).map(|guess| guess.at)
        else {
            break;
        };
        for guess in &mut guesses {
            let gap = squared_gap(guess.at.centre, best.centre);
            if gap < 0.4 * 0.4 {
                let [x, y, z, w] = product(guess.at.turn, conjugate(best.turn));
                let is_same =
                    |q: &[f32; 4]| (x * q[0] + y * q[1] + z * q[2] + w * q[3]).abs() > 0.99;
                let is_same = gap < 0.06 * 0.06 && turns.iter().any(is_same);
                guess.merit = if is_same { 0 } else { guess.merit - guess.merit / 8 };
            }
        }
        chosen.push(best);
    }
    chosen
}
