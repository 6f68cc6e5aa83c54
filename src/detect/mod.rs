//! From a scene and a network to poses, in one call: thin the points, take their neighbours and normals,
//! draw pairs, run the network, and vote.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use crate::cloud::Wanted;
use crate::engine::Backend;
use crate::pose::Plan;
use crate::schedule::Schedule;
use crate::{
    Classic, Depth, Engine, Found, Network, Pending, Pose, PoseOptions, Queue, Result, Scene,
    limits,
};

/// Settings of [`Engine::detect`]: those of [`PoseOptions`], and the number of pairs.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectOptions {
    pose: PoseOptions,
    pairs: usize,
}

impl Default for DetectOptions {
    fn default() -> Self {
        Self { pose: PoseOptions::default(), pairs: 100_000 }
    }
}

impl DetectOptions {
    /// How many random pairs the network sees; 100,000 by default.
    #[must_use]
    pub fn pairs(self, pairs: usize) -> Self {
        Self { pairs, ..self }
    }

    /// Runs [CPPF's own chain](PoseOptions::classic).
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { pose: self.pose.classic(classic), ..self }
    }

    /// The most of the kept pairs that [vote for the axes](PoseOptions::subsample); 10,000 by default.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { pose: self.pose.subsample(subsample), ..self }
    }

    /// Chooses the pairs, the bins that are drawn and the subsample; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { pose: self.pose.seed(seed), ..self }
    }

    /// The most instances to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { pose: self.pose.top(top), ..self }
    }
}

impl Engine {
    /// The poses of the object that `network` was trained for, best first.
    ///
    /// It equals [`thin`](Engine::thin) at the category's `res`, [`normals`](Engine::normals) from its `knn`,
    /// [`random_pairs`](Engine::random_pairs), [`network_outputs`](Engine::network_outputs) and
    /// [`pose`](Engine::pose) in turn, but stores no logits.
    ///
    /// ```
    #[doc = include_str!("../network/doctest.txt")]
    /// // A trained network comes from `io::read_network`. This one knows nothing.
    /// let object = Depth::new(&depth, intrinsics)?.mask(&labels)?.label(4);
    /// let found = engine.detect(&object, &network, &DetectOptions::default().pairs(2000))?;
    /// assert_eq!((found.drawn, found.best()), (2000, None));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn detect<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        network: &Network,
        options: &DetectOptions,
    ) -> Result<Found<Pose>> {
        start(self, &[((*scene).into(), network)], options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::detect`] for many objects at once. Each item is what the single call would return.
    pub fn detect_batch(
        &mut self,
        objects: &[(Scene, &Network)],
        options: &DetectOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, objects, options, Schedule::Now)?.wait()
    }

    /// [`Engine::detect_batch`] for the objects of one frame: each a label of its mask, with a network. A
    /// label that the mask lacks is an error for that item alone.
    ///
    /// ```
    #[doc = include_str!("../network/doctest.txt")]
    /// let frame = Depth::new(&depth, intrinsics)?.mask(&labels)?;
    /// let options = DetectOptions::default().pairs(2000);
    /// let objects = engine.detect_frame(&frame, &[(4, &network), (5, &network)], &options)?;
    /// assert_eq!(objects[0], engine.detect(&frame.label(4), &network, &options));
    /// assert!(objects[1].is_err(), "no pixel has the label 5");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn detect_frame(
        &mut self,
        frame: &Depth,
        objects: &[(u32, &Network)],
        options: &DetectOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        self.detect_batch(&labelled(frame, objects), options)
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::detect`]. It first waits for the thinning, whose count sizes the rest.
    pub fn detect<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        network: &'a Network,
        options: &DetectOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.detect_batch(&[((*scene).into(), network)], options).map(Pending::single)
    }

    /// Starts [`Engine::detect_batch`], likewise.
    pub fn detect_batch<'a>(
        &mut self,
        objects: &[(Scene<'a>, &'a Network)],
        options: &DetectOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, objects, options, schedule)
    }

    /// Starts [`Engine::detect_frame`], likewise.
    pub fn detect_frame<'a>(
        &mut self,
        frame: &Depth<'a>,
        objects: &[(u32, &'a Network)],
        options: &DetectOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        self.detect_batch(&labelled(frame, objects), options)
    }
}

fn labelled<'a>(
    frame: &Depth<'a>,
    objects: &[(u32, &'a Network)],
) -> Vec<(Scene<'a>, &'a Network)> {
    objects.iter().map(|&(label, network)| (frame.label(label).into(), network)).collect()
}

fn wanted(scene: &Scene, network: &Network) -> Wanted {
    Wanted { neighbours: true, ..Wanted::normals(network.knn, scene.viewpoint) }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    objects: &[(Scene<'a>, &'a Network)],
    options: &DetectOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let plan = Plan::new(&mut engine.tables, &options.pose)?;
    let pairs = limits::check_positive("pairs", options.pairs, "pairs", limits::ROWS)?;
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
