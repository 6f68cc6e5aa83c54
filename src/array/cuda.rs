//! Makes views readable by a GPU job: device data is checked, and host data is uploaded.

use bytemuck::{Pod, Zeroable};

use super::layout::MAX_RANK;
use super::view::Place;
use super::{Layout, Matrix, View};
use crate::gpu::Job;
use crate::{Error, Result};

/// `Matrix` in `cuda/array.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(crate) struct DeviceMatrix {
    data: u64,
    row_stride: i64,
    column_stride: i64,
    pub rows: u32,
    format: u16,
    element_size: u16,
}
const _: () = assert!(size_of::<DeviceMatrix>() == 32);

impl View<'_> {
    /// Checks device data and orders `job` after its stream. Admit every input before binding one.
    pub(crate) fn admit(&self, job: &mut Job, argument: &'static str) -> Result<()> {
        let Place::Device { address, stream, owner } = self.place else { return Ok(()) };
        if self.layout.len() == 0 || owner == Some(job.gpu.ordinal()) {
            return Ok(());
        }
        let size = self.dtype.size() as i64;
        let at = |offset: isize| address.checked_add_signed((offset as i64).checked_mul(size)?);
        let span = self.layout.span().and_then(|span| Some(at(span.start)?..at(span.end)?));
        let span = span.ok_or_else(|| {
            Error::input(argument, "its shape and strides reach outside the address space")
        })?;
        job.check_memory(argument, address, span)?;
        if address % size as u64 != 0 {
            let problem = format!("the pointer {address:#x} is not aligned for {}", self.dtype);
            return Err(Error::input(argument, problem));
        }
        stream.map_or(Ok(()), |stream| job.follow(argument, stream.here(argument)?))
    }

    /// Uploads a host view, packed, to `target`.
    pub(crate) fn upload_to(&self, job: &mut Job, target: u64) -> Result<()> {
        job.upload(target, self.layout.len(), self.dtype.size(), |first, out| self.pack(first, out))
    }

    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.place, Place::Host(_))
    }

    /// The address and the strides in bytes with which a kernel reads this admitted view.
    pub(crate) fn bind(&self, job: &mut Job) -> Result<(u64, [i64; MAX_RANK])> {
        let size = self.dtype.size();
        let (address, layout) = match self.place {
            Place::Device { address, .. } => (address, self.layout),
            Place::Host(_) => {
                let target = job.scratch(self.layout.len() * size)?;
                self.upload_to(job, target)?;
                (target, Layout::packed(self.layout.shape()))
            }
        };
        // Only the stride of an axis of length 1 can overflow, and it is multiplied by 0.
        Ok((address, layout.padded().1.map(|stride| (stride as i64).wrapping_mul(size as i64))))
    }
}

impl Matrix<'_> {
    /// Whether both are the same elements of the same memory.
    pub(crate) fn is_same(&self, other: &Matrix) -> bool {
        let (own, other) = (self.view(), other.view());
        (own.place, own.dtype, own.layout.padded())
            == (other.place, other.dtype, other.layout.padded())
    }

    pub(crate) fn admit(&self, job: &mut Job) -> Result<()> {
        self.view().admit(job, self.argument)
    }

    pub(crate) fn bind(&self, job: &mut Job) -> Result<DeviceMatrix> {
        let (data, [row_stride, column_stride, ..]) = self.view().bind(job)?;
        let dtype = self.view().dtype;
        let (format, element_size) = (dtype as u16, dtype.size() as u16);
        Ok(DeviceMatrix {
            data,
            row_stride,
            column_stride,
            rows: self.rows(),
            format,
            element_size,
        })
    }
}
