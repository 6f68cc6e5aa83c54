//! Which fits are answers. This runs on the host, from the counts that either back end returns.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch};

use super::plan::{Plan, Sizes};
use super::score::Rating;
use super::sight::{MARKED, Sight};
use super::tally::Tally;
use crate::fit::verdict::APART;
use crate::math::{add, length, scale, squared_gap, sub, turn};
use crate::model::contact::{ASIDE, Shape};
use crate::model::fit::{Equations, Placement, noise, variances, weight};
use crate::quaternion::{canonical, conjugate, matrix};
use crate::rigid::Rigid;
use crate::{Error, Found, Pose, Result};

/// All that is known of one pose. `Fitted` in `cuda/locate.cu`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Fitted {
    pub at: Placement,
    pub band: f32,
    pub equations: Equations,
    pub tally: Tally,
    pub sight: Sight,
}

const _: () = assert!(size_of::<Fitted>() == 272);

/// `Turnout` in `cuda/locate.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Turnout {
    /// Where the placements measure from.
    pub origin: [f64; 3],
    /// The pairs that the references made in all, and the references that gave no guess.
    pub pairs: u64,
    pub skipped: u64,
}

#[derive(Clone, Copy)]
struct Candidate<'f> {
    fit: &'f Fitted,
    pose: Rigid,
    rating: Rating,
}

impl<'f> Candidate<'f> {
    fn new(plan: &Plan, sizes: Sizes, fit: &'f Fitted, origin: [f64; 3]) -> Option<Self> {
        let (surface, rating) = (&plan.prepared().surface, Rating::of(plan, fit, sizes.levels[0])?);
        let centre = add(origin, scale(surface.span, fit.at.centre.map(f64::from)));
        let rotation = matrix(canonical(conjugate(fit.at.turn.map(f64::from))));
        Some(Self { fit, pose: Rigid::taking(rotation, surface.centroid, centre), rating })
    }

    /// The share of its confirmed surface that is `other`'s surface too.
    #[inline(always)]
    fn share_of(&self, other: &Self, plan: &Plan) -> f64 {
        let (model, own, theirs) = (plan.prepared(), self.fit.at, other.fit.at);
        if squared_gap(own.centre, theirs.centre) > 4.0 * model.radius * model.radius {
            return 0.0;
        }
        let shape = Shape::new(&model.surface, &model.field);
        let (out, into, band) =
            (matrix(conjugate(own.turn)), matrix(theirs.turn), self.fit.band.max(other.fit.band));
        let (mut marked, mut shared) = (0, 0);
        for (index, sample) in shape.samples.iter().take(MARKED).enumerate() {
            if plan.settings.single_view
                && self.fit.sight.marks[index / 32] >> (index % 32) & 1 == 0
            {
                continue;
            }
            let point = sub(add(own.centre, turn(&out, sample.point)), theirs.centre);
            let contact =
                shape.contact([turn(&into, point), turn(&into, turn(&out, sample.normal))]);
            let is_near = contact.height.abs() < 1.5 * band && contact.spread < ASIDE * ASIDE;
            marked += 1;
            shared += u32::from(is_near && contact.facing > 0.7);
        }
        f64::from(shared) / f64::from(marked.max(1))
    }

    /// The least angle between their rotations that a symmetry leaves.
    fn angle_to(&self, other: &Self, plan: &Plan) -> f64 {
        plan.prepared().symmetries.closest(&self.pose, &other.pose).angle_to(&other.pose)
    }

    /// Of the rotation, and of the centroid in spans.
    fn standard_errors(&self, plan: &Plan) -> [f64; 2] {
        let (mut equations, noise) = (self.fit.equations, noise(&self.fit.equations).max(1e-5));
        let unit = equations[28] / weight(&equations);
        // Where the faces leave a slide open, the outline fixes it as far as it was seen.
        let room = 0.01 + 0.2 * (1.0 - self.rating.coverage as f32);
        for &[axis, _] in plan.prepared().symmetries.axes() {
            let products =
                (0..3).flat_map(|row| (0..=row).map(move |column| axis[row] * axis[column]));
            let total = equations[28];
            equations
                .iter_mut()
                .zip(products)
                .for_each(|(sum, product)| *sum += 100.0 * total * product as f32);
        }
        let damping = (unit * (noise / room).powi(2)).max(1e-6 * equations[28]);
        variances(&equations, damping)
            .map(|variance| f64::from(noise) * (variance * f64::from(unit)).sqrt())
    }

