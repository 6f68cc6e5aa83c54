//! From a scene and a network to poses, in one call: thin the points, take their neighbours and normals,
//! draw pairs, run the network, and vote.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use crate::cloud::Wanted;
use crate::engine::Backend;
use crate::pose::Plan;
use crate::schedule::Schedule;
use crate::{Depth, Engine, Found, Network, Pending, Pose, PoseOptions, Queue, Result, Scene};

impl Engine {
    /// The poses of the object that `network` was trained for, best first.
    ///
    /// It equals [`thin`](Engine::thin) at the category's `res`, [`normals`](Engine::normals) from its `knn`,
    /// [`random_pairs`](Engine::random_pairs), [`network_outputs`](Engine::network_outputs) and
    /// [`pose`](Engine::pose) in turn, but stores no logits.
    ///
    /// ```no_run
    /// # use rotvote::*;
    /// # fn run(depth: &Buffer, mask: &Buffer, mug: &Network) -> Result<()> {
    /// let depth = Depth::new(depth, [591.0, 590.2, 322.5, 244.1])?.mask(mask)?.label(4);
    /// let found = Engine::auto()?.detect(&depth.into(), mug, &PoseOptions::default())?;
    /// # Ok(()) }
    /// ```
    pub fn detect(
        &mut self,
        scene: &Scene,
        network: &Network,
        options: &PoseOptions,
    ) -> Result<Found<Pose>> {
        start(self, &[(*scene, network)], options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::detect`] for many objects at once. Each item is what the single call would return.
    pub fn detect_batch(
        &mut self,
        objects: &[(Scene, &Network)],
        options: &PoseOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, objects, options, Schedule::Now)?.wait()
    }

    /// [`Engine::detect_batch`] for the objects of one frame: each a label of its mask, with a network. A
    /// label that the mask lacks is an error for that item alone.
    pub fn detect_frame(
        &mut self,
        frame: &Depth,
        objects: &[(u32, &Network)],
        options: &PoseOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        let objects: Vec<_> =
            objects.iter().map(|&(label, network)| (frame.label(label).into(), network)).collect();
        self.detect_batch(&objects, options)
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::detect`]. It first waits for the thinning, whose count sizes the rest.
    pub fn detect<'a>(
        &mut self,
        scene: &Scene<'a>,
        network: &'a Network,
        options: &PoseOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.detect_batch(&[(*scene, network)], options).map(Pending::single)
    }

    /// Starts [`Engine::detect_batch`], likewise.
    pub fn detect_batch<'a>(
        &mut self,
        objects: &[(Scene<'a>, &'a Network)],
        options: &PoseOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, objects, options, schedule)
    }
}

fn wanted(scene: &Scene, network: &Network) -> Wanted {
    Wanted { neighbours: true, ..Wanted::normals(network.knn, scene.viewpoint) }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    objects: &[(Scene<'a>, &'a Network)],
    options: &PoseOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let (plan, pairs) = (Plan::new(&mut engine.tables, options)?, options.checked_pairs()?);
    match &mut engine.backend {
        Backend::Cpu(cpu) => Ok(Pending::ready(
            objects
                .iter()
                .map(|(scene, network)| cpu::detect(cpu, &plan, pairs, scene, network))
                .collect(),
        )),
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, &mut engine.tables, plan, pairs, objects, schedule),
    }
}
