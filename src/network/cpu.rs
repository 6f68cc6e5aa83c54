//! The network on the CPU, 32 rows at a time, with the arithmetic of `cuda/network.cu`.

use fearless_simd::{Simd, dispatch};

use super::tile::{apply, layer_norm, rectify, tile};
use super::{Inputs, Network};
use crate::array::zeroed;
use crate::cloud::{self, NONE, OrientedRows, Wanted};
use crate::cpu::Cpu;
use crate::math::{TINY, dot, normalise, scale, sub};
use crate::warp::{Tile, WARP, fold};
use crate::{Buffer, DType, Result, votes};

/// Points, and pairs, in one thread's task.
const POINTS: usize = 16;
const PAIRS: usize = 32 * WARP;

struct Reader<'a> {
    network: &'a Network,
    cloud: OrientedRows<'a>,
}

impl Reader<'_> {
    /// Writes a point's own features, and then what it offers to those of the whole cloud.
    #[inline(always)]
    fn encode(
        &self,
        simd: impl Simd,
        row: u32,
        near: &[u32],
        [x, y]: &mut [Tile; 2],
        out: &mut [f32],
    ) {
        let (layers, weights) = (&self.network.layers, &*self.network.weights);
        let near = &near[..near.partition_point(|&other| other != NONE)];
        let mut sums = [[0.0; WARP]; 3];
        for (place, &other) in near.iter().enumerate() {
            sums.iter_mut()
                .zip(self.cloud.difference([other, row]))
                .for_each(|(sums, part)| sums[place % WARP] += part);
        }
        let middle = scale(
            1.0 / near.len() as f32,
            [fold(simd, &sums[0]), fold(simd, &sums[1]), fold(simd, &sums[2])],
        );
        let mut mixed = vec![[0f32; 2]; layers.local.inputs as usize / 2];
        for near in near.chunks(WARP) {
            let mut signals = [[0.0; 2]; WARP];
            for (lane, &other) in near.iter().enumerate() {
                let way = self.cloud.difference([other, row]);
                let sides = [sub(middle, way), way, scale(-1.0, middle)];
                let lengths = [0, 1, 2].map(|k| dot(sides[k], sides[k]).sqrt());
                for (k, next) in [(0, 1), (1, 2), (2, 0)] {
                    (x[k][lane], x[3 + k][lane]) = (
                        lengths[k],
                        dot(sides[k], sides[next]) / (lengths[k] * lengths[next] + TINY),
                    );
                }
                signals[lane] = [lengths[1], dot(self.cloud.normal(other), self.cloud.normal(row))];
            }
            for layer in &layers.kernel[..layers.kernel_layers as usize] {
                apply::<_, false>(simd, weights, layer, x, y);
                std::mem::swap(x, y);
                if layer.norm != 0 {
                    layer_norm(simd, weights, layer, x);
                    rectify(layer, x);
                }
            }
            for (lane, signal) in signals[..near.len()].iter().enumerate() {
                for (mixed, kernel) in mixed.iter_mut().zip(x.iter()) {
                    *mixed = [
                        kernel[lane].mul_add(signal[0], mixed[0]),
                        kernel[lane].mul_add(signal[1], mixed[1]),
                    ];
                }
            }
        }
        x.iter_mut().zip(mixed.as_flattened()).for_each(|(x, &value)| *x = [value; WARP]);
        apply::<_, false>(simd, weights, &layers.local, x, y);
        layer_norm(simd, weights, &layers.local, y);
        apply::<_, false>(simd, weights, &layers.whole, y, x);
        let values = y[..layers.local.outputs as usize].iter().chain(x.iter());
        out.iter_mut().zip(values).for_each(|(out, lanes)| *out = lanes[0]);
    }

    /// Every point's features. A hole's own are zero.
    fn features(&self, cpu: &Cpu, neighbours: &[u32]) -> Result<Vec<f32>> {
        let (layers, k) = (&self.network.layers, self.network.knn as usize);
        let (width, local) = (layers.features(), layers.local.outputs as usize);
        let mut features = zeroed(width * self.cloud.points.len() as usize)?;
        cpu.for_each(features.chunks_mut(POINTS * width).enumerate(), |(task, features)| {
            let tiles = &mut [0; 2].map(|_| tile(layers.point_width as usize));
            dispatch!(cpu.level, simd => for (row, out) in (task * POINTS..).zip(features.chunks_mut(width)) {
                match &neighbours[row * k..][..k] {
                    [NONE, ..] => out[local..].fill(f32::NEG_INFINITY),
                    near => self.encode(simd, row as u32, near, tiles, out),
                }
            });
        });
        // A point whose numbers overflowed must not spoil the others.
        let mut whole = vec![f32::MIN; width - local];
        for offers in features.chunks(width).map(|own| &own[local..]) {
            whole
                .iter_mut()
                .zip(offers)
                .filter(|(_, offer)| offer.is_finite())
                .for_each(|(most, &offer)| *most = most.max(offer + 0.0));
        }
        features.chunks_mut(width).for_each(|own| own[local..].copy_from_slice(&whole));
        Ok(features)
    }

    /// Leaves the last hidden layer of `pairs` in the first tile.
    #[inline(always)]
    fn pair(
        &self,
        simd: impl Simd,
        features: &[f32],
        pairs: impl Iterator<Item = [u64; 2]>,
        [x, inner, other]: &mut [Tile; 3],
    ) {
        let (layers, weights, width) =
            (&self.network.layers, &*self.network.weights, self.network.layers.features());
        for (lane, [i, j]) in pairs.enumerate() {
            let (way, [a, b]) = (
                self.cloud.difference([i as u32, j as u32]),
                [i, j].map(|end| self.cloud.normal(end as u32)),
            );
            let (axis, length) = match normalise(way) {
                (axis, true) => (axis, dot(way, way).sqrt()),
                _ => ([0.0; 3], 0.0),
            };
            let parts = [
                &features[i as usize * width..][..width],
                &features[j as usize * width..][..width],
                &[dot(a, axis), dot(b, axis), dot(a, b), length],
            ];
            for (x, part) in x.chunks_mut(width).zip(&parts[..2]) {
                x.iter_mut().zip(*part).for_each(|(x, &value)| x[lane] = value);
            }
            x[2 * width..].iter_mut().zip(parts[2]).for_each(|(x, &value)| x[lane] = value);
        }
        for layer in &layers.residuals[..layers.residual_layers as usize] {
            apply::<_, false>(simd, weights, &layer.first, x, inner);
            rectify(&layer.first, inner);
            if layer.skip.inputs != 0 {
                apply::<_, false>(simd, weights, &layer.skip, x, other);
                std::mem::swap(x, other);
            }
            apply::<_, true>(simd, weights, &layer.second, inner, x);
        }
    }
}