    fn pose(&self, plan: &Plan, has_rival: bool) -> Pose {
        let (surface, symmetries) = (&plan.prepared().surface, &plan.prepared().symmetries);
        let distance = |other: &&Rigid| {
            length(sub(other.apply(surface.centroid), self.pose.apply(surface.centroid)))
        };
        // Close to the identity, but such that no square-on view lies on the line between two equals.
        let fixed = Rigid::about([0.62, 0.33, 0.71], [0.0; 3], 0.3);
        let target =
            plan.settings.previous.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let pose = symmetries.closest(&self.pose, target.unwrap_or(&fixed));
        let [turn, shift] = self.standard_errors(plan);
        Pose {
            rotation: matrix(pose.quaternion()),
            translation: pose.translation,
            scale: 1.0,
            size: plan.model.size(),
            box_centre: pose.apply(scale(0.5, add(surface.bounds[0], surface.bounds[1]))),
            band: f64::from(self.fit.band) * surface.span,
            score: self.rating.score,
            support: self.rating.support,
            standard_error: turn,
            translation_standard_error: libm::hypot(
                shift * surface.span,
                turn * length(surface.centroid),
            ),
            free_axis: symmetries.axes().first().map(|&[axis, _]| pose.turn(axis)),
            ambiguous: has_rival
                || turn > APART
                || shift > 0.05
                || symmetries.axes().len() > 1
                || (plan.prepared().is_slender && symmetries.axes().is_empty()),
        }
    }
}

/// The answer for one object, from the poses that explain its points about as well as the first does.
fn answer(rivals: &[Candidate], plan: &Plan) -> Pose {
    let best = &rivals[0];
    // A turn that nothing in view fixes, as with a mug's hidden handle, is least wrong in the middle of its range.
    let is_equal = |other: &&Candidate| {
        other.rating.support > 0.98 * best.rating.support
            && other.rating.coverage > 0.85 * best.rating.coverage
            && other.rating.score >= plan.settings.least_score.max(0.9 * best.rating.score)
    };
    let equals =
        || rivals.iter().take(if best.rating.blandness > 0.7 { 32 } else { 1 }).filter(is_equal);
    let spread = |own: &Candidate| {
        let symmetries = &plan.prepared().symmetries;
        let variants: Vec<_> = symmetries.variants(&own.pose).collect();
        let closest = |other| symmetries.closest_of(variants.iter().copied(), other);
        equals().map(|other| closest(&other.pose).angle_to(&other.pose).powi(2)).sum::<f64>()
    };
    let middle = equals().map(|own| (spread(own), own)).min_by(|a, b| a.0.total_cmp(&b.0));
    let own = middle.filter(|(least, _)| *least < 0.9 * spread(best)).map_or(best, |(_, own)| own);
    let is_distinct = |other: &Candidate| {
        own.angle_to(other, plan) > APART
            || squared_gap(own.fit.at.centre, other.fit.at.centre) > 0.05 * 0.05
    };
    own.pose(plan, rivals.iter().any(is_distinct))
}

pub(super) fn judge(
    plan: &Plan,
    sizes: Sizes,
    fitted: &[Fitted],
    turnout: Turnout,
) -> Result<Found<Pose>> {
    let Turnout { origin, pairs, skipped } = turnout;
    let is_sparse = sizes.levels[2] > sizes.levels[0] / 2
        && (pairs == 0 || sizes.levels[0] >= 200 && pairs < 2 * u64::from(sizes.guesses));
    if plan.start.is_none() && is_sparse {
        let problem = format!(
            "its points are farther apart than the model is wide ({:.4} m). Are its units millimetres, or is the model's unit too small? Both must give metres",
            length(plan.model.size())
        );
        return Err(Error::input("scene", problem));
    }
    let mut candidates: Vec<_> =
        fitted.iter().filter_map(|fit| Candidate::new(plan, sizes, fit, origin)).collect();
    candidates.retain(|candidate| candidate.rating.score >= 0.8 * plan.settings.least_score);
    candidates.sort_by(|a, b| b.rating.merit.total_cmp(&a.rating.merit));
    let mut objects = Vec::<Vec<Candidate>>::new();
    for candidate in candidates {
        let mut taken = 0.0;
        for rivals in &mut objects {
            // Without the processor's own instruction, each fused multiply-add is a call.
            let share = dispatch!(Level::new(), _ => candidate.share_of(&rivals[0], plan));
            if share > 0.5 && candidate.rating.merit > 0.9 * rivals[0].rating.merit {
                rivals.push(candidate);
            }
            taken += share;
        }
        if taken < 0.3 && candidate.rating.score >= plan.settings.least_score {
            objects.push(vec![candidate]);
        }
    }
    let mut poses: Vec<_> = objects.iter().map(|rivals| answer(rivals, plan)).collect();
    poses.sort_by(|a, b| b.score.total_cmp(&a.score));
    poses.truncate(plan.settings.top);
    Ok(Found::new(poses, sizes.guesses, skipped as u32))
}
