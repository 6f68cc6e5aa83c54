//! A state dict as `torch.save` writes it: a zip archive of one pickle and a file for each storage.

use std::collections::BTreeMap;

use super::Parsed;
use super::pickle::{Global, ONLY_WEIGHTS, Pickle, Value};
use super::tensor::{Tensor, check_rank, pack_all};
use super::unread::quoted;
use super::zip::{self, Entry};
use crate::Buffer;

/// The keys under which training scripts keep the weights.
const WRAPPERS: [&[u8]; 3] = [b"state_dict", b"model_state_dict", b"model"];
const SAVE_AGAIN: &str = "Load it in PyTorch 1.6 or later and write it again with torch.save";

/// The tensors of floats, by name.
pub(super) fn parse(bytes: &[u8]) -> Parsed<BTreeMap<String, Buffer>> {
    let archive = Archive::open(bytes)?;
    let pickle = Pickle::parse(archive.file(b"data.pkl")?)?;
    let entries = state_dict(&pickle)?.map(|(name, value)| match value {
        Value::Tensor(arguments) => (name, tensor(&archive, &pickle, arguments)),
        _ => (name, Ok(None)),
    });
    let weights = pack_all(entries, bytes.len())?;
    if weights.is_empty() {
        let keys: Vec<_> = state_dict(&pickle)?.take(6).map(|(key, _)| quoted(key)).collect();
        let keys = keys.join(", ");
        return Err(format!("it has no tensor of floats under its keys [{keys}]; {ONLY_WEIGHTS}"));
    }
    Ok(weights)
}

struct Archive<'a> {
    entries: BTreeMap<&'a [u8], Entry<'a>>,
    /// The folder that holds everything. PyTorch names it after the file, when it has a name.
    root: &'a [u8],
    big_endian: bool,
}

impl<'a> Archive<'a> {
    fn open(bytes: &'a [u8]) -> Parsed<Self> {
        if bytes.starts_with(&[0x80]) {
            return Err(format!(
                "it is a bare pickle, such as PyTorch's legacy format; expected its zip format. \
                 {SAVE_AGAIN}"
            ));
        }
        if !bytes.starts_with(zip::MAGIC) {
            let start = quoted(&bytes[..bytes.len().min(16)]);
            return Err(format!("it starts with {start}; expected a zip archive from torch.save"));
        }
        let entries = zip::entries(bytes)?;
        let roots = entries.keys().filter_map(|name| name.strip_suffix(b"data.pkl"));
        let root = roots
            .filter(|root| root.is_empty() || root.ends_with(b"/"))
            .min_by_key(|root| root.len())
            .ok_or("it is a zip archive without data.pkl; expected one from torch.save")?;
        let mut archive = Self { entries, root, big_endian: false };
        if archive.entry(b"constants.pkl").is_some() {
            return Err(format!("it is a TorchScript model; {ONLY_WEIGHTS}"));
        }
        archive.big_endian = archive.entry(b"byteorder").is_some()
            && archive.file(b"byteorder")?.starts_with(b"big");
        Ok(archive)
    }

    fn entry(&self, name: &[u8]) -> Option<&Entry<'a>> {
        self.entries.get(&[self.root, name].concat()[..])
    }

    fn file(&self, name: &[u8]) -> Parsed<&'a [u8]> {
        let entry =
            self.entry(name).ok_or_else(|| format!("the archive lacks {}", quoted(name)))?;
        entry.content.ok_or_else(|| {
            format!(
                "the archive is compressed or encrypted; expected it as torch.save wrote it. \
                 {SAVE_AGAIN}"
            )
        })
    }
}

/// The entries of the outermost dict, or of the one that it wraps.
fn state_dict<'a>(pickle: &Pickle<'a>) -> Parsed<impl Iterator<Item = (&'a [u8], Value<'a>)>> {
    let Value::Dict(outer) = pickle.root else {
        return Err(format!("its pickle holds no dict; {ONLY_WEIGHTS}"));
    };
    let entries = |dict| {
        pickle.items(dict).chunks_exact(2).filter_map(|pair| match *pair {
            [Value::Text(key), value] => Some((key, value)),
            _ => None,
        })
    };
    let inner = WRAPPERS.iter().find_map(|&wrapper| {
        entries(outer).find_map(|entry| match entry {
            (key, Value::Dict(inner)) if key == wrapper => Some(inner),
            _ => None,
        })
    });
    Ok(entries(inner.unwrap_or(outer)))
}

/// `None` if it holds integers.
fn tensor<'a>(
    archive: &Archive<'a>,
    pickle: &Pickle<'a>,
    arguments: usize,
) -> Parsed<Option<Tensor<'a>>> {
    use Value::{Dict, Storage, Text, Tuple};
    let &[Storage(id), offset, Tuple(shape), Tuple(strides), ref rest @ ..] =
        pickle.items(arguments)
    else {
        return Err("it is damaged; expected a storage, an offset, a shape and strides".into());
    };
    let &[Text(b"storage"), Value::Global(Global::StorageOf(dtype)), Text(key), _device, _length] =
        pickle.items(id)
    else {
        return Err("its storage is damaged; expected a type, a key, a device and a length".into());
    };
    if !dtype.is_real() {
        return Ok(None);
    }
    if matches!(*rest, [_gradient, _hooks, Dict(flags)] if !pickle.items(flags).is_empty()) {
        return Err("it is a lazily negated view; save tensor.resolve_neg() instead".into());
    }
    let (shape, strides) = (pickle.items(shape), pickle.items(strides));
    check_rank(shape.len())?;
    if shape.len() != strides.len() {
        return Err(format!("it has {} axes and {} strides", shape.len(), strides.len()));
    }
    Ok(Some(Tensor {
        storage: archive.file(&[b"data/", key].concat())?,
        dtype,
        big_endian: archive.big_endian,
        offset: count(&offset)?,
        shape: shape.iter().map(count).collect::<Parsed<_>>()?,
        strides: strides.iter().map(count).collect::<Parsed<_>>()?,
    }))
}

fn count(value: &Value) -> Parsed<usize> {
    let expected = "expected whole numbers from 0 as its offset, shape and strides";
    match *value {
        Value::Integer(n) => usize::try_from(n).map_err(|_| format!("it has {n}; {expected}")),
        _ => Err(format!("it is damaged; {expected}")),
    }
}
