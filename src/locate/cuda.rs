//! Launches `cuda/locate.cu`, in two jobs: the host learns how many points the thinning left, and queues the rest.

use bytemuck::{Pod, Zeroable};

use super::Answers;
use super::grids::{self, BOARD_BYTES};
use super::judge::{Fitted, Turnout, judge};
use super::plan::{Plan, Sizes};
use crate::array::cuda::DeviceMatrix;
use crate::array::{Constant, Kind, Matrix};
use crate::cloud::cuda::{Sieve, search};
use crate::gpu::{Flight, Gpu, Job, Kernel, Launch, Mailbox};
use crate::model::cuda::{DeviceShape, DeviceTable};
use crate::model::fit::Schedule as Fit;
use crate::random::Key;
use crate::schedule::Schedule;
use crate::tables::Copies;
use crate::{Found, Pending, Result, View};

const GATHER: Kernel = Kernel { module: "locate", name: c"gather_levels" };
const VOTE: Kernel = Kernel { module: "locate", name: c"cast_votes" };
const RATE: Kernel = Kernel { module: "locate", name: c"rate_guesses" };
const CHOOSE: Kernel = Kernel { module: "locate", name: c"choose_guesses" };
const FIT: Kernel = Kernel { module: "locate", name: c"fit_guesses" };

/// `Level` in `cuda/level.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Level {
    points: u64,
    bounds: u64,
    rows: u64,
    count: u64,
}

/// `Search` in `cuda/locate.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Search {
    sieve: Sieve,
    points: DeviceMatrix,
    normals: u64,
    levels: [Level; 3],
    shape: DeviceShape,
    table: DeviceTable,
    turns: u64,
    turnout: u64,
    guesses: u64,
    chosen: u64,
    turnout_mail: u64,
    fitted_mail: u64,
    viewpoint: [f64; 3],
    per_span: f64,
    key: Key,
    rough: Fit,
    fine: Fit,
    start: [f32; 4],
    radius: f32,
    reach: f32,
    turn_count: u32,
    level: u32,
    guess_count: u32,
    chosen_count: u32,
    boards: u64,
    arrivals: u64,
    first_tag: u64,
}
const _: () = assert!(size_of::<Search>() == 712);

/// An object whose scene has been thinned. Its letters start `mail` bytes in.
struct Thinned<'a> {
    plan: Plan<'a>,
    sieves: [Sieve; 3],
    sizes: Sizes,
    mail: usize,
}

