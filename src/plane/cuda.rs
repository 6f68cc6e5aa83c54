//! Queues the vote for the normal and then `cuda/plane.cu`, with no host step between them.

use bytemuck::{Pod, Zeroable};

use super::{Plane, SAMPLE};
use crate::array::cuda::DeviceMatrix;
use crate::direction::classic::Election;
use crate::direction::cuda::Poll;
use crate::gpu::{Gpu, Kernel, Launch};
use crate::random::Key;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Found, Pending, Result};

const ANCHORS: Kernel = Kernel { module: "plane", name: c"anchors" };

type Anchor = [f64; 3];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Offsets {
    only: DeviceMatrix,
    all: u64,
    key: Key,
    sphere: u64,
    winners: u64,
    mailbox: u64,
}
const _: () = assert!(size_of::<Offsets>() == 72);

pub(super) fn start<'a>(
    gpu: &Gpu,
    election: Election,
    ballots: impl Iterator<Item = Result<Ballot<'a>>>,
    key: Key,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Plane>>>>> {
    let mut job = gpu.begin(schedule)?;
    let mut poll = Poll::admit(&mut job, election, ballots)?;
    let clouds: Vec<_> = poll.cast.iter().map(|ballot| ballot.points).collect();
    let anchor_at = |poll: &Poll, number| poll.mail_bytes() + number * size_of::<Anchor>();

    if !clouds.is_empty() {
        let mailbox = job.mailbox(anchor_at(&poll, clouds.len()))?;
        let winners = job.scratch(4 * clouds.len())?;
        let (only, all) = job.batch(&clouds)?;
        poll.launch(&mut job, mailbox, winners)?;
        let sphere = poll.election.table.points.address(&mut job)?;
        let offsets =
            Offsets { only, all, key, sphere, winners, mailbox: mailbox.at(anchor_at(&poll, 0)) };
        let launch =
            Launch { blocks: [clouds.len() as u32, 1], threads: SAMPLE / 2, shared_bytes: 0 };
        // SAFETY: the clouds were admitted and are not empty, and the poll writes a winner for each.
        unsafe { job.launch(&ANCHORS, launch, offsets) }?;
    }

    Ok(Pending::in_flight(job.submit()?, move |flight| {
        let planes = poll.read(flight).map(|(number, found)| {
            Ok(found?
                .filter_map(|mode| Plane::through(flight.letter(anchor_at(&poll, number?)), mode)))
        });
        Ok(planes.collect())
    }))
}
