//! Finds a network's layers among its named weights, and packs them as both back ends read them.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

use crate::array::{Kind, Matrix, WideRows};
use crate::{Buffer, DType, Error, Result, View, limits};

/// Of the point encoder's kernel, and of the pair network.
const MOST_LAYERS: usize = 8;
/// Outputs are worked out this many at a time.
pub(super) const PANEL: usize = 32;

/// `y = W x + b`. Its weights are rows of `stride()` numbers: the bias, and then one for each input.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Dense {
    pub start: u32,
    /// 0 if the layer is absent.
    pub inputs: u32,
    pub outputs: u32,
    /// Where the gains of a layer norm start, followed by its biases; 0 if it has none.
    pub norm: u32,
}

impl Dense {
    pub fn stride(&self) -> usize {
        (self.outputs as usize).next_multiple_of(PANEL)
    }
}

/// `skip(x) + second(relu(first(x)))`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Residual {
    pub first: Dense,
    pub second: Dense,
    pub skip: Dense,
}

/// `Layers` in `cuda/network.cu`. A copy of it leads the packed weights.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Layers {
    pub(super) kernel: [Dense; MOST_LAYERS],
    pub(super) residuals: [Residual; MOST_LAYERS],
    pub(super) local: Dense,
    pub(super) whole: Dense,
    pub last: Dense,
    pub(super) kernel_layers: u32,
    pub(super) residual_layers: u32,
    /// The most numbers that a row has at once: in the point encoder, and between a pair's layers.
    pub(super) point_width: u32,
    pub(super) pair_width: u32,
}
const _: () = assert!(size_of::<Layers>() == 576);

impl Layers {
    /// A point's features.
    pub(super) fn features(&self) -> usize {
        (self.local.outputs + self.whole.outputs) as usize
    }
}

struct Packer<'a> {
    given: BTreeMap<String, View<'a>>,
    packed: Vec<f32>,
    taken: Named,
}

pub(super) type Named = BTreeMap<String, Buffer>;

fn fault(name: &str, problem: String) -> Error {
    Error::input("weights", format!("`{name}` {problem}"))
}

