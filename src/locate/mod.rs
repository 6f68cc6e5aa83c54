//! The pose of a CAD model in a scene, with no training.
//!
//! 1. Thin the scene three times over, each level twice as coarse as the last, and take the finest's normals.
//! 2. Each point of the coarsest level pairs itself with those of the middle one, and the pairs [`vote`] for
//!    a point of the model and a turn. A few steps of a fit improve the peak, and a [`tally`] rates it.
//! 3. [`choose`] the best distinct ones.
//! 4. Fit each to the finest level, tally it, and check it against the lines of [`sight`].
//! 5. On the host, [`score`] them and [`judge`] which are distinct objects.
//!
//! Refinement alone has the given pose, and a few round it, in place of the vote.

mod choose;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod grids;
mod judge;
mod level;
mod plan;
mod score;
mod sight;
mod tally;
mod vote;

use plan::Plan;

use crate::engine::Backend;
use crate::schedule::Schedule;
use crate::{Engine, Found, Model, Pending, Pose, Queue, Result, Scene};

/// Settings of [`Engine::locate`] and [`Engine::refine`].
#[derive(Clone, Debug, PartialEq)]
pub struct LocateOptions {
    top: usize,
    least_score: f64,
    single_view: bool,
    previous: Vec<[[f64; 4]; 4]>,
}

impl Default for LocateOptions {
    fn default() -> Self {
        Self { top: 1, least_score: 0.5, single_view: true, previous: Vec::new() }
    }
}

impl LocateOptions {
    /// The most instances to return; 1 by default, and never more than 32. `refine` gives at most one.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// The score that a pose needs; 0.5 by default. A lower one finds objects that are more hidden, and more
    /// that are not there.
    #[must_use]
    pub fn least_score(self, least_score: f64) -> Self {
        Self { least_score, ..self }
    }

    /// Whether all of a cloud was seen from its [viewpoint](Scene::viewpoint), as is the default. Turn it off
    /// for one that is merged from several views: its normals may then face either way, and the score rests
    /// on the fit alone.
    #[must_use]
    pub fn single_view(self, single_view: bool) -> Self {
        Self { single_view, ..self }
    }

    /// The [matrices](Pose::matrix) of the last frame's poses. Of the poses that a symmetry makes equal, each
    /// result is then the one closest to the nearest of these, and not to a fixed rotation. `refine` goes by
    /// the pose that it starts from instead.
    #[must_use]
    pub fn previous(self, poses: impl IntoIterator<Item = [[f64; 4]; 4]>) -> Self {
        Self { previous: poses.into_iter().collect(), ..self }
    }
}

/// A scene, a model, and for refinement the pose to start from.
type Item<'a> = (Scene<'a>, &'a Model, Option<[[f64; 4]; 4]>);
type Answers = Vec<Result<Found<Pose>>>;

impl Engine {
    /// The poses of `model` in `scene`, best first; none if it is not there. The scene may be a masked object
    /// or a whole cluttered frame. Nothing is drawn at random.
    ///
    /// ```
    #[doc = include_str!("doctest.txt")]
    /// let model = Model::from_mesh(&vertices, &triangles, &ModelOptions::default().unit(0.001))?;
    /// let scene = Scene::cloud(&points)?; // or Depth::new(&depth, intrinsics)?
    /// let found = engine.locate(&scene, &model, &LocateOptions::default().top(5))?;
    /// assert_eq!(found.results.len(), 1);
    /// assert!((found.results[0].translation[2] - 0.5).abs() < 0.001);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn locate<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        model: &Model,
        options: &LocateOptions,
    ) -> Result<Found<Pose>> {
        start(self, &[((*scene).into(), model, None)], options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::locate`] for many objects at once. Each item is what the single call would return.
    pub fn locate_batch(
        &mut self,
        objects: &[(Scene, &Model)],
        options: &LocateOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, &unplaced(objects), options, Schedule::Now)?.wait()
    }

    /// The pose of `model` that is near `pose`, a rigid [matrix](Pose::matrix) such as the last frame's; none
    /// if the object has been lost. It does not vote, and reads only the points about that pose.
    ///
    /// ```
    #[doc = include_str!("doctest.txt")]
    /// # let model = Model::from_mesh(&vertices, &triangles, &ModelOptions::default().unit(0.001))?;
    /// # let scene = Scene::cloud(&points)?;
    /// // The part is 0.5 m straight ahead, and was last seen 5 mm to the right.
    /// let last = [[1.0, 0.0, 0.0, 0.005], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.5], [0.0, 0.0, 0.0, 1.0]];
    /// let found = engine.refine(&scene, &model, last, &LocateOptions::default())?;
    /// assert!(found.best().is_some_and(|pose| pose.translation[0].abs() < 0.001));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn refine<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        model: &Model,
        pose: [[f64; 4]; 4],
        options: &LocateOptions,
    ) -> Result<Found<Pose>> {
        start(self, &[((*scene).into(), model, Some(pose))], options, Schedule::Now)?
            .single()
            .wait()
    }

    /// [`Engine::refine`] for many objects at once. Each item is what the single call would return.
    pub fn refine_batch(
        &mut self,
        objects: &[(Scene, &Model, [[f64; 4]; 4])],
        options: &LocateOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, &placed(objects), options, Schedule::Now)?.wait()
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::locate`]. It first waits for the thinning, whose counts size the rest.
    pub fn locate<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        model: &'a Model,
        options: &LocateOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.locate_batch(&[((*scene).into(), model)], options).map(Pending::single)
    }

    /// Starts [`Engine::locate_batch`], likewise.
    pub fn locate_batch<'a>(
        &mut self,
        objects: &[(Scene<'a>, &'a Model)],
        options: &LocateOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, &unplaced(objects), options, schedule)
    }

    /// Starts [`Engine::refine`], likewise.
    pub fn refine<'a>(
        &mut self,
        scene: &(impl Into<Scene<'a>> + Copy),
        model: &'a Model,
        pose: [[f64; 4]; 4],
        options: &LocateOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.refine_batch(&[((*scene).into(), model, pose)], options).map(Pending::single)
    }

    /// Starts [`Engine::refine_batch`], likewise.
    pub fn refine_batch<'a>(
        &mut self,
        objects: &[(Scene<'a>, &'a Model, [[f64; 4]; 4])],
        options: &LocateOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, &placed(objects), options, schedule)
    }
}

fn unplaced<'a>(objects: &[(Scene<'a>, &'a Model)]) -> Vec<Item<'a>> {
    objects.iter().map(|&(scene, model)| (scene, model, None)).collect()
}

fn placed<'a>(objects: &[(Scene<'a>, &'a Model, [[f64; 4]; 4])]) -> Vec<Item<'a>> {
    objects.iter().map(|&(scene, model, pose)| (scene, model, Some(pose))).collect()
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    items: &[Item<'a>],
    options: &LocateOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Answers>> {
    let settings = options.checked()?;
    let plans = items.iter().map(|&item| Plan::new(item, &settings));
    let phases = engine.tables.phases(vote::PHASES)?;
    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(plans.map(|plan| cpu::locate(cpu, &plan?, &phases)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => {
            cuda::start(gpu, &mut engine.models, plans.collect(), &phases, schedule)
        }
    }
}
