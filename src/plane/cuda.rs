//! Queues the vote for normals and then `cuda/plane.cu`, with no host step between them.

use bytemuck::{Pod, Zeroable};

use super::model::Settings;
use super::{Normals, Plan, Plane, judge};
use crate::array::Matrix;
use crate::array::cuda::DeviceMatrix;
use crate::classic::cuda::Poll;
use crate::cone::Search;
use crate::cone::cuda::{Field, GROUP, extent};
use crate::fit::MOST_STEPS;
use crate::fit::cuda::{Fitting, Letters};
use crate::gpu::{Gpu, Job, Kernel, Launch};
use crate::random::Permutation;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::votes::cuda::Roll;
use crate::{Buffer, DType, Found, Pending, Result};

const SAMPLE: Kernel = Kernel { module: "plane", name: c"sample_points" };
const PEEL: Kernel = Kernel { module: "plane", name: c"peel" };
const PAIR_UP: Kernel = Kernel { module: "plane", name: c"pair_up" };
const LAYERS: Kernel = Kernel { module: "plane", name: c"fit_layers" };
const THINNER: Kernel = Kernel { module: "plane", name: c"fit_thinner" };
const INLIERS: Kernel = Kernel { module: "plane", name: c"inliers" };

/// The size of `Point` in `cuda/layers.cuh`.
const POINT_BYTES: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Cloud {
    field: Field,
    order: Permutation,
    points: u64,
    count: u32,
    unused: u32,
}
const _: () = assert!(size_of::<Cloud>() == 232);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Stage {
    only: Cloud,
    all: u64,
    fitting: Fitting,
    earlier: u64,
    sphere: u64,
    winners: u64,
    settings: Settings,
}
const _: () = assert!(size_of::<Stage>() == 336);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Inliers {
    points: DeviceMatrix,
    normal: [f64; 3],
    offset: f64,
    band: f64,
    out: u64,
}
const _: () = assert!(size_of::<Inliers>() == 80);

pub(super) fn start<'a>(
    gpu: &Gpu,
    plan: Plan,
    ballots: impl Iterator<Item = Result<Ballot<'a>>>,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Plane>>>>> {
    let mut job = gpu.begin(schedule)?;
    match &plan.normals {
        Normals::Cones(search) => {
            let roll = Roll::admit(&mut job, ballots)?;
            let letters = Letters::with_audits(&mut job, roll.cast.len(), plan.top)?;
            if !roll.cast.is_empty() {
                launch_cones(&mut job, &plan, search, &roll, &letters)?;
            }
            let search = search.clone();
            Ok(Pending::in_flight(job.submit()?, move |flight| {
                Ok(roll.outcomes(|ballot, item| {
                    let planes =
                        judge::cones(&search, &plan, |round| letters.round(flight, item, round));
                    Ok(Found::new(planes, ballot.drawn, letters.audit(flight, item).skipped))
                }))
            }))
        }
        Normals::Classic(election) => {
            let mut poll = Poll::admit(&mut job, election.clone(), ballots)?;
            let letters = Letters::after(&mut job, poll.mail_bytes(), poll.roll.cast.len(), 1)?;
            if !poll.roll.cast.is_empty() {
                let sphere = election.table.points.address(&mut job)?;
                launch_classic(&mut job, &plan, &mut poll, sphere, &letters)?;
            }
            Ok(Pending::in_flight(job.submit()?, move |flight| {
                Ok(poll.roll.outcomes(|ballot, item| {
                    let found = poll.read(flight, ballot, item)?;
                    Ok(found
                        .filter_map(|mode| judge::classic(mode, &letters.round(flight, item, 0))))
                }))
            }))
        }
    }
}

/// Room for each ballot's sample.
fn clouds(job: &mut Job, plan: &Plan, roll: &Roll, fields: &[Field]) -> Result<Vec<Cloud>> {
    let ballots = || roll.voters().map(|(_, ballot)| ballot);
    let samples =
        job.grouped(GROUP, ballots().map(|ballot| POINT_BYTES * plan.sampled(ballot) as usize))?;
    let cloud = |((ballot, &field), points): ((&Ballot, &Field), u64)| {
        let order = Permutation::new(ballot.points().rows(), plan.key);
        Cloud { field, order, points, count: plan.sampled(ballot), unused: 0 }
    };
    Ok(ballots().zip(fields).zip(samples).map(cloud).collect())
}

