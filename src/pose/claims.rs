//! Which points belong to an instance. `cuda/claims.cuh` is the same, bit for bit.
//!
//! A point's rate is the share of the pairs that start at it whose circles pass the centre. Chance gives
//! every nearby point some, so a point is claimed only if its rate is not far below the usual one.

use fearless_simd::dispatch;

use super::circle::Circle;
use super::reader::Reader;
use crate::cpu::Cpu;
use crate::math::rounded;

/// The pairs that start at a point: those that pass, and all.
pub(super) type Record = [u32; 2];

pub(super) struct Claims<'a> {
    records: &'a [Record],
    /// The sum of the rates of the passing pairs' first points, and their number.
    rates: u64,
    passes: u64,
}

/// In 65,536ths.
fn rate([passes, all]: Record) -> u64 {
    rounded(65_536.0 * (passes as f32 / all.max(1) as f32)).into()
}

impl<'a> Claims<'a> {
    /// `records` has room for every point.
    pub fn new(
        cpu: &Cpu,
        reader: &Reader,
        circles: &[Circle],
        (centre, band): ([f32; 3], f32),
        records: &'a mut [Record],
    ) -> Self {
        records.fill([0; 2]);
        dispatch!(cpu.level, _ => for (row, circle) in (0..).zip(circles) {
            let [passes, all] = &mut records[reader.pair(row)[0] as usize];
            *passes += u32::from(circle.passes(centre, band));
            *all += u32::from(circle.weight > 0.0);
        });
        let rates = records.iter().map(|&record| u64::from(record[0]) * rate(record)).sum();
        Self { rates, passes: records.iter().map(|record| u64::from(record[0])).sum(), records }
    }

    pub fn has(&self, point: u32) -> bool {
        10 * rate(self.records[point as usize]) * self.passes > 3 * self.rates
    }

    /// Sets aside the pairs that have a claimed point, or that pass within `reach` of `centre`.
    pub fn peel(
        &self,
        cpu: &Cpu,
        reader: &Reader,
        circles: &mut [Circle],
        centre: [f32; 3],
        reach: f32,
    ) {
        dispatch!(cpu.level, _ => for (row, circle) in (0..).zip(circles) {
            let [i, j] = reader.pair(row);
            if circle.weight > 0.0 && (self.has(i) || self.has(j) || circle.passes(centre, reach)) {
                circle.weight = -circle.weight;
            }
        });
    }
}
