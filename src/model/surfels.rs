//! A cloud as a mesh: a small square at each point, wide enough to meet its neighbours'.

use super::surface::{Surface, extent};
use crate::array::Rows;
use crate::math::{add, dot, frame, length, narrow, normalise, scale, sub};
use crate::{Engine, Error, Result};

const NEIGHBOURS: usize = 12;

pub(super) fn surface(points: &[[f64; 3]], normals: Option<Rows<3>>) -> Result<Surface> {
    let finite = || points.iter().copied().filter(|point| point.iter().all(|x| x.is_finite()));
    let enough = |count: usize| match count < 2 * NEIGHBOURS {
        true => Err(Error::input(
            "points",
            format!(
                "{count} are finite and apart; a cloud needs at least {} to be a model",
                2 * NEIGHBOURS
            ),
        )),
        false => Ok(()),
    };
    enough(finite().count())?;
    let ((bounds, diameter), engine) = (extent(finite())?, &mut Engine::cpu());
    let picked = engine.thin(points, (diameter / 64.0).max(1e-6))?;
    let (kept, rows) = (picked.points.to_vec::<[f64; 3]>()?, picked.rows.to_vec::<u32>()?);
    enough(kept.len())?;
    let lists = engine.neighbours(&kept, NEIGHBOURS)?.to_vec::<[u32; NEIGHBOURS]>()?;
    let estimates = engine.normals(&kept, NEIGHBOURS, [0.0; 3])?.to_vec::<[f32; 3]>()?;

    let mut corners = Vec::new();
    for (((&point, row), near), estimate) in kept.iter().zip(rows).zip(lists).zip(estimates) {
        let offsets = near.map(|other| sub(kept[other as usize], point));
        let (normal, point) = match normals.map(|normals| normalise(narrow(normals.reals(row)))) {
            Some((normal, true)) => (normal, point),
            _ if estimate == [0.0; 3] => continue,
            // Only the outermost squares are seen, so noise would swell the model.
            _ => {
                let normal = estimate.map(f64::from);
                let height = offsets.iter().map(|&offset| dot(offset, normal)).sum::<f64>();
                (estimate, add(point, scale(height / NEIGHBOURS as f64, normal)))
            }
        };
        let half = (0.6 * length(offsets[6])).min(0.1 * diameter);
        let [e, f, _] = frame(normal).map(|axis| scale(half, axis.map(f64::from)));
        corners.extend(
            [add(e, f), sub(e, f), scale(-1.0, add(e, f)), sub(f, e)].map(|to| add(point, to)),
        );
    }
    if corners.is_empty() {
        return Err(Error::input("points", "they lie on a line; expected a surface"));
    }
    let halves = |first: u32| [[first, first + 1, first + 2], [first, first + 2, first + 3]];
    let triangles = (0..corners.len() as u32).step_by(4).flat_map(halves).collect();
    Ok(Surface { bounds, ..Surface::of_mesh(&corners, triangles)? })
}
