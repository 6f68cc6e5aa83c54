//! Back-projection and thinning on the GPU. One job lists the rows, and once the host knows how many there
//! are, another writes their points.

use bytemuck::{Pod, Zeroable};

use crate::array::cuda::DeviceMatrix;
use crate::cloud::Scene;
use crate::cloud::scene::{Camera, Crop};
use crate::gpu::{Flight, Gpu, Job, Kernel, Launch};
use crate::schedule::Schedule;
use crate::{DType, Result};

const CLAIM: Kernel = Kernel { module: "cloud", name: c"claim_voxels" };
const LIST: Kernel = Kernel { module: "cloud", name: c"list_points" };
const POUR: Kernel = Kernel { module: "cloud", name: c"write_points" };

/// One scene's listed rows. `Sieve` in `cuda/sift.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Sieve {
    values: DeviceMatrix,
    mask: DeviceMatrix,
    camera: Camera,
    crop: Crop,
    voxel: f64,
    table: u64,
    listed: u64,
    lengths: u64,
    counters: u64,
    mailbox: u64,
    out_points: u64,
    out_rows: u64,
    rows: u32,
    slots: u32,
    wide: u32,
    pub kept: u32,
}
const _: () = assert!(size_of::<Sieve>() == 264);

impl Scene<'_> {
    pub(crate) fn admit(&self, job: &mut Job) -> Result<()> {
        self.source.values.admit(job)?;
        self.source.mask.map_or(Ok(()), |mask| mask.admit(job))
    }
}

impl Sieve {
    /// Lists each scene's points, thinned by its voxel unless that is 0. The sieves are good for as long as the
    /// flight is kept.
    pub fn shake(
        gpu: &Gpu,
        schedule: Schedule,
        scenes: &[Result<(Scene, f64)>],
    ) -> Result<(Vec<Result<Self>>, Flight)> {
        let mut job = gpu.begin(schedule)?;
        let mut admit = |item: &Result<(Scene<'_>, f64)>| {
            item.clone().and_then(|(scene, _)| scene.admit(&mut job))
        };
        let admitted: Vec<_> = scenes.iter().map(&mut admit).collect();
        let cast = || {
            scenes.iter().zip(&admitted).filter_map(|(item, ok)| {
                item.as_ref().ok().filter(|(scene, _)| ok.is_ok() && scene.rows() != 0)
            })
        };
        let slots = |&(scene, voxel): &(Scene, f64)| {
            if voxel == 0.0 { 0 } else { (2 * scene.rows()).next_power_of_two() }
        };
        let table = job.scratch(4 * cast().map(slots).max().unwrap_or(0) as usize)?;
        let (mailbox, counters) = (job.mailbox(8 * cast().count())?, job.zeroed(8)?);

        // The objects of one frame share its upload.
        let (mut sieves, mut last) = (Vec::<Self>::new(), None::<(Scene, Self)>);
        for item @ &(scene, voxel) in cast() {
            let (source, rows) = (&scene.source, scene.rows());
            let values = match last.filter(|(last, _)| last.source.values.is_same(&source.values)) {
                Some((_, sieve)) => sieve.values,
                None => source.values.bind(&mut job)?,
            };
            let shared = |mask| {
                last.filter(|(last, _)| last.source.mask.is_some_and(|last| last.is_same(mask)))
            };
            let mask = match &source.mask {
                Some(mask) => {
                    shared(mask).map_or_else(|| mask.bind(&mut job), |(_, sieve)| Ok(sieve.mask))?
                }
                None => DeviceMatrix::default(),
            };
            let sieve = Self {
                listed: job.scratch(4 * rows as usize)?,
                lengths: job.scratch(4 * Launch::RUNS as usize)?,
                mailbox: mailbox.at(8 * sieves.len()),
                slots: slots(item),
                wide: (scene.dtype() == DType::F64).into(),
                camera: source.camera,
                crop: scene.crop,
                values,
                mask,
                voxel,
                table,
                counters,
                rows,
                ..Self::zeroed()
            };
            // SAFETY: the scene was admitted, and the table has room for the largest.
            unsafe {
                if voxel != 0.0 {
                    job.clear_scratch(table..table + 4 * u64::from(sieve.slots))?;
                    job.launch(&CLAIM, Launch::covering(rows), sieve)?;
                }
                job.launch(&LIST, Launch::listing(rows), sieve)?;
            }
            sieves.push(sieve);
            last = Some((scene, sieve));
        }

        let mut flight = job.submit()?;
        flight.wait()?;
        let mut sieves = sieves.into_iter().enumerate();
        let outcome = |(item, admitted): (&Result<(Scene, f64)>, Result<()>)| {
            let (scene, _) = admitted.and(item.clone())?;
            let own = if scene.rows() == 0 { None } else { sieves.next() };
            let ([kept, masked], sieve) = own
                .map_or(([0; 2], Self::zeroed()), |(number, sieve)| {
                    (flight.letter(8 * number), sieve)
                });
            scene.check_masked(masked).map(|()| Self { kept, ..sieve })
        };
        Ok((scenes.iter().zip(admitted).map(outcome).collect(), flight))
    }

    /// # Safety
    /// Its flight must still be held, and it must have kept a row. `points` and `rows` must each be null,
    /// or have room for all that it kept.
    pub unsafe fn pour(self, job: &mut Job, points: u64, rows: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            job.launch(
                &POUR,
                Launch::covering(self.kept),
                Self { out_points: points, out_rows: rows, ..self },
            )
        }
    }
}
