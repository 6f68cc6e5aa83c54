//! The owned array that stages return.

use std::fmt;

use bytemuck::Zeroable;

use super::element::private::Token;
use super::view::Place;
use super::{DType, Layout, Row, View};
#[cfg(feature = "cuda")]
use crate::gpu::{Gpu, Memory};
use crate::{Error, Result};

/// A packed, row-major array that the caller owns, on the device of the engine that made it.
///
/// Its contents are complete when it is returned, and no later call changes them. Pass `&buffer` to
/// any job. Dropping one on a GPU waits for the work that is queued on that GPU.
pub struct Buffer {
    storage: Storage,
    dtype: DType,
    layout: Layout,
}

enum Storage {
    /// Words, so that every element type is aligned.
    Host(Vec<u64>),
    #[cfg(feature = "cuda")]
    Device(Memory),
}

/// `len` zeros, or an error where `vec!` would abort.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
        memory: "host",
        bytes: len.saturating_mul(size_of::<T>()),
    })
}

impl Buffer {
    /// A host buffer that starts as zeros and is then given to `fill`.
    pub(crate) fn host(
        argument: &'static str,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let layout = Layout::packed(shape).checked(argument)?;
        let bytes = (layout.len_within_limit(argument)? as usize).saturating_mul(dtype.size());
        let mut words = zeroed(bytes.div_ceil(8))?;
        fill(&mut bytemuck::cast_slice_mut(&mut words)[..bytes])?;
        Ok(Self { storage: Storage::Host(words), dtype, layout })
    }

    /// A device buffer whose memory is given to `fill`, unless it is empty. `fill` must have
    /// written all of it by the time it returns.
    #[cfg(feature = "cuda")]
    pub(crate) fn device(
        gpu: &Gpu,
        argument: &'static str,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&Memory) -> Result<()>,
    ) -> Result<Self> {
        let layout = Layout::packed(shape).checked(argument)?;
        let memory = gpu.output(layout.len_within_limit(argument)? as usize * dtype.size())?;
        if layout.len() != 0 {
            fill(&memory)?;
        }
        Ok(Self { storage: Storage::Device(memory), dtype, layout })
    }

    /// A host buffer of `u32`.
    pub(crate) fn of_words(argument: &'static str, shape: &[usize], words: &[u32]) -> Result<Self> {
        Self::host(argument, DType::U32, shape, |out| {
            out.copy_from_slice(bytemuck::cast_slice(words));
            Ok(())
        })
    }

    /// The elements of a host buffer.
    pub(crate) fn host_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        match &mut self.storage {
            Storage::Host(words) => &mut bytemuck::cast_slice_mut(words)[..self.layout.len()],
            #[cfg(feature = "cuda")]
            Storage::Device(_) => panic!("not a host buffer"),
        }
    }

    /// A device buffer that the caller must fill, at its [`Buffer::address`], before handing it out.
    #[cfg(feature = "cuda")]
    pub(crate) fn unfilled(
        gpu: &Gpu,
        argument: &'static str,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::device(gpu, argument, dtype, shape, |_| Ok(()))
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn address(&self) -> u64 {
        self.device_address().unwrap_or(0)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The device pointer, for your own kernels; `None` if the buffer is on the host.
    pub fn device_address(&self) -> Option<u64> {
        match &self.storage {
            Storage::Host(_) => None,
            #[cfg(feature = "cuda")]
            Storage::Device(memory) => Some(memory.address()),
        }
    }

    /// The host pointer, through which other libraries may read and write the buffer for as long as it lives,
    /// even if it moves; `None` if the buffer is on a GPU.
    pub fn host_address(&mut self) -> Option<*mut u8> {
        match &mut self.storage {
            Storage::Host(words) => Some(words.as_mut_ptr().cast()),
            #[cfg(feature = "cuda")]
            Storage::Device(_) => None,
        }
    }

    /// A copy on the host: as elements (`to_vec::<f32>()`), or as rows of the last axis
    /// (`to_vec::<[f32; 3]>()`). The element type must be the buffer's.
    pub fn to_vec<R: Row>(&self) -> Result<Vec<R>> {
        let last = self.shape().last().copied().filter(|&last| last != 0);
        if R::dtype(Token) != self.dtype || R::width(Token).is_some_and(|width| Some(width) != last)
        {
            let wanted = std::any::type_name::<R>();
            let problem = format!("it holds {} {:?}, not {wanted}", self.dtype, self.shape());
            return Err(Error::input("buffer", problem));
        }
        let (len, bytes) = (self.layout.len(), self.layout.len() * self.dtype.size());
        let (len, mut rows) = (len / R::width(Token).unwrap_or(1), Vec::<R>::new());
        rows.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { memory: "host", bytes })?;
        // SAFETY: there is room for `len` rows, which are `bytes` bytes, and any bits are a row.
        let out = unsafe {
            rows.as_mut_ptr().write_bytes(0, len);
            rows.set_len(len);
            std::slice::from_raw_parts_mut(rows.as_mut_ptr().cast::<u8>(), bytes)
        };
        match &self.storage {
            Storage::Host(words) => out.copy_from_slice(&bytemuck::cast_slice(words)[..out.len()]),
            #[cfg(feature = "cuda")]
            Storage::Device(memory) => memory.download(out)?,
        }
        Ok(rows)
    }
}

impl<'a> From<&'a Buffer> for View<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        let place = match &buffer.storage {
            Storage::Host(words) => Place::Host(words.as_ptr().cast()),
            #[cfg(feature = "cuda")]
            Storage::Device(memory) => Place::Device {
                address: memory.address(),
                stream: None,
                owner: Some(memory.ordinal()),
            },
        };
        // SAFETY: the storage was sized for this layout.
        unsafe { Self::new(place, buffer.dtype, buffer.layout) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.device_address().is_some() { "device" } else { "host" };
        write!(f, "Buffer({} {:?} on the {place})", self.dtype, self.shape())
    }
}
