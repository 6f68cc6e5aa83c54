//! Detection on the CPU.

use super::wanted;
use crate::array::{Kind, Matrix};
use crate::cpu::Cpu;
use crate::network::{self, Inputs};
use crate::pose::{self, Plan};
use crate::{Found, Network, Pose, Predictions, Result, Scene, cloud};

pub(super) fn detect(
    cpu: &mut Cpu,
    plan: &Plan,
    pairs: u32,
    scene: &Scene,
    network: &Network,
) -> Result<Found<Pose>> {
    scene.check()?;
    let thinned = cloud::cpu::sift(scene, network.category.res)?.points;
    let points = Matrix::new("points", (&thinned).into(), 3, Kind::Real)?;
    if points.rows() < 2 {
        return Ok(Found::new(Vec::new(), 0, 0));
    }
    let [mut neighbours, normals] = cloud::cpu::survey(cpu, &points, wanted(scene, network))?;
    let pairs = cloud::cpu::pairs(points.rows(), pairs, plan.key)?;
    let inputs = Inputs::new((&thinned).into(), (&normals).into(), (&pairs).into())?;
    let hidden = network::cpu::run(cpu, network, &inputs, neighbours.host_mut(), false)?;
    pose::cpu::pose(cpu, plan, &Predictions::of_hidden(&inputs, (&hidden).into(), network, 0)?)
}