impl Packer<'_> {
    fn has(&self, layer: &str) -> bool {
        self.given.contains_key(&format!("{layer}.weight"))
    }

    /// The rows of a tensor that must have `columns` columns, or be a vector of that length.
    fn take(
        &mut self,
        name: &str,
        columns: usize,
        is_vector: bool,
        most: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let view = self.given.remove(name).ok_or_else(|| {
            fault(name, "is missing; expected the weights of a CPPF network".into())
        })?;
        let fits = match *view.layout.shape() {
            [length] => is_vector && length == columns,
            [rows, length] => !is_vector && length == columns && (1..=most).contains(&rows),
            _ => false,
        };
        if !fits {
            let expected = if is_vector {
                format!("[{columns}]")
            } else {
                format!("[1 to {most}, {columns}]")
            };
            return Err(fault(
                name,
                format!("has the shape {:?}; expected {expected}", view.layout.shape()),
            ));
        }
        let matrix = Matrix::new("weights", view, columns, Kind::Real)?;
        let (reader, mut rows) =
            (WideRows::new(&matrix)?, vec![vec![0.0; columns]; matrix.rows() as usize]);
        (0..).zip(&mut rows).for_each(|(row, out)| reader.floats(row, 0, out));
        let flat = rows.concat();
        if let Some(weight) = flat.iter().find(|weight| !weight.is_finite()) {
            return Err(fault(name, format!("holds {weight}; expected finite numbers")));
        }
        let copy = Buffer::host("weights", DType::F32, view.layout.shape(), |out| {
            out.copy_from_slice(bytemuck::cast_slice(&flat));
            Ok(())
        })?;
        self.taken.insert(name.into(), copy);
        Ok(rows)
    }

    fn vector(&mut self, name: &str, length: u32) -> Result<()> {
        let rows = self.take(name, length as usize, true, 1)?;
        self.push(rows.into_iter().flatten());
        Ok(())
    }

    fn push(&mut self, row: impl Iterator<Item = f32>) {
        let start = self.packed.len();
        self.packed.extend(row);
        self.packed.resize(start + (self.packed.len() - start).next_multiple_of(PANEL), 0.0);
    }

    fn dense(&mut self, layer: &str, inputs: u32, most: usize) -> Result<Dense> {
        let (start, rows) = (
            self.packed.len() as u32,
            self.take(&format!("{layer}.weight"), inputs as usize, false, most)?,
        );
        self.vector(&format!("{layer}.bias"), rows.len() as u32)?;
        (0..inputs as usize).for_each(|input| self.push(rows.iter().map(|row| row[input])));
        Ok(Dense { start, inputs, outputs: rows.len() as u32, norm: 0 })
    }

    fn normed(&mut self, dense: Dense, layer: &str) -> Result<Dense> {
        let norm = self.packed.len() as u32;
        ["weight", "bias"]
            .iter()
            .try_for_each(|part| self.vector(&format!("{layer}.{part}"), dense.outputs))?;
        Ok(Dense { norm, ..dense })
    }

    fn point_encoder(&mut self, layers: &mut Layers) -> Result<()> {
        let (conv, mut width) = ("point_encoder.spconvs.0", 6);
        for (number, layer) in layers.kernel.iter_mut().enumerate() {
            *layer = self.dense(&format!("{conv}.kernel.{}", 3 * number), width, limits::WIDTH)?;
            (width, layers.kernel_layers) = (layer.outputs, number as u32 + 1);
            layers.point_width = layers.point_width.max(width);
            let norm = format!("{conv}.kernel.{}", 3 * number + 1);
            if !self.has(&norm) {
                break;
            }
            *layer = self.normed(*layer, &norm)?;
        }
        let local = self.dense(&format!("{conv}.outnet"), 2 * width, limits::WIDTH)?;
        layers.local = self.normed(local, &format!("{conv}.layer_norm"))?;
        layers.whole = self.dense("point_encoder.aggrs.0.linear", local.outputs, limits::WIDTH)?;
        layers.point_width =
            layers.point_width.max(local.outputs).max(layers.whole.outputs).max(2 * width);
        Ok(())
    }

    fn pair_network(&mut self, layers: &mut Layers) -> Result<()> {
        let mut width = 2 * layers.features() as u32 + 4;
        for (number, layer) in layers.residuals.iter_mut().enumerate() {
            let name = |part: &str| format!("ppf_encoder.res_layers.{number}.{part}");
            if number != 0 && !self.has(&name("fc1")) {
                break;
            }
            layer.first = self.dense(&name("fc1"), width, limits::WIDTH)?;
            layer.second = self.dense(&name("fc2"), layer.first.outputs, limits::WIDTH)?;
            if self.has(&name("fc0")) || layer.second.outputs != width {
                layer.skip = self.dense(&name("fc0"), width, limits::WIDTH)?;
            }
            width = layer.second.outputs;
            if layer.skip.inputs != 0 && layer.skip.outputs != width {
                return Err(fault(
                    &name("fc0"),
                    format!("has {} outputs; expected {width}, as fc2 has", layer.skip.outputs),
                ));
            }
            (layers.residual_layers, layers.pair_width) =
                (number as u32 + 1, layers.pair_width.max(width).max(layer.first.outputs));
        }
        layers.last = self.dense("ppf_encoder.final", width, 4 * limits::BINS + 5)?;
        Ok(())
    }
}

/// Every weight must belong to a layer, or the network would not be the one that was trained.
pub(super) fn pack(given: BTreeMap<String, View>) -> Result<(Layers, Vec<f32>, Named)> {
    let (mut layers, header) = (Layers::default(), size_of::<Layers>() / 4);
    let mut packer =
        Packer { given, packed: vec![0.0; header.next_multiple_of(PANEL)], taken: Named::new() };
    packer.point_encoder(&mut layers)?;
    packer.pair_network(&mut layers)?;
    if let Some(name) = packer.given.keys().next() {
        return Err(fault(name, "belongs to no layer of a CPPF network that rotvote knows".into()));
    }
    // So that a panel can be read from any output of the last layer on.
    packer.packed.extend([0.0; PANEL]);
    packer.packed[..header]
        .copy_from_slice(bytemuck::cast_slice(bytemuck::cast_slice::<_, u32>(&[layers])));
    Ok((layers, packer.packed, packer.taken))
}
