//! Hands a lookup table to the counting kernels.

use bytemuck::{Pod, Zeroable};

use super::Table;
use crate::Result;
use crate::gpu::{Job, Kernel};

/// `CACHE_SLOTS` in `cuda/sphere.cuh`.
const CACHE_SLOTS: usize = 2048;

/// `Table` in `cuda/sphere.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct DeviceTable {
    cells: u64,
    entries: u64,
    entry_count: u32,
    side: u32,
    bins: u32,
    chord_squared: f32,
}
const _: () = assert!(size_of::<DeviceTable>() == 32);

impl Table {
    pub fn bind(&self, job: &mut Job) -> Result<DeviceTable> {
        Ok(DeviceTable {
            cells: self.cells.address(job)?,
            entries: self.entries.address(job)?,
            entry_count: self.entries.len() as u32,
            side: self.side,
            bins: self.points.len() as u32,
            chord_squared: self.chord_squared,
        })
    }

    fn lookup_bytes(&self) -> usize {
        self.cells.bytes() + self.entries.bytes()
    }

    /// Whether it is worth copying into every block's shared memory.
    pub fn is_small(&self) -> bool {
        self.lookup_bytes() <= 64 << 10
    }

    /// Of `kernels`, one for each value of `Kept`, the first whose shared memory fits in `room`
    /// bytes; and how many it needs.
    pub fn choose<'k>(&self, kernels: &'k [Kernel; 3], room: usize) -> (&'k Kernel, usize) {
        let (table, counts) = (self.lookup_bytes(), 4 * self.points.len());
        if self.is_small() && table + counts <= room {
            (&kernels[0], table + counts)
        } else if counts <= room {
            (&kernels[1], counts)
        } else {
            (&kernels[2], 8 * CACHE_SLOTS)
        }
    }
}
