//! Points and their normals on the host, as a network and the reader of its predictions both take them.

use crate::Result;
use crate::array::{Matrix, Rows};
use crate::math::{dot, narrow, sub};

pub(crate) struct OrientedRows<'a> {
    pub points: Rows<'a, 3>,
    normals: Rows<'a, 3>,
}

impl<'a> OrientedRows<'a> {
    pub fn new(points: &Matrix<'a>, normals: &Matrix<'a>) -> Result<Self> {
        Ok(Self { points: points.on_host()?, normals: normals.on_host()? })
    }

    /// From a pair's second point to its first.
    #[inline(always)]
    pub fn difference(&self, [i, j]: [u32; 2]) -> [f32; 3] {
        narrow(sub(self.points.reals(i), self.points.reals(j)))
    }

    /// Zero if it is not finite.
    #[inline(always)]
    pub fn normal(&self, row: u32) -> [f32; 3] {
        let normal = narrow(self.normals.reals(row));
        if dot(normal, normal).is_finite() { normal } else { [0.0; 3] }
    }
}
