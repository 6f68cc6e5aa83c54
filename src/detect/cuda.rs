//! Detection on the GPU, in two jobs: the host learns how many points the thinning left, and queues the rest.

use super::wanted;
use crate::cloud::cuda::{Sieve, draw_pairs, search};
use crate::gpu::{Gpu, Job};
use crate::network::{self, Inputs};
use crate::pose::{self, Plan};
use crate::random::Key;
use crate::schedule::Schedule;
use crate::tables::Tables;
use crate::{DType, Found, Network, Pending, Pose, Predictions, Result, Scene, View};

pub(super) fn start<'a>(
    gpu: &Gpu,
    tables: &mut Tables,
    plan: Plan,
    pairs: u32,
    objects: &[(Scene<'a>, &'a Network)],
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let checked = |&(scene, network): &(Scene<'a>, &Network)| {
        scene.check().map(|()| (scene, network.category.res))
    };
    // The second job is declared later, so that it ends before this memory is given back.
    let (sieves, memory) =
        Sieve::shake(gpu, schedule, &objects.iter().map(checked).collect::<Vec<_>>())?;
    let mut job = gpu.begin(schedule)?;
    for ((scene, _), _) in objects.iter().zip(&sieves).filter(|(_, sieve)| sieve.is_ok()) {
        scene.admit(&mut job)?;
    }
    let mut items = Vec::new();
    for (&(scene, network), sieve) in objects.iter().zip(sieves) {
        let weights = tables.weights(&network.weights).address(&mut job)?;
        items.push(sieve.and_then(|[sieve]| {
            predict(&mut job, (&scene, sieve), (network, weights), pairs, plan.key)
        }));
    }
    Ok(pose::cuda::queue(job, plan, items)?.holding(memory))
}

/// Queues everything up to the network's last hidden layer.
fn predict<'a>(
    job: &mut Job,
    (scene, sieve): (&Scene, Sieve),
    (network, weights): (&'a Network, u64),
    pairs: u32,
    key: Key,
) -> Result<Predictions<'a>> {
    let (points, pairs) =
        if sieve.kept < 2 { (0, 0) } else { (sieve.kept as usize, pairs as usize) };
    // SAFETY: this is the job's own memory, and only that job reads the views, after writing them.
    let view = |address, dtype, shape: [usize; 2]| unsafe {
        View::from_raw_device(address, dtype, &shape, None, None)
    };
    let arrays = [
        (scene.dtype(), [points, 3]),
        (DType::F32, [points, 3]),
        (DType::U32, [pairs, 2]),
        (DType::U32, [points, network.knn as usize]),
    ];
    let mut addresses = [0; 4];
    for (address, (dtype, [rows, columns])) in addresses.iter_mut().zip(arrays) {
        *address = job.scratch(rows * columns * dtype.size())?;
    }
    let array = |k: usize| view(addresses[k], arrays[k].0, arrays[k].1);
    let (inputs, mut hidden) = (Inputs::new(array(0)?, array(1)?, array(2)?)?, 0);
    if points != 0 {
        let (bound, [thinned, normals, drawn, neighbours]) = (inputs.bind(job)?, addresses);
        // SAFETY: the sieve's memory is held, each array has the room that its step needs, and the steps are
        // in order.
        unsafe {
            sieve.pour(job, thinned, 0)?;
            search(job, bound.0.points, wanted(scene, network), [neighbours, normals])?;
            draw_pairs(job, sieve.kept, pairs as u32, key, drawn)?;
            hidden = network::cuda::run(job, network, weights, bound, neighbours)?.hidden;
        }
    }
    Predictions::of_hidden(
        &inputs,
        view(hidden, DType::F32, [pairs, network.layers.last.inputs as usize])?,
        network,
        weights,
    )
}
