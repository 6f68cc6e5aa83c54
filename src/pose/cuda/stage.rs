//! The kernels of `cuda/pose.cu`, each with its grid.

use bytemuck::{Pod, Zeroable};

use super::object::{self, Object, Placed};
use crate::Result;
use crate::cone::Settings;
use crate::fit::cuda::Fitting;
use crate::gpu::{Job, Kernel, Launch};
use crate::pose::Plan;
use crate::random::Key;
use crate::tables::SPIRAL;

/// `LANES` in `cuda/predictions.cuh`.
const LANES: u32 = 8;

/// `Given` in `cuda/pose.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(in crate::pose) struct Given {
    pub centre: [f64; 3],
    pub axes: [[f32; 3]; 2],
    pub band: f32,
    pub alone: u16,
    pub unlisted: u16,
    pub values: u64,
    pub rows: u64,
    pub pairs: u64,
    pub mask: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(in crate::pose) struct Parameters {
    pub only: Object,
    all: u64,
    fitting: Fitting,
    pub given: Given,
    pub settings: [Settings; 2],
    pub spiral: u64,
    pub centres: u64,
    pub sphere: u64,
    pub winners: u64,
    pub summaries: u64,
    key: Key,
    pub mail_stride: u32,
    steps: u32,
    shared_cells: u32,
    window_bits: u32,
}
const _: () = assert!(size_of::<Parameters>() == 856);

/// A kernel. `cuda/pose.cu` says what each reads and writes.
#[derive(Clone, Copy)]
pub(in crate::pose) enum Step {
    Survey,
    DrawCircles,
    Summarise,
    VoteInFold,
    FindPeak,
    ListNearPeak,
    SampleCircles,
    RefineCentres(Fitting),
    ListNearCentre,
    CastCones,
    ScoreAxes,
    RefineAxes(Fitting),
    RecordPasses,
    AddRates,
    Peel,
    WriteMask,
    VoteInGrid,
    FindCell,
    BackVote,
    CastBallots,
    WriteValues,
}

/// One group of objects.
pub(in crate::pose) struct Stage<'p> {
    pub parameters: Parameters,
    pub group: &'p [Placed],
}

impl<'p> Stage<'p> {
    /// Also clears the group's memory.
    pub fn new(job: &mut Job, plan: &Plan, group: &'p [Placed]) -> Result<Self> {
        let (only, all) =
            job.batch(&group.iter().map(|placed| placed.object).collect::<Vec<_>>())?;
        let [zeros, _] = object::zeros(group);
        // SAFETY: `object::place` took the group's memory from the job.
        unsafe { job.clear_scratch(zeros) }?;
        let (key, steps, shared_cells) =
            (plan.key, plan.steps, (job.gpu.shared_bytes() / 4) as u32);
        Ok(Self {
            parameters: Parameters {
                only,
                all,
                key,
                steps,
                shared_cells,
                window_bits: shared_cells.ilog2() / 3,
                ..Zeroable::zeroed()
            },
            group,
        })
    }

    pub(super) fn clear_round(&self, job: &mut Job) -> Result<()> {
        let [_, zeros] = object::zeros(self.group);
        // SAFETY: as above.
        unsafe { job.clear_scratch(zeros) }
    }

    /// # Safety
    /// Each step must follow those that it reads from, and find valid every address in `parameters` that
    /// it uses.
    pub unsafe fn run(&self, job: &mut Job, steps: &[Step]) -> Result<()> {
        let most = |size: fn(&Placed) -> u32| self.group.iter().map(size).max().unwrap_or(1);
        let (rows, sample) =
            (most(|placed| placed.object.ballot.drawn), most(|placed| placed.object.most_sampled));
        let (points, objects, processors) =
            (most(|placed| placed.points), self.group.len(), job.gpu.multiprocessors());
        // These kernels loop, so they need no more blocks than can run at once.
        let looping =
            |threads: u32| Launch::of(threads.div_ceil(256).clamp(1, 4 * processors), 256);
        // A block that fills shared memory has a multiprocessor to itself.
        let each = (processors / objects as u32).max(8);
        let listing = Launch::listing(rows);
        let kernel = |name| Kernel { module: "pose", name };
        for &step in steps {
            let (name, launch) = match step {
                Step::Survey => (c"survey", looping(points.max(rows / 4))),
                Step::DrawCircles => {
                    (c"draw_circles", Launch::of(rows.div_ceil(128).min(8 * processors), 128))
                }
                Step::Summarise => {
                    (c"summarise", Launch { threads: listing.threads.min(512), ..listing })
                }
                Step::VoteInFold => {
                    let blocks = rows.div_ceil(256).min(each);
                    let launch = Launch::of(
                        blocks,
                        rows.div_ceil(blocks).next_multiple_of(32).clamp(256, 1024),
                    );
                    (
                        c"vote_in_fold",
                        Launch { shared_bytes: 4 << (3 * self.parameters.window_bits), ..launch },
                    )
                }
                Step::FindPeak => (c"find_peak", Launch::of(128, 512)),
                Step::ListNearPeak => (c"list_near_peak", listing),
                Step::SampleCircles => (c"sample_circles", Launch::covering(sample)),
                Step::ListNearCentre => (c"list_near_centre", listing),
                Step::CastCones => (c"cast_cones", looping(sample * LANES)),
                Step::ScoreAxes => (c"score_axes", Launch::of(2 * SPIRAL as u32 / 16, 1024)),
                Step::RecordPasses => (c"record_passes", looping(rows)),
                Step::AddRates => (c"add_rates", looping(points)),
                Step::Peel => (c"peel", looping(rows)),
                Step::WriteMask => (c"write_mask", looping(points)),
                Step::VoteInGrid => {
                    let launch = Launch::of(each, 1024);
                    (
                        c"vote_in_grid",
                        Launch {
                            shared_bytes: 4 * self.parameters.shared_cells as usize,
                            ..launch
                        },
                    )
                }
                Step::FindCell => (c"find_cell", Launch::of(128, 512)),
                Step::BackVote => (c"back_vote", listing),
                Step::CastBallots => (c"cast_ballots", looping(sample * LANES)),
                Step::WriteValues => (c"write_values", looping(rows * LANES)),
                Step::RefineCentres(fitting) | Step::RefineAxes(fitting) => {
                    let name = if matches!(step, Step::RefineAxes(_)) {
                        c"refine_axes"
                    } else {
                        c"refine_centres"
                    };
                    let parameters = |fitting| Parameters { fitting, ..self.parameters };
                    // SAFETY: the caller's promise. A subsample of the default chain is one segment of a fit.
                    unsafe { fitting.run(job, &kernel(name), (objects, sample), 0, parameters) }?;
                    continue;
                }
            };
            // SAFETY: the caller's promise.
            unsafe { job.launch(&kernel(name), launch.rows(objects), self.parameters) }?;
        }
        Ok(())
    }
}