impl Thinned<'_> {
    fn fitted_at(&self, number: u32) -> usize {
        self.mail + size_of::<Turnout>() + number as usize * size_of::<Fitted>()
    }

    fn queue(
        &self,
        job: &mut Job,
        copies: &mut Copies,
        phases: u64,
        mailbox: Mailbox,
    ) -> Result<()> {
        let (Self { plan, sieves, sizes, .. }, model) = (self, self.plan.prepared());
        let (dtype, count) = (plan.scene.dtype(), sizes.levels[0] as usize);
        let (thinned, normals) = (job.scratch(3 * dtype.size() * count)?, job.scratch(16 * count)?);
        // SAFETY: this is the job's own memory, and only that job reads the view, after writing it.
        let view = unsafe { View::from_raw_device(thinned, dtype, &[count, 3], None, None) }?;
        let points = Matrix::new("points", view, 3, Kind::Real)?.bind(job)?;
        let mut levels = [Level::zeroed(); 3];
        for (level, count) in levels.iter_mut().zip(sizes.levels.map(|count| count as usize)) {
            let (points, bounds) =
                (job.scratch(32 * count)?, job.scratch(32 * count.div_ceil(32))?);
            *level = Level { points, bounds, rows: job.scratch(4 * count)?, count: count as u64 };
        }
        let (shape, table, turns) =
            copies.bind(job, plan.model, !plan.settings.single_view, phases)?;
        let parameters = Search {
            sieve: sieves[0],
            turnout: job.scratch(size_of::<Turnout>())?,
            guesses: job.scratch(32 * sizes.guesses as usize)?,
            chosen: job.scratch(32 * sizes.chosen as usize)?,
            turnout_mail: mailbox.at(self.mail),
            fitted_mail: mailbox.at(self.fitted_at(0)),
            viewpoint: plan.scene.viewpoint,
            per_span: 1.0 / model.surface.span,
            key: Key::new(0),
            rough: plan.rough(),
            fine: plan.fine(),
            start: plan.start.unwrap_or_default(),
            radius: model.radius,
            reach: plan.reach,
            turn_count: model.turns.len() as u32,
            level: sizes.level as u32,
            guess_count: sizes.guesses,
            chosen_count: sizes.chosen,
            points,
            normals,
            levels,
            shape,
            table,
            turns,
            ..Search::zeroed()
        };
        let votes = grids::votes(job.gpu, sizes, model.table.anchors.len());
        // SAFETY: the sieves' memory is held, the scene was admitted, each array has the room that its step
        // needs, and the steps are in order.
        unsafe {
            for ((sieve, level), points) in sieves.iter().zip(levels).zip([thinned, 0, 0]) {
                sieve.pour(job, points, level.rows)?;
            }
            search(job, points, plan.wanted(), [0, normals])?;
            job.launch(&GATHER, Launch::covering(sizes.levels[0]).rows(3), parameters)?;
            if plan.start.is_none() {
                job.launch(&VOTE, votes, parameters)?;
            }
            job.launch(&RATE, grids::ratings(job.gpu, sizes), parameters)?;
            job.launch(
                &CHOOSE,
                Launch::of(1, sizes.guesses.next_multiple_of(32).min(1024)),
                parameters,
            )?;
            self.fit(job, parameters)
        }
    }

    /// # Safety
    /// The launch that chooses the guesses of `search` must be queued.
    unsafe fn fit(&self, job: &mut Job, search: Search) -> Result<()> {
        let (members, gangs) = (grids::members(job.gpu, &self.sizes), self.sizes.chosen as usize);
        if members > 1 {
            let search = Search {
                boards: job.board(gangs * BOARD_BYTES)?,
                arrivals: job.zeroed(4 * gangs)?,
                // A tag for each step, and for the two tallies.
                first_tag: job.tags(search.fine.steps + 2)?.into(),
                ..search
            };
            let grid = grids::fits(job.gpu, &self.sizes, members);
            // SAFETY: the caller's promise, and each gang has its board.
            if unsafe { job.launch_together(&FIT, grid, search) }? {
                return Ok(());
            }
        }
        // SAFETY: the caller's promise.
        unsafe { job.launch(&FIT, grids::fits(job.gpu, &self.sizes, 1), search) }
    }

    fn read(&self, flight: &Flight) -> Result<Found<crate::Pose>> {
        let fitted: Vec<_> =
            (0..self.sizes.chosen).map(|number| flight.letter(self.fitted_at(number))).collect();
        judge(&self.plan, self.sizes, &fitted, flight.letter(self.mail))
    }
}

pub(super) fn start<'a>(
    gpu: &Gpu,
    copies: &mut Copies,
    plans: Vec<Result<Plan<'a>>>,
    phases: &Constant<[f32; 2]>,
    schedule: Schedule,
) -> Result<Pending<'a, Answers>> {
    let finest = |plan: &Result<Plan<'a>>| {
        plan.as_ref().map(|plan| (plan.scene, plan.voxel(0))).map_err(Clone::clone)
    };
    // The second job is declared later, so that it ends before this memory is given back.
    let (sieves, memory) =
        Sieve::shake(gpu, schedule, &plans.iter().map(finest).collect::<Vec<_>>())?;
    let (mut job, mut mail) = (gpu.begin(schedule)?, 0);
    let mut sized = |(plan, sieves): (Result<Plan<'a>>, Result<[Sieve; 3]>)| {
        let (plan, sieves) = (plan?, sieves?);
        let Some(sizes) = plan.sizes(sieves.map(|sieve| sieve.kept))? else { return Ok(None) };
        plan.scene.admit(&mut job)?;
        let item = Thinned { plan, sieves, sizes, mail };
        mail = item.fitted_at(sizes.chosen);
        Ok(Some(item))
    };
    let items: Vec<Result<_>> = plans.into_iter().zip(sieves).map(&mut sized).collect();
    let (mailbox, phases) = (job.mailbox(mail)?, phases.address(&mut job)?);
    items
        .iter()
        .flatten()
        .flatten()
        .try_for_each(|item| item.queue(&mut job, copies, phases, mailbox))?;
    let read = |flight: &Flight| {
        let answer = |item: Result<Option<Thinned>>| {
            item?.map_or(Ok(Found::new(Vec::new(), 0, 0)), |item| item.read(flight))
        };
        Ok(items.into_iter().map(answer).collect())
    };
    Ok(Pending::in_flight(job.submit()?, read).holding(memory))
}
