//! An engine's copies of models on its GPU.

use bytemuck::{Pod, Zeroable, cast_slice};

use super::field::Grid;
use super::{Model, Prepared};
use crate::Result;
use crate::gpu::Job;
use crate::tables::Copies;

/// `Shape` in `cuda/field.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct DeviceShape {
    samples: u64,
    nearest: u64,
    edges: u64,
    grid: Grid,
    count: u32,
    unsigned: u32,
}

/// `Table` in `cuda/features.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct DeviceTable {
    anchors: u64,
    starts: u64,
    entries: u64,
    phases: u64,
    count: u64,
}

impl Copies {
    /// The model's parts, and the address of its symmetries' turns.
    pub fn bind(
        &mut self,
        job: &mut Job,
        model: &Model,
        unsigned: bool,
        phases: u64,
    ) -> Result<(DeviceShape, DeviceTable, u64)> {
        let (Prepared { surface, field, table, turns, .. }, copies) =
            (&*model.0, self.of(&model.0));
        let shape = DeviceShape {
            samples: job.constant(cast_slice(&surface.samples), &copies[0])?,
            nearest: job.constant(cast_slice(&field.nearest), &copies[1])?,
            edges: job.constant(cast_slice(&field.edges), &copies[2])?,
            grid: field.grid,
            count: surface.samples.len() as u32,
            unsigned: unsigned.into(),
        };
        let table = DeviceTable {
            anchors: job.constant(cast_slice(&table.anchors), &copies[3])?,
            starts: job.constant(cast_slice(&table.starts), &copies[4])?,
            entries: job.constant(cast_slice(&table.entries), &copies[5])?,
            count: table.anchors.len() as u64,
            phases,
        };
        Ok((shape, table, job.constant(cast_slice(turns), &copies[6])?))
    }
}