/// Each pair's last hidden layer, or with `last` the outputs. Every index must be in range.
pub(crate) fn run(
    cpu: &Cpu,
    network: &Network,
    inputs: &Inputs,
    neighbours: &[u32],
    last: bool,
) -> Result<Buffer> {
    let reader = Reader { network, cloud: OrientedRows::new(&inputs.points, &inputs.normals)? };
    let (layers, pairs) = (&network.layers, inputs.pairs.on_host::<2>()?);
    let columns = if last { layers.last.outputs } else { layers.last.inputs } as usize;
    Buffer::host("pairs", DType::F32, &[inputs.ballot().drawn as usize, columns], |out| {
        let features = reader.features(cpu, neighbours)?;
        cpu.for_each(bytemuck::cast_slice_mut::<_, f32>(out).chunks_mut(PAIRS * columns).enumerate(), |(task, out)| {
            let tiles = &mut [0; 3].map(|_| tile((2 * layers.features() + 4).max(layers.pair_width as usize).max(columns)));
            dispatch!(cpu.level, simd => for (first, out) in (task * PAIRS..).step_by(WARP).zip(out.chunks_mut(WARP * columns)) {
                reader.pair(simd, &features, (first..first + out.len() / columns).map(|row| pairs.indices(row as u32)), tiles);
                let [hidden, outputs, _] = &mut *tiles;
                if last {
                    apply::<_, false>(simd, &network.weights, &layers.last, hidden, outputs);
                }
                for (lane, out) in out.chunks_mut(columns).enumerate() {
                    out.iter_mut().zip(if last { outputs.iter() } else { hidden.iter() }).for_each(|(out, lanes)| *out = lanes[lane]);
                }
            });
        });
        Ok(())
    })
}

pub(super) fn outputs(cpu: &Cpu, network: &Network, inputs: &Inputs) -> Result<Buffer> {
    if inputs.ballot().drawn != 0 {
        votes::cpu::Reader::check(&inputs.ballot(), &[])?;
    }
    let [mut neighbours, _] =
        cloud::cpu::survey(cpu, &inputs.points, Wanted::neighbours(network.knn))?;
    run(cpu, network, inputs, neighbours.host_mut(), true)
}
