//! Launches `cuda/network.cu`.

use bytemuck::{Pod, Zeroable};

use super::layers::PANEL;
use super::{Inputs, Network};
use crate::array::Constant;
use crate::array::cuda::DeviceMatrix;
use crate::cloud::{self, Wanted};
use crate::gpu::{Gpu, Job, Kernel, Launch};
use crate::schedule::Schedule;
use crate::votes::Audit;
use crate::votes::cuda::{DeviceBallot, TALLY_BYTES};
use crate::{Buffer, DType, Error, Result};

const ENCODE: Kernel = Kernel { module: "network", name: c"encode_points" };
const PAIRS: Kernel = Kernel { module: "network", name: c"encode_pairs" };
const OUTPUTS: Kernel = Kernel { module: "network", name: c"write_outputs" };

/// The bytes of one input or output of a warp's 32 rows: `PITCH` in `cuda/tile.cuh`.
const LINE_BYTES: usize = 36 * 4;

/// `Pass` in `cuda/network.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Pass {
    ballot: DeviceBallot,
    normals: DeviceMatrix,
    weights: u64,
    neighbours: u64,
    features: u64,
    whole: u64,
    /// Each pair's last hidden layer, as packed `f32`.
    pub hidden: u64,
    out: u64,
    tally: u64,
    mailbox: u64,
    k: u32,
    lines: u32,
}
const _: () = assert!(size_of::<Pass>() == 264);

/// # Safety
/// `inputs` must have been admitted and have a pair. `neighbours` must hold the network's number for each
/// point, and `weights` be its own.
pub(crate) unsafe fn run(
    job: &mut Job,
    network: &Network,
    weights: u64,
    (ballot, normals): (DeviceBallot, DeviceMatrix),
    neighbours: u64,
) -> Result<Pass> {
    let (layers, points) = (&network.layers, ballot.points.rows);
    let whole_bytes = 4 * layers.whole.outputs as usize;
    let pass = Pass {
        features: job.scratch(4 * layers.local.outputs as usize * points as usize)?,
        whole: job.scratch(whole_bytes)?,
        hidden: job.scratch(4 * layers.last.inputs as usize * ballot.drawn as usize)?,
        k: network.knn,
        ballot,
        normals,
        weights,
        neighbours,
        ..Pass::zeroed()
    };
    let (processors, room) = (job.gpu.multiprocessors(), job.gpu.shared_bytes());
    // Each warp has tiles of its own. A quarter of the memory is left to cache the weights, where that can be.
    let shaped = |tasks: u32, lines: usize| {
        let bytes = lines * LINE_BYTES;
        if bytes > room {
            let problem =
                format!("its layers need {bytes} bytes of shared memory, and this GPU has {room}");
            return Err(Error::input("network", problem));
        }
        let warps = (3 * room / 4 / bytes).clamp(1, 16) as u32;
        let launch = Launch {
            shared_bytes: warps as usize * bytes,
            ..Launch::of(tasks.div_ceil(warps).min(processors), 32 * warps)
        };
        Ok((launch, Pass { lines: lines as u32, ..pass }))
    };
    let padded = |width: usize| width.next_multiple_of(PANEL);
    let (inner, input) = (padded(layers.pair_width as usize), 2 * layers.features() + 4);
    let (each_point, each_pair) = (
        shaped(points, 2 * padded(layers.point_width as usize))?,
        shaped(ballot.drawn.div_ceil(32), input.max(inner) + 2 * inner)?,
    );
    // SAFETY: the caller's promise, and the memory was sized above.
    unsafe {
        job.clear_scratch(pass.whole..pass.whole + whole_bytes as u64)?;
        job.launch(&ENCODE, each_point.0, each_point.1)?;
        job.launch(&PAIRS, each_pair.0, each_pair.1)?;
    }
    Ok(pass)
}

impl Inputs<'_> {
    /// Admits and binds them.
    pub(crate) fn bind(&self, job: &mut Job) -> Result<(DeviceBallot, DeviceMatrix)> {
        self.normals.admit(job)?;
        self.ballot().admit(job)?;
        Ok((self.ballot().bind(job)?, self.normals.bind(job)?))
    }
}

pub(super) fn outputs(
    gpu: &Gpu,
    network: &Network,
    weights: &Constant<f32>,
    inputs: &Inputs,
) -> Result<Buffer> {
    let (ballot, columns) = (inputs.ballot(), network.layers.last.outputs);
    Buffer::device(gpu, "pairs", DType::F32, &[ballot.drawn as usize, columns as usize], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        let (bound, weights) = (inputs.bind(&mut job)?, weights.address(&mut job)?);
        let neighbours = job.scratch(4 * network.knn as usize * inputs.points.rows() as usize)?;
        let (tally, mailbox) = (job.zeroed(TALLY_BYTES)?, job.mailbox(size_of::<Audit>())?.at(0));
        // SAFETY: the inputs were admitted, and `neighbours` and `out` have room for all rows.
        unsafe {
            let wanted = Wanted::neighbours(network.knn);
            cloud::cuda::search(&mut job, bound.0.points, wanted, [neighbours, 0])?;
            let pass = Pass {
                out: out.address(),
                tally,
                mailbox,
                ..run(&mut job, network, weights, bound, neighbours)?
            };
            job.launch(&OUTPUTS, Launch::covering((ballot.drawn * columns).min(1 << 20)), pass)?;
        }
        ballot.verdict(&job.answer()?)
    })
}
