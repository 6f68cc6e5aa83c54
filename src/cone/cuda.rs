//! Launches `cuda/cone.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Search, Settings};
use crate::Result;
use crate::fit::cuda::{Fitting, TALLY_BYTES};
use crate::gpu::{Job, Kernel, Launch};
use crate::votes::cuda::DeviceBallot;

pub(crate) const DRAW: Kernel = Kernel { module: "cone", name: c"draw" };
pub(crate) const WEIGH: Kernel = Kernel { module: "cone", name: c"weigh" };
pub(crate) const PEEL: Kernel = Kernel { module: "cone", name: c"peel" };
const SCORE: [Kernel; 2] = [
    Kernel { module: "cone", name: c"score_directed" },
    Kernel { module: "cone", name: c"score_axial" },
];
const REFINE: [Kernel; 2] = [
    Kernel { module: "cone", name: c"refine_directed" },
    Kernel { module: "cone", name: c"refine_axial" },
];

/// The items of a batch that share launches. The next as many reuse their memory.
pub(crate) const GROUP: usize = 64;
/// `POINTS` in `cuda/cone.cu`.
const POINTS: u32 = 16;

/// `Field` in `cuda/cone.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Field {
    pub ballot: DeviceBallot,
    axes_and_cosines: u64,
    sines_and_weights: u64,
    map: u64,
    tally: u64,
}
const _: () = assert!(size_of::<Field>() == 192);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Stage {
    only: Field,
    all: u64,
    pub fitting: Fitting,
    spiral: u64,
    audits: u64,
    settings: Settings,
    pub equal_mass: u32,
    unused: u32,
}
const _: () = assert!(size_of::<Stage>() == 360);

impl Field {
    /// With room for no cones.
    pub fn bare(ballot: DeviceBallot) -> Self {
        Self { ballot, ..Self::zeroed() }
    }
}

impl Search {
    /// Room for the cones of every ballot, and for the fits of a group of them.
    pub fn fields(&self, job: &mut Job, ballots: &[DeviceBallot]) -> Result<(Vec<Field>, Fitting)> {
        let (group, map_bytes) = (ballots.len().min(GROUP), 16 * u64::from(self.settings.points));
        let sizes = ballots.iter().map(|ballot| map_bytes as usize + 24 * ballot.drawn as usize);
        let (maps, tallies) = (job.grouped(GROUP, sizes)?, job.zeroed(group * TALLY_BYTES)?);
        let field = |(item, (&ballot, map)): (usize, (&DeviceBallot, u64))| Field {
            ballot,
            map,
            axes_and_cosines: map + map_bytes,
            sines_and_weights: map + map_bytes + 16 * u64::from(ballot.drawn),
            tally: tallies + (item % GROUP * TALLY_BYTES) as u64,
        };
        let fields: Vec<_> = ballots.iter().zip(maps).enumerate().map(field).collect();
        let fitting = Fitting::new(job, group, extent(&fields).1)?;
        Ok((fields, fitting))
    }

    /// The parameters of every kernel, for one group.
    pub fn stage(&self, job: &mut Job, fields: &[Field], fitting: Fitting) -> Result<Stage> {
        let ((only, all), spiral) = (job.batch(fields)?, self.spiral.address(job)?);
        Ok(Stage {
            only,
            all,
            fitting,
            spiral,
            audits: 0,
            settings: self.settings,
            equal_mass: 0,
            unused: 0,
        })
    }
}

/// How many fields there are, and the most cones in one.
pub(crate) fn extent(fields: &[Field]) -> (usize, u32) {
    (fields.len(), fields.iter().map(|field| field.ballot.drawn).max().unwrap_or(0))
}

impl Stage {
    /// Scores and refines. Unless `audits` is null, it also posts and clears the fields' tallies.
    ///
    /// # Safety
    /// `fields` must be this stage's, with their cones stored, and `audits` must have room for them.
    pub unsafe fn vote(self, job: &mut Job, fields: &[Field], audits: u64) -> Result<()> {
        let Settings { points, axial, scales, .. } = self.settings;
        let blocks = [points.div_ceil(POINTS) + u32::from(audits != 0), fields.len() as u32];
        let (launch, axial) = (Launch { blocks, threads: 1024, shared_bytes: 0 }, axial as usize);
        // SAFETY: the caller's promise; `Search::fields` sized the rest.
        unsafe {
            job.launch(&SCORE[axial], launch, Self { audits, ..self })?;
            self.fitting.run(job, &REFINE[axial], extent(fields), scales.steps, |fitting| Self {
                fitting,
                ..self
            })
        }
    }
}
