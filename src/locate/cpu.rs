//! Locating a model on the CPU.

use fearless_simd::dispatch;

use super::choose::{Guess, choose};
use super::judge::{Fitted, Turnout, judge};
use super::level::Level;
use super::plan::{Plan, Sizes};
use super::sight::{Sensor, Sight};
use super::tally::Tally;
use super::vote::{Votes, vote};
use crate::array::{Kind, Matrix};
use crate::cloud::{self, Reader};
use crate::cpu::{Cpu, pieces};
use crate::math::{dot, narrow, scale, sub};
use crate::model::contact::Shape;
use crate::model::fit::Placement;
use crate::model::surface::Oriented;
use crate::model::table::FARTHEST;
use crate::quaternion::turned;
use crate::{Found, Pose, Result, Scene};

pub(super) fn locate(cpu: &Cpu, plan: &Plan, phases: &[[f32; 2]]) -> Result<Found<Pose>> {
    let fine = cloud::cpu::sift(&plan.scene, plan.voxel(0))?.points;
    let coarser =
        |level| cloud::cpu::sift(&Scene::cloud(&fine)?, plan.voxel(level))?.rows.to_vec::<u32>();
    let (points, rows) =
        (Matrix::new("points", (&fine).into(), 3, Kind::Real)?, [coarser(1)?, coarser(2)?]);
    let Some(sizes) = plan.sizes([points.rows(), rows[0].len() as u32, rows[1].len() as u32])?
    else {
        return Ok(Found::new(Vec::new(), 0, 0));
    };

    let [_, mut normals] = cloud::cpu::survey(cpu, &points, plan.wanted())?;
    let (model, origin, points) =
        (plan.prepared(), cloud::cpu::origin(&points)?, points.on_host::<3>()?);
    let per_span = 1.0 / model.surface.span;
    let local = |point| narrow(scale(per_span, sub(point, origin)));
    let oriented = |(row, &[x, y, z, roughness]): (u32, &[f32; 4])| Oriented {
        point: local(points.reals(row)),
        roughness: roughness * per_span as f32,
        normal: [x, y, z],
        views: 0,
    };
    let fine =
        Level::new((0..).zip(normals.host_mut::<f32>().as_chunks().0).map(oriented).collect());
    let middle = Level::new(rows[0].iter().map(|&row| fine.points[row as usize]).collect());
    let shape = Shape {
        samples: &model.surface.samples,
        field: &model.field,
        unsigned: !plan.settings.single_view,
        level: cpu.level,
    };

    let start = plan.start.map(|turn| Placement { turn, centre: local(plan.scene.crop.centre) });
    let reference = |number: u32| {
        let Sizes { levels, level, guesses, .. } = sizes;
        let row = rows[level - 1]
            [(u64::from(number) * u64::from(levels[level]) / u64::from(guesses)) as usize];
        let own = fine.points[row as usize];
        Oriented {
            normal: scale(if shape.unsigned && number % 2 == 1 { -1.0 } else { 1.0 }, own.normal),
            ..own
        }
    };
    let guessed = cpu.map(pieces(0..sizes.guesses, 4), |numbers| {
        let (votes, near): (&mut Votes, _) = (&mut [0; _], &mut Vec::new());
        let (mut guesses, mut pairs, mut skipped) = (Vec::new(), 0u64, 0);
        dispatch!(cpu.level, simd => for number in numbers {
            let own = reference(number);
            // A lone flat face votes alike for any side of the model, so where references are many, each side gets its turn.
            let facing = (sizes.level == 1 && number % 4 >= 2).then_some(number / 4 % 6);
            let (at, paired) = match start {
                Some(start) => (Some(shifted(start, number)), 0),
                None if dot(own.normal, own.normal) == 0.0 => (None, 0),
                None => vote(simd, &model.table, (&own, middle.near(simd, own.point, FARTHEST, near)), shape.unsigned, facing, phases, votes),
            };
            (pairs, skipped) = (pairs + u64::from(paired), skipped + u64::from(at.is_none()));
            let Some(mut at) = at else { continue };
            let near = middle.near(simd, at.centre, plan.reach, near);
            shape.settle(&mut at, near, plan.rough());
            guesses.push(Guess { at, merit: Tally::of(&shape, &at, near, 0.03).merit() });
        });
        (guesses, pairs, skipped)
    });

    let (pairs, skipped) =
        guessed.iter().fold((0, 0), |sum, task| (sum.0 + task.1, sum.1 + task.2));
    let chosen =
        choose(guessed.into_iter().flat_map(|task| task.0).collect(), &model.turns, sizes.chosen);

    let sensor = match Reader::of(&plan.scene)? {
        Some(reader) => Sensor::Image { reader, per_span: per_span as f32 },
        None => Sensor::Cloud(&fine.points),
    };
    let fitted = cpu.map(chosen.into_iter(), |mut at| {
        let near = &mut Vec::new();
        dispatch!(cpu.level, simd => {
            let near = fine.near(simd, at.centre, plan.reach, near);
            let equations = shape.settle(&mut at, near, plan.fine());
            let band = Tally::of(&shape, &at, near, 0.04).band();
            let sight = match shape.unsigned {
                true => Sight::default(),
                false => Sight::of(model, &at, &sensor, local(plan.scene.viewpoint), band),
            };
            Fitted { at, band, equations, tally: Tally::of(&shape, &at, near, band), sight }
        })
    });
    judge(plan, sizes, &fitted, Turnout { origin, pairs, skipped })
}

/// The `number`th start of a refinement.
fn shifted(start: Placement, number: u32) -> Placement {
    let sign = if number % 2 == 1 { 1.0 } else { -1.0 };
    let step = |first: u32, size: f32| {
        [0, 1, 2].map(|k| if number.div_ceil(2) == first + k { sign * size } else { 0.0 })
    };
    Placement { turn: turned(start.turn, step(4, 0.25)), centre: sub(start.centre, step(1, 0.1)) }
}
