//! Random permutations, subsamples, and copies onto the engine's device.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use crate::engine::Backend;
use crate::random::{Key, Permutation};
use crate::{Buffer, Engine, Error, Result, View, limits};

impl Engine {
    /// The first `keep` entries, or all if there are no more, of a random permutation of `0..n`, as
    /// `u32`.
    ///
    /// The permutation depends only on `n` and `seed`, on every back end and in every version. The
    /// time depends only on `keep`.
    ///
    /// ```
    /// let mut rows = rotvote::Engine::auto()?.randperm(5, 5, 7)?.to_vec::<u32>()?;
    /// rows.sort();
    /// assert_eq!(rows, [0, 1, 2, 3, 4]);
    /// # Ok::<(), rotvote::Error>(())
    /// ```
    pub fn randperm(&mut self, n: usize, keep: usize, seed: u64) -> Result<Buffer> {
        let order = Permutation::new(limits::check("n", n, "rows", limits::ROWS)?, Key::new(seed));
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::randperm(cpu, order, keep.min(n)),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::randperm(gpu, order, keep.min(n)),
        }
    }

    /// The rows that a job with this `subsample` and `seed` draws: those that [`Engine::randperm`]
    /// lists, or all rows in their order if there are no more than `keep`. Rows are the first axis,
    /// so give flat pairs the shape `[n, 2]`, and drop a leading axis of 1, with [`View::reshape`].
    ///
    /// ```
    /// # use rotvote::*;
    /// let (mut engine, tens) = (Engine::auto()?, [0u32, 10, 20, 30, 40]);
    /// let rows = engine.randperm(5, 2, 7)?.to_vec::<u32>()?;
    /// assert_eq!(engine.subsample(&tens, 2, 7)?.to_vec::<u32>()?, [10 * rows[0], 10 * rows[1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn subsample<'a>(
        &mut self,
        array: impl Into<View<'a>>,
        keep: usize,
        seed: u64,
    ) -> Result<Buffer> {
        let view = array.into();
        view.layout.checked("array")?.len_within_limit("array")?;
        let mut shape = view.layout.shape().to_vec();
        let Some(rows) = shape.first_mut() else {
            return Err(Error::input("array", "it has no axes; expected at least one"));
        };
        let length = limits::check("array", *rows, "rows", limits::ELEMENTS)?;
        let (order, kept) = Permutation::subsample(length, keep, Key::new(seed));
        *rows = kept as usize;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::gather(cpu, &view, order, &shape),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::gather(gpu, &view, order, &shape),
        }
    }

    /// A packed copy of `array` on this engine's device, for inputs that several calls share.
    ///
    /// ```
    /// # use rotvote::*;
    /// let points = Engine::auto()?.upload(&[[1.0f32, 2.0, 3.0]; 5])?;
    /// assert_eq!((points.shape(), points.dtype()), (&[5, 3][..], DType::F32));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn upload<'a>(&mut self, array: impl Into<View<'a>>) -> Result<Buffer> {
        self.subsample(array, usize::MAX, 0)
    }
}