fn largest(clouds: &[Cloud]) -> u32 {
    clouds.iter().map(|cloud| cloud.count).max().unwrap_or(0)
}

fn each_point(clouds: &[Cloud]) -> Launch {
    Launch::covering(largest(clouds)).rows(clouds.len())
}

impl Stage {
    /// Samples a group of clouds that [`clouds`] made.
    fn sample(job: &mut Job, clouds: &[Cloud], settings: Settings) -> Result<Self> {
        let (only, all) = job.batch(clouds)?;
        let stage = Self { only, all, settings, ..Self::zeroed() };
        // SAFETY: the clouds were admitted, and each has room for its sample.
        unsafe { job.launch(&SAMPLE, each_point(clouds), stage) }.map(|()| stage)
    }

    /// # Safety
    /// `clouds` must be this stage's and fit `fitting`, and what the kernel builds on must be queued.
    unsafe fn fit(
        self,
        job: &mut Job,
        kernel: &Kernel,
        clouds: &[Cloud],
        fitting: Fitting,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            fitting.run(job, kernel, (clouds.len(), largest(clouds)), MOST_STEPS, |fitting| Self {
                fitting,
                ..self
            })
        }
    }
}

fn launch_cones(
    job: &mut Job,
    plan: &Plan,
    search: &Search,
    roll: &Roll,
    letters: &Letters,
) -> Result<()> {
    let (fields, normals) = search.fields(job, &roll.cast)?;
    let clouds = clouds(job, plan, roll, &fields)?;
    let mut room = || Fitting::new(job, clouds.len().min(GROUP), largest(&clouds));
    let (thick, thin) = (room()?, room()?);
    for (group, (fields, clouds)) in fields.chunks(GROUP).zip(clouds.chunks(GROUP)).enumerate() {
        let (cones, stage) =
            (search.stage(job, fields, normals)?, Stage::sample(job, clouds, plan.settings)?);
        let (first, each_pair) =
            (group * GROUP, Launch::covering(extent(fields).1).rows(fields.len()));
        let after = |earlier: Fitting| Stage { earlier: earlier.fits, ..stage };
        for round in 0..plan.top {
            // SAFETY: everything was sized above, and each launch follows those that it reads from.
            unsafe {
                if round != 0 {
                    job.launch(&PEEL, each_point(clouds), after(thin))?;
                }
                job.launch(&PAIR_UP, each_pair, if round == 0 { stage } else { after(thin) })?;
                cones.vote(job, fields, letters.audits(first, round))?;
                after(normals).fit(job, &LAYERS, clouds, thick)?;
                after(thick).fit(job, &THINNER, clouds, thin.posted(letters, first, round))?;
            }
        }
    }
    Ok(())
}

fn launch_classic(
    job: &mut Job,
    plan: &Plan,
    poll: &mut Poll,
    sphere: u64,
    letters: &Letters,
) -> Result<()> {
    let fields: Vec<_> = poll.roll.cast.iter().copied().map(Field::bare).collect();
    let (clouds, winners) =
        (clouds(job, plan, &poll.roll, &fields)?, job.scratch(4 * fields.len())?);
    let fitting = Fitting::new(job, clouds.len().min(GROUP), largest(&clouds))?;
    poll.launch(job, letters.mailbox, winners)?;
    for (first, clouds) in (0..).step_by(GROUP).zip(clouds.chunks(GROUP)) {
        let stage = Stage {
            sphere,
            winners: winners + 4 * first as u64,
            ..Stage::sample(job, clouds, plan.settings)?
        };
        // SAFETY: the room was sized above, and the poll writes a winner for each cloud.
        unsafe { stage.fit(job, &LAYERS, clouds, fitting.posted(letters, first, 0)) }?;
    }
    Ok(())
}

pub(super) fn inliers(gpu: &Gpu, points: &Matrix, plane: &Plane) -> Result<Buffer> {
    Buffer::device(gpu, "points", DType::U8, &[points.rows() as usize], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        points.admit(&mut job)?;
        let &Plane { normal, offset, band, .. } = plane;
        let parameters =
            Inliers { points: points.bind(&mut job)?, normal, offset, band, out: out.address() };
        // SAFETY: the points were admitted, and `out` has a byte for each.
        unsafe { job.launch(&INLIERS, Launch::covering(points.rows()), parameters) }?;
        job.submit()?.wait()
    })
}
