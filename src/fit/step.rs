//! One step of a fit: where to go, and the next scale.

use bytemuck::{Pod, Zeroable};

use super::{Fit, MOST_STEPS, Model, Sums, at};
use crate::math::{dot, scale};

/// How inliers and outliers fill the window `t < 1`.
///
/// Outliers are taken to lie evenly over the window and its ring, so the ring's weight says how much
/// to subtract from each sum. What is left belongs to the inliers, and its mean of `t`, weighted by
/// `q`, measures their noise.
pub(crate) struct Law {
    /// The votes that an answer can always fit exactly.
    freedom: f32,
    /// That mean for Gaussian noise of a quarter of the scale, or a little less in space.
    target: f32,
    /// The outliers' parts of the sums of `q` and `q t`, for each unit of the ring.
    mass: f32,
    moment: f32,
    /// The variances that subtracting them leaves, likewise.
    mass_noise: f32,
    moment_noise: f32,
}

impl Law {
    /// Residuals are numbers.
    pub const fn line(freedom: f32) -> Self {
        Self {
            freedom,
            target: 0.0542,
            mass: 1.3333,
            moment: 0.2667,
            mass_noise: 2.85,
            moment_noise: 0.075,
        }
    }

    /// Residuals are vectors in a plane.
    pub const fn disc(freedom: f32) -> Self {
        Self {
            freedom,
            target: 0.107,
            mass: 0.4,
            moment: 0.1333,
            mass_noise: 0.43,
            moment_noise: 0.024,
        }
    }

    /// Residuals are vectors in space.
    pub const fn ball(freedom: f32) -> Self {
        Self {
            freedom,
            target: 0.131,
            mass: 0.1684,
            moment: 0.0722,
            mass_noise: 0.125,
            moment_noise: 0.02,
        }
    }
}

/// The bounds of a scale, and of the steps taken to find it. With `fixed`, it goes to the lower one
/// whatever the data says.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Scales {
    pub least: f32,
    pub most: f32,
    pub fixed: u32,
    pub steps: u32,
}

impl Scales {
    /// Bounds that take a fit down to `most` whatever the data says, and on towards `least` as far as
    /// its residuals allow. That suits a network's errors, which fill any window unevenly.
    ///
    /// Here `fixed` says that `least` only guards against the votes' bins. Residuals far below what those
    /// would leave may then take the fit further.
    pub fn narrowing(self, law: &Law, fit: &Fit, sums: &Sums) -> Self {
        let mean = ((sums[at::MASS] - sums[at::CORE]) / sums[at::MASS]).max(0.0);
        let wanted = (fit.scale * (mean / (0.7 * law.target)).sqrt()).min(self.most);
        let is_fine = self.fixed != 0 && wanted < 0.2 * self.least;
        let least = wanted.max(if is_fine { 0.02 * self.least } else { self.least });
        Self { least, most: fit.scale.max(least), fixed: 1, ..self }
    }

    /// For angles: from `least` to 34°, or four times the `noise` that the caller knows.
    pub fn of_angles(least: f32, noise: Option<f64>) -> crate::Result<Self> {
        const MOST: f32 = 0.6;
        match noise {
            None => Ok(Self { least, most: MOST, fixed: 0, steps: MOST_STEPS }),
            Some(noise) if (0.0..=0.35).contains(&noise) => Ok(Self {
                least: (4.0 * noise as f32).clamp(least, MOST),
                most: MOST,
                fixed: 1,
                steps: MOST_STEPS,
            }),
            Some(noise) => Err(crate::Error::input(
                "noise",
                format!("{noise} radians; expected 0 to 0.35 (20°)"),
            )),
        }
    }
}

/// Solves `(h + damping) x = g` by LDLᵀ, if that matrix is positive definite.
pub(super) fn solve(h: &[f32; 6], damping: f32, g: [f32; 3]) -> Option<[f32; 3]> {
    let d0 = h[0] + damping;
    let i0 = 1.0 / d0;
    let (l1, l2) = (h[1] * i0, h[3] * i0);
    let (d1, mixed) = (h[2] + damping - l1 * h[1], h[4] - l2 * h[1]);
    let i1 = 1.0 / d1;
    let l3 = mixed * i1;
    let d2 = h[5] + damping - l2 * h[3] - l3 * mixed;
    let g1 = g[1] - l1 * g[0];
    let z = (g[2] - l2 * g[0] - l3 * g1) / d2;
    let y = g1 * i1 - l3 * z;
    (d0 > 0.0 && d1 > 0.0 && d2 > 0.0).then_some([g[0] * i0 - l1 * y - l2 * z, y, z])
}

