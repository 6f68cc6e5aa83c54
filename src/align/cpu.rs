//! Alignment on the CPU, with the arithmetic of `cuda/align.cu`.

use fearless_simd::dispatch;

use super::judge::{self, Summary};
use super::model::{Map, Pack, Similarities};
use super::{Coordinates, Plan, Target, triangles};
use crate::array::Rows;
use crate::cpu::{Cpu, pieces};
use crate::fit::{self, Fit, best_of, in_turn, weight};
use crate::math::{add, dot, narrow, squared_gap, sub};
use crate::warp::{WARP, at_lane, set_lane};
use crate::{Buffer, DType, Found, Pose, Result, votes};

/// Votes in one thread's task.
const TASK: u32 = 4096;

struct Reader<'a> {
    points: Rows<'a, 3>,
    pairs: Option<Rows<'a, 2>>,
    coords: [Rows<'a, 3>; 2],
    weights: Option<Rows<'a, 1>>,
}

struct Match {
    index: u32,
    point: [f64; 3],
    coord: [f64; 3],
    weight: Option<f64>,
}

impl Match {
    /// The point and the coordinates from their origins, unless squares of them could overflow.
    #[inline(always)]
    fn from(&self, origins: &[[f64; 3]; 2]) -> Option<[[f32; 3]; 2]> {
        let [point, coord] =
            [narrow(sub(self.point, origins[0])), narrow(sub(self.coord, origins[1]))];
        (dot(point, point) + dot(coord, coord) < 1e18).then_some([point, coord])
    }
}

impl<'a> Reader<'a> {
    /// It fails if any row is an error.
    fn new(coordinates: &Coordinates<'a>) -> Result<Self> {
        if coordinates.votes() != 0 {
            votes::cpu::Reader::check(&coordinates.ballot(), &[])?;
        }
        Ok(Self {
            points: coordinates.points.on_host()?,
            pairs: coordinates.pairs.map(|pairs| pairs.on_host()).transpose()?,
            coords: [coordinates.coords[0].on_host()?, coordinates.coords[1].on_host()?],
            weights: coordinates.weights.map(|weights| weights.on_host()).transpose()?,
        })
    }

    /// `None` if its weight has it skipped.
    #[inline(always)]
    fn read(&self, vote: u32) -> Option<Match> {
        let (row, end) =
            if self.pairs.is_some() { (vote / 2, vote as usize % 2) } else { (vote, 0) };
        let index = self.pairs.as_ref().map_or(row, |pairs| pairs.indices(row)[end] as u32);
        let weight = self.weights.as_ref().map(|weights| weights.reals(row)[0]);
        let (point, coord) = (self.points.reals(index), self.coords[end].reals(row));
        weight.is_none_or(|weight| weight > 0.0 && weight.is_finite()).then_some(Match {
            index,
            point,
            coord,
            weight,
        })
    }

    /// The largest magnitude of each coordinate among the inliers of `fit`.
    fn extent(&self, cpu: &Cpu, votes: u32, origins: &[[f64; 3]; 2], fit: &Fit) -> [f32; 3] {
        let (map, widen) =
            (Map::of(fit), |a: [f32; 3], b: [f32; 3]| [0, 1, 2].map(|k| a[k].max(b[k].abs())));
        let parts = cpu.map(pieces(0..votes, TASK), |votes| {
            let mut extent = [0.0; 3];
            dispatch!(cpu.level, _ => for vote in votes {
                if let Some(given) = self.read(vote)
                    && let Some([point, coord]) = given.from(origins)
                    && squared_gap(coord, map.apply(point)) < fit.scale * fit.scale
                {
                    extent = widen(extent, narrow(given.coord));
                }
            });
            extent
        });
        parts.into_iter().fold([0.0; 3], widen)
    }
}

pub(super) fn align(cpu: &mut Cpu, plan: &Plan, coordinates: &Coordinates) -> Result<Found<Pose>> {
    let (reader, (order, drawn)) = (Reader::new(coordinates)?, plan.draw(coordinates));
    if drawn == 0 {
        return Ok(Found::new(Vec::new(), 0, 0));
    }
    let origins = [&reader.points, &reader.coords[0]].map(|rows| plan.key.middle(rows));
    let len = (drawn as usize).div_ceil(WARP);
    cpu.with_scratch(len.saturating_mul(2 * size_of::<Pack>()), |cpu, scratch| {
        let (packs, strangers) = (scratch.take::<Pack>(len), scratch.take::<Pack>(len));
        cpu.for_each(
            pieces(0..drawn, TASK).zip(packs.chunks_mut(TASK as usize / WARP)),
            |(draws, packs)| {
                let mut votes = vec![0; draws.len()];
                order.fill(draws.start, &mut votes);
                for (place, given) in votes
                    .into_iter()
                    .enumerate()
                    .filter_map(|(place, vote)| Some((place, reader.read(vote)?)))
                {
                    let Some([point, coord]) = given.from(&origins) else { continue };
                    let (pack, lane) = (&mut packs[place / WARP], place % WARP);
                    set_lane(&mut pack.point, lane, point);
                    set_lane(&mut pack.coord, lane, coord);
                    pack.weight[lane] = given.weight.map_or(1.0, weight::key);
                }
            },
        );
        let usable =
            packs.iter().flat_map(|pack| pack.weight).filter(|key| key.to_bits() != 0).count();
        if reader.weights.is_some() {
            weight::normalise(packs, |pack| &mut pack.weight);
        }
        for place in 0..drawn as usize {
            let (next, own) = ((place + 1) % drawn as usize, &mut strangers[place / WARP]);
            set_lane(&mut own.coord, place % WARP, at_lane(&packs[next / WARP].coord, next % WARP));
            own.weight[place % WARP] = packs[next / WARP].weight[next % WARP];
        }

        let mut rounds = in_turn(|best| {
            best.into_iter().for_each(|best| dispatch!(cpu.level, _ => peel(packs, best)));
            let mut round = triangles::vote(cpu, packs, plan.key, plan.units);
            let model =
                Similarities { packs, strangers, rigid: plan.units != 0.0, level: cpu.level };
            fit::refine(cpu, &model, &mut round);
            round
        });
        Ok(judge::conclude(plan, drawn, drawn - usable as u32, |number| {
            let round = rounds(number);
            let extent = best_of(&round)
                .map_or([0.0; 3], |fit| reader.extent(cpu, coordinates.votes(), &origins, fit));
            (Summary { origins, extent, ..Summary::default() }, round)
        }))
    })
}

#[inline(always)]
fn peel(packs: &mut [Pack], fit: &Fit) {
    let map = Map::of(fit);
    for pack in packs {
        for lane in 0..WARP {
            if squared_gap(at_lane(&pack.coord, lane), map.apply(at_lane(&pack.point, lane)))
                < fit.scale * fit.scale
            {
                pack.weight[lane] = -pack.weight[lane].abs();
            }
        }
    }
}

pub(super) fn inliers(coordinates: &Coordinates, target: &Target) -> Result<Buffer> {
    let reader = Reader::new(coordinates)?;
    Buffer::host("points", DType::U8, &[reader.points.len() as usize], |out| {
        for given in (0..coordinates.votes()).filter_map(|vote| reader.read(vote)) {
            let gap = sub(
                given.point,
                add(target.rows.map(|row| dot(row, given.coord)), target.translation),
            );
            out[given.index as usize] |= u8::from(dot(gap, gap) < target.band * target.band);
        }
        Ok(())
    })
}
