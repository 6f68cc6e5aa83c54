//! Votes on arrays that are already in GPU memory, as a network's output would be. It needs a GPU.
//!
//!     cargo run --release --example on_device

use cudarc::driver::{CudaContext, DevicePtr};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rotvote::{DType, DirectionOptions, Engine, PairVotes, Sphere, Stream, View};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Open the engine first: without a driver it returns an error, where cudarc would panic.
    let mut engine = Engine::cuda(0).map_err(|error| error.to_string())?;
    let stream = CudaContext::new(0)?.new_stream()?;

    // Points with three more values each, and pairs that vote for +y.
    let mut rng = StdRng::seed_from_u64(1);
    let rows: Vec<[f32; 6]> = (0..2000).map(|_| rng.random()).collect();
    let pairs: Vec<[u32; 2]> =
        (0..50_000).map(|_| [0; 2].map(|_| rng.random_range(0..2000))).collect();
    let angle = |&[i, j]: &[u32; 2]| {
        let [x, y, z] = [0, 1, 2].map(|axis| rows[i as usize][axis] - rows[j as usize][axis]);
        x.hypot(z).atan2(y)
    };
    let angles: Vec<f32> = pairs.iter().map(angle).collect();
    let cloud = stream.clone_htod(rows.as_flattened())?;
    let pairs = stream.clone_htod(pairs.as_flattened())?;
    let angles = stream.clone_htod(&angles)?;

    // cudarc's buffers are used in place, after the work on their stream.
    let points = View::from(&cloud).strided(0, &[rows.len(), 3], &[6, 1])?;
    let options = DirectionOptions::default();
    let votes = PairVotes::new(points, &pairs, &angles)?;
    println!("cudarc buffers: {:?}", engine.direction(&votes, &options)?.best());

    // Any other library's memory comes as an address and a stream. This job is read later.
    let (address, _read) = angles.device_ptr(&stream);
    // SAFETY: `stream` and `angles` outlive the job, and nothing writes `angles` meanwhile.
    let raw = unsafe {
        let stream = Stream::from_raw(stream.cu_stream() as usize);
        View::from_raw_device(address, DType::F32, &[angles.len()], None, Some(stream))?
    };
    let pending =
        engine.queue_on(&stream).direction(&PairVotes::new(points, &pairs, raw)?, &options)?;
    println!("raw pointer:    {:?}", pending.wait()?.best());

    // The stages one by one; only the counts leave the device.
    let pairs = engine.subsample(View::from(&pairs).reshape(&[angles.len(), 2])?, 10_000, 0)?;
    let angles = engine.subsample(&angles, 10_000, 0)?;
    let candidates = engine.candidates(&PairVotes::new(points, &pairs, &angles)?, 72)?;
    let counts = engine.sphere_counts(&candidates, &Sphere::default(), 1.5f64.to_radians())?;
    println!("stages:         {candidates:?}, {} of them near +y", counts.to_vec::<u32>()?[0]);
    Ok(())
}
