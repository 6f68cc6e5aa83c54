//! Planes on the CPU, with the arithmetic of `cuda/plane.cu`.

use bytemuck::Zeroable;

use super::model::{Local, Pack, Points};
use super::{Normals, Plan, Plane, judge, starts};
use crate::array::{Matrix, Rows};
use crate::cone::cpu::Field;
use crate::cpu::{Cpu, Scratch};
use crate::fit::{self, Fit, Round, best_of, in_turn};
use crate::math::{dot, narrow, normalise, sub};
use crate::random::{ATTEMPTS, Key, Permutation};
use crate::votes::Ballot;
use crate::warp::WARP;
use crate::{Buffer, DType, Found, Result, classic, cone};

pub(super) fn plane(cpu: &mut Cpu, plan: &Plan, ballot: &Ballot) -> Result<Found<Plane>> {
    let points = ballot.points().on_host()?;
    if ballot.drawn == 0
        && let Normals::Cones(_) = plan.normals
    {
        return Ok(Found::new(Vec::new(), 0, 0));
    }
    let len = plan.sampled(ballot);
    match &plan.normals {
        Normals::Classic(election) => {
            let found = classic::cpu::elect(cpu, election, ballot)?;
            cpu.with_scratch(Sample::bytes(len), |cpu, scratch| {
                let sample = Sample::of(&points, plan.key, len, scratch);
                Ok(found.filter_map(|mode| {
                    let mut normals = Round::zeroed();
                    let [x, y, z] = narrow(mode.direction);
                    normals[0] = Fit::start([x, y, z, 0.0], 0.0);
                    judge::classic(mode, &sample.fit(cpu, plan, &normals))
                }))
            })
        }
        Normals::Cones(search) => {
            cpu.with_scratch(Sample::bytes(len) + Field::bytes(ballot.drawn), |cpu, scratch| {
                let mut sample = Sample::of(&points, plan.key, len, scratch);
                let mut field = Field::new(scratch, ballot.drawn);
                let skipped = sample.pair_up(ballot.drawn, field.packs);
                let rounds = in_turn(|best| {
                    if let Some(best) = best {
                        sample.peel(best);
                        sample.pair_up(ballot.drawn, field.packs);
                    }
                    sample.fit(cpu, plan, &field.vote(cpu, search))
                });
                Ok(Found::new(judge::cones(search, plan, rounds), ballot.drawn, skipped))
            })
        }
    }
}

/// Some of a cloud's points, none of them twice.
struct Sample<'a> {
    packs: &'a mut [Pack],
    len: u32,
    key: Key,
}

/// Depth cameras write holes as the origin, and distances this large overflow when squared.
fn is_point(point: [f64; 3]) -> bool {
    point.iter().all(|x| x.abs() < 1e15) && point != [0.0; 3]
}

impl<'a> Sample<'a> {
    fn bytes(len: u32) -> usize {
        (len as usize).div_ceil(WARP) * size_of::<Pack>()
    }

    fn of(points: &Rows<3>, key: Key, len: u32, scratch: &mut Scratch<'a>) -> Self {
        let packs = scratch.take::<Pack>((len as usize).div_ceil(WARP));
        let order = Permutation::new(points.len(), key);
        let point_at = |row: u32| Some(points.reals(row)).filter(|&point| is_point(point));
        let redrawn = |place: u32| {
            let mut row = [0];
            order.fill(place, &mut row);
            point_at(row[0])
        };
        for (pack, first) in packs.iter_mut().zip((0..len).step_by(WARP)) {
            let rows = &mut [0; WARP][..WARP.min((len - first) as usize)];
            order.fill(first, rows);
            for (lane, &row) in rows.iter().enumerate() {
                let later = (first + lane as u32..points.len()).step_by(len as usize);
                let point = point_at(row)
                    .or_else(|| later.take(ATTEMPTS as usize).skip(1).find_map(redrawn));
                if let Some(point) = point {
                    (0..3).for_each(|axis| pack.point[axis][lane] = point[axis]);
                    pack.weight[lane] = 1.0;
                }
            }
        }
        Self { packs, len, key }
    }

    /// The `counter`th random point among those still to be explained.
    fn pick(&self, counter: u32) -> Option<[f64; 3]> {
        (0..ATTEMPTS).find_map(|attempt| {
            let slot = self.key.below(attempt, counter, self.len) as usize;
            let (pack, lane) = (&self.packs[slot / WARP], slot % WARP);
            (pack.weight[lane] > 0.0).then(|| pack.point(lane))
        })
    }

    /// Makes `pairs` cones of 90°, and returns how many are unusable.
    fn pair_up(&self, pairs: u32, cones: &mut [cone::model::Pack]) -> u32 {
        let mut skipped = 0;
        for pair in 0..pairs {
            let ends = self.pick(2 * pair).zip(self.pick(2 * pair + 1));
            let axis =
                ends.map(|(a, b)| normalise(narrow(sub(a, b)))).filter(|&(_, usable)| usable);
            let (pack, lane) = (&mut cones[pair as usize / WARP], pair as usize % WARP);
            (0..3).for_each(|k| pack.axis[k][lane] = axis.map_or(0.0, |(axis, _)| axis[k]));
            (pack.sin[lane], pack.weight[lane]) = (1.0, axis.map_or(0.0, |_| 1.0));
            skipped += u32::from(axis.is_none());
        }
        skipped
    }

    fn peel(&mut self, fit: &Fit) {
        let local = Local::of(fit);
        for pack in self.packs.iter_mut() {
            for lane in 0..WARP {
                if local.place(pack.point(lane))[2].abs() < fit.scale {
                    pack.weight[lane] = -pack.weight[lane].abs();
                }
            }
        }
    }

    /// Fits up to two parallel planes to each of the first four `normals`.
    fn fit(&self, cpu: &Cpu, plan: &Plan, normals: &Round) -> Round {
        let (picks, settings) =
            (std::array::from_fn(|witness| self.pick(!(witness as u32))), plan.settings);
        let points = Points { packs: self.packs, settings, level: cpu.level };
        let mut thick = starts::layers(&picks, normals, settings);
        fit::refine(cpu, &points, &mut thick);
        if settings.fixed_normal != 0.0 {
            return thick;
        }

        let floor = best_of(&thick).map_or(0.0, |best| best.merit - 0.5 * best.merit.abs());
        let mut thin = thick.map(|fit| {
            let start = (fit.exists() && fit.merit >= floor)
                .then(|| starts::thinner(&picks, &fit, settings, self.key));
            start.flatten().unwrap_or(Fit::zeroed())
        });
        fit::refine(cpu, &points, &mut thin);
        std::array::from_fn(|slot| starts::keener(&thick[slot], &thin[slot], settings))
    }
}

pub(super) fn inliers(cpu: &Cpu, points: &Matrix, plane: &Plane) -> Result<Buffer> {
    const TASK: usize = 1 << 15;
    let points = points.on_host()?;
    Buffer::host("points", DType::U8, &[points.len() as usize], |out| {
        cpu.for_each(out.chunks_mut(TASK).enumerate(), |(task, out)| {
            for (row, flag) in ((task * TASK) as u32..).zip(out) {
                let point = points.reals(row);
                *flag = (is_point(point)
                    && (dot(plane.normal, point) + plane.offset).abs() < plane.band)
                    .into();
            }
        });
        Ok(())
    })
}