/// Newton's step, damped until it stays where the window can vouch for it: within half the scale,
/// or within twice the scale along a valley in which residuals hardly change. True if it was damped.
fn newton(h: &[f32; 6], g: [f32; 3], scale: f32) -> ([f32; 3], bool) {
    let (mut damping, square, trace) = (1e-5, scale * scale, h[0] + h[2] + h[5]);
    for attempt in 0..12 {
        if let Some(step) = solve(h, damping, g) {
            let valley = dot(step, g) < (0.02 * square).min(0.1 * trace * dot(step, step));
            if dot(step, step) <= if valley { 4.0 } else { 0.25 } * square {
                return (step, attempt != 0);
            }
        }
        damping = (2.0 * damping).max(0.5 * dot(g, g).sqrt() / scale);
    }
    ([0.0; 3], false)
}

/// The factor that takes the scale to its target. `gain` is what the step takes off the mean of `t`.
/// Sums count votes here, and differences within their noise are left alone. `None` if the window
/// holds no more than its ring would suggest.
fn growth(law: &Law, mass: f32, core: f32, ring: f32, gain: f32) -> Option<f32> {
    let inliers = mass - law.mass * ring;
    if inliers * inliers <= 6.0 * law.mass_noise * ring || inliers <= law.freedom + 0.25 {
        return None;
    }
    let (share, small_sample) = (1.0 / inliers, inliers / (inliers - law.freedom));
    let moment = mass - core - law.moment * ring - 0.8 * gain * mass;
    let (mean, noise) =
        (moment * share * small_sample * small_sample, (law.moment_noise * ring).sqrt() * share);
    let likely =
        if mean + noise < law.target { mean.max(noise) } else { (mean - noise).max(law.target) };
    Some((likely / law.target).sqrt().min(2.0))
}

pub(super) fn take<M: Model>(model: &M, fit: &mut Fit, sums: &Sums) {
    let (mass, old) = (sums[at::MASS], fit.scale);
    if !(mass > 0.0 && sums[at::SQUARES] > 0.0) {
        fit.phase = Fit::SETTLED;
        return;
    }
    let (share, votes) = (1.0 / mass, mass / sums[at::SQUARES]);
    let g = scale(share, std::array::from_fn(|k| sums[at::GRADIENT + k]));
    let (step, damped) = newton(&std::array::from_fn(|k| share * sums[at::HESSIAN + k]), g, old);
    let (length, gain) = (dot(step, step).sqrt(), dot(step, g) / (old * old));
    let scales = model.advance(fit, step, sums);

    let [mass, core, ring] = [at::MASS, at::CORE, at::RING].map(|at| votes * sums[at]);
    let factor = growth(&M::LAW, mass, core, ring, gain);
    let wanted = if scales.fixed != 0 { 0.0 } else { old * factor.unwrap_or(1.5) };
    // The window must still hold the inliers if the step was off by its own length.
    let needed = if damped {
        old * if scales.fixed != 0 { 0.8 } else { 1.0 }
    } else {
        (2.0 * length).max(0.03 * old).min(old)
    };
    fit.scale = wanted.max(needed).min(scales.most).max(scales.least);

    // `gain · mass` is 1 for a step of four standard errors. Newton's method
    // leaves a small part of a step this short still to go.
    let still = gain * mass < 1.0 && length < 0.05 * old || length < 0.001 * old;
    fit.steps += 1;
    let hopeless = factor.is_none() && scales.fixed == 0 && wanted > scales.most;
    if still && (fit.scale - old).abs() < 0.15 * old || hopeless || fit.steps >= scales.steps {
        fit.phase = Fit::SETTLED;
        fit.scale = if scales.fixed != 0 { scales.least } else { fit.scale };
    }
}
