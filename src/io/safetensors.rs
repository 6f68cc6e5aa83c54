//! The safetensors format: the length of a JSON header, the header, and packed little-endian data.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::Parsed;
use super::tensor::{Tensor, check_rank, pack_all};
use super::unread::{Unread, quoted};
use super::zip;
use crate::{Buffer, DType};

/// A tensor takes about 100 bytes of it.
const LONGEST_HEADER: usize = 1 << 21;

/// The tensors of floats, by name.
pub(super) fn parse(bytes: &[u8]) -> Parsed<BTreeMap<String, Buffer>> {
    if bytes.starts_with(zip::MAGIC) {
        return Err("it is a zip archive such as .pth or .npz; expected safetensors".into());
    }
    let text = Unread::at(bytes, 0, "the safetensors header").counted(8)?;
    if text.len() > LONGEST_HEADER {
        let length = text.len();
        return Err(format!("its header has {length} bytes; expected at most {LONGEST_HEADER}"));
    }
    let header: Map<String, Value> = serde_json::from_slice(text).map_err(|error| {
        // The parser's own message can quote the header, however long it is.
        format!("its header is damaged near byte {}; expected a JSON object", error.column())
    })?;
    let data = &bytes[8 + text.len()..];
    let entries = header.iter().filter(|(name, _)| *name != "__metadata__");
    pack_all(entries.map(|(name, entry)| (name.as_bytes(), tensor(entry, data))), bytes.len())
}

/// `None` if it holds integers.
fn tensor<'a>(entry: &Value, data: &'a [u8]) -> Parsed<Option<Tensor<'a>>> {
    let dtype = match entry["dtype"].as_str().ok_or("it has no `dtype`")? {
        "F16" => DType::F16,
        "BF16" => DType::BF16,
        "F32" => DType::F32,
        "F64" => DType::F64,
        "BOOL" | "I8" | "I16" | "I32" | "I64" | "U8" | "U16" | "U32" | "U64" => return Ok(None),
        other => {
            let other = quoted(other.as_bytes());
            return Err(format!("its type is {other}; expected F16, BF16, F32 or F64"));
        }
    };
    let shape = counts(entry, "shape")?;
    check_rank(shape.len())?;
    let [start, end] = counts(entry, "data_offsets")?[..] else {
        return Err("its `data_offsets` are not a start and an end".into());
    };
    let storage = data.get(start..end).ok_or_else(|| {
        let held = data.len();
        format!("it lies at bytes {start}..{end} of {held}; the file is truncated or damaged")
    })?;
    let stride = |axis: usize| shape[axis + 1..].iter().copied().fold(1, usize::saturating_mul);
    let strides = (0..shape.len()).map(stride).collect();
    let tensor = Tensor { storage, dtype, big_endian: false, offset: 0, shape, strides };
    let (needed, held) = (tensor.len().saturating_mul(dtype.size()), storage.len());
    if needed != held {
        return Err(format!(
            "its shape {:?} needs {needed} bytes, and it has {held}",
            tensor.shape
        ));
    }
    Ok(Some(tensor))
}

fn counts(entry: &Value, key: &str) -> Parsed<Vec<usize>> {
    let count = |item: &Value| usize::try_from(item.as_u64()?).ok();
    let counts = entry[key].as_array().and_then(|items| items.iter().map(count).collect());
    counts.ok_or_else(|| format!("its `{key}` is not a list of whole numbers from 0"))
}
