//! Stored tensors of floats, and their packing as `f32`.

use std::collections::BTreeMap;

use half::{bf16, f16};

use super::Parsed;
use super::unread::quoted;
use crate::{Buffer, DType};

const MOST_TENSORS: usize = 1 << 14;
const LONGEST_NAME: usize = 256;
/// Tied and broadcast weights repeat what is stored. This allows eight uses of every `f32`.
const ELEMENTS_PER_BYTE: usize = 2;
/// What `DataParallel` and `torch.compile` put before each name.
const WRAPPERS: [&str; 2] = ["module.", "_orig_mod."];

/// A view of a storage of floats, as a file claims it. The offset and strides count elements.
pub(super) struct Tensor<'a> {
    pub storage: &'a [u8],
    pub dtype: DType,
    pub big_endian: bool,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

impl Tensor<'_> {
    /// The number of elements; it saturates.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |product, &length| product.saturating_mul(length))
    }

    fn pack(&self) -> Parsed<Buffer> {
        let (size, axes) = (self.dtype.size(), || self.shape.iter().zip(&self.strides));
        let last = axes().fold(self.offset, |last, (length, &stride)| {
            last.saturating_add(length.saturating_sub(1).saturating_mul(stride))
        });
        let held = self.storage.len() / size;
        if self.len() != 0 && last >= held {
            return Err(format!("it reaches element {last}, and its storage holds {held}"));
        }
        let packed = Buffer::host("its shape", DType::F32, &self.shape, |out| {
            for (index, element) in out.as_chunks_mut().0.iter_mut().enumerate() {
                let (_, at) = axes().rev().fold((index, self.offset), |(rest, at), (n, stride)| {
                    (rest / n, at + rest % n * stride)
                });
                *element = self.value(&self.storage[at * size..][..size]).to_ne_bytes();
            }
            Ok(())
        });
        packed.map_err(|error| error.to_string())
    }

    fn value(&self, element: &[u8]) -> f32 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match self.big_endian {
            true => element.iter().fold(0, append),
            false => element.iter().rev().fold(0, append),
        };
        match self.dtype {
            DType::F16 => f16::from_bits(bits as u16).to_f32(),
            DType::BF16 => bf16::from_bits(bits as u16).to_f32(),
            DType::F64 => f64::from_bits(bits) as f32,
            _ => f32::from_bits(bits as u32),
        }
    }
}

/// Packs the tensors of a file of `file_size` bytes. Entries that are `None` are left out.
pub(super) fn pack_all<'a>(
    entries: impl Iterator<Item = (&'a [u8], Parsed<Option<Tensor<'a>>>)>,
    file_size: usize,
) -> Parsed<BTreeMap<String, Buffer>> {
    let (mut packed, mut allowed) = (BTreeMap::new(), file_size.saturating_mul(ELEMENTS_PER_BYTE));
    for (name, tensor) in entries {
        let blame = |problem: String| format!("tensor {}: {problem}", quoted(name));
        let Some(tensor) = tensor.map_err(blame)? else { continue };
        allowed = allowed.checked_sub(tensor.len()).ok_or_else(|| {
            blame(format!(
                "its shape {:?} brings the weights to more than a file of {file_size} bytes holds",
                tensor.shape
            ))
        })?;
        let (name, buffer) = (bare(name).map_err(blame)?, tensor.pack().map_err(blame)?);
        if packed.insert(name.to_owned(), buffer).is_some() {
            return Err(blame("its name occurs twice".into()));
        }
        if packed.len() > MOST_TENSORS {
            return Err(format!("it has more than the limit of {MOST_TENSORS} tensors"));
        }
    }
    Ok(packed)
}

fn bare(name: &[u8]) -> Parsed<&str> {
    let text = Some(name).filter(|name| name.len() <= LONGEST_NAME).map(str::from_utf8);
    let Some(Ok(mut name)) = text else {
        return Err(format!("expected a name of at most {LONGEST_NAME} bytes of UTF-8"));
    };
    while let Some(rest) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
        name = rest;
    }
    Ok(name)
}

/// An error unless a [`Buffer`] can have this many axes.
pub(super) fn check_rank(axes: usize) -> Parsed<()> {
    const MOST_AXES: usize = 4;
    if axes > MOST_AXES {
        return Err(format!("it has {axes} axes; expected at most {MOST_AXES}"));
    }
    Ok(())
}
