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

/// The letter of `list_points`: the blocks that saw a masked pixel, and the rows that each level keeps.
type Letter = [u32; 4];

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
    levels: u64,
}
const _: () = assert!(size_of::<Sieve>() == 272);

impl Scene<'_> {
    pub(crate) fn admit(&self, job: &mut Job) -> Result<()> {
        self.source.values.admit(job)?;
        self.source.mask.map_or(Ok(()), |mask| mask.admit(job))
    }

    /// Its values and its mask. The objects of one frame share its upload with the `last`.
    fn bind_after(
        &self,
        job: &mut Job,
        last: Option<(Self, [DeviceMatrix; 2])>,
    ) -> Result<[DeviceMatrix; 2]> {
        let arrays = |scene: &Self| [Some(scene.source.values), scene.source.mask];
        let mut bound = [DeviceMatrix::default(); 2];
        for (k, own) in arrays(self).iter().enumerate() {
            let Some(own) = own else { continue };
            bound[k] = match last {
                Some((last, bound)) if arrays(&last)[k].is_some_and(|last| last.is_same(own)) => {
                    bound[k]
                }
                _ => own.bind(job)?,
            };
        }
        Ok(bound)
    }
}

impl Sieve {
    /// Lists each scene's points, thinned by its voxel unless that is 0, and for each further level by twice the
    /// last. The sieves are good for as long as the flight is kept.
    pub fn shake<const LEVELS: usize>(
        gpu: &Gpu,
        schedule: Schedule,
        scenes: &[Result<(Scene, f64)>],
    ) -> Result<(Vec<Result<[Self; LEVELS]>>, Flight)> {
        const { assert!(LEVELS < size_of::<Letter>() / 4) };
        let mut job = gpu.begin(schedule)?;
        let admitted: Vec<_> = scenes
            .iter()
            .map(|item| item.clone().and_then(|item| item.0.admit(&mut job).map(|()| item)))
            .collect();
        let cast = || admitted.iter().flatten().filter(|(scene, _)| scene.rows() != 0);
        let slots = |&(scene, voxel): &(Scene, f64)| {
            if voxel == 0.0 { 0 } else { 2 * scene.rows() }
        };
        let table_bytes = |item| 4 * LEVELS * slots(item) as usize;
        let table = job.scratch(cast().map(table_bytes).max().unwrap_or(0))?;
        let (mailbox, counters) =
            (job.mailbox(size_of::<Letter>() * cast().count())?, job.zeroed(8)?);

        let (mut sieves, mut last) = (Vec::new(), None);
        for item @ &(scene, voxel) in cast() {
            assert!(LEVELS == 1 || voxel != 0.0, "only thinning has levels");
            let (rows, [values, mask]) = (scene.rows(), scene.bind_after(&mut job, last)?);
            let sieve = Self {
                listed: job.scratch(4 * LEVELS * rows as usize)?,
                lengths: job.scratch(4 * LEVELS * Launch::RUNS as usize)?,
                mailbox: mailbox.at(size_of::<Letter>() * sieves.len()),
                slots: slots(item),
                wide: (scene.dtype() == DType::F64).into(),
                camera: scene.source.camera,
                crop: scene.crop,
                levels: LEVELS as u64,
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
                    job.clear_scratch(table..table + table_bytes(item) as u64)?;
                    job.launch(&CLAIM, Launch::covering(rows), sieve)?;
                }
                job.launch(&LIST, Launch::listing(rows), sieve)?;
            }
            sieves.push(sieve);
            last = Some((scene, [values, mask]));
        }

        let mut flight = job.submit()?;
        flight.wait()?;
        let letters = (0..).map(|number| flight.letter::<Letter>(size_of::<Letter>() * number));
        let mut listed = sieves.into_iter().zip(letters);
        let outcome = |item: Result<(Scene, f64)>| {
            let (scene, _) = item?;
            let own = if scene.rows() == 0 { None } else { listed.next() };
            let (sieve, [masked, kept @ ..]) = own.unwrap_or((Self::zeroed(), [0; 4]));
            scene.check_masked(masked)?;
            Ok(std::array::from_fn(|level| sieve.level(level as u64, kept[level])))
        };
        Ok((admitted.into_iter().map(outcome).collect(), flight))
    }

    /// One level's list, to be poured.
    fn level(self, level: u64, kept: u32) -> Self {
        Self {
            listed: self.listed + 4 * level * u64::from(self.rows),
            lengths: self.lengths + 4 * level * u64::from(Launch::RUNS),
            kept,
            ..self
        }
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
