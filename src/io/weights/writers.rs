//! Checkpoints for the tests.

use half::{bf16, f16};

/// Each type as PyTorch and as safetensors name it.
pub const TYPES: [(&str, &str); 4] =
    [("Float", "F32"), ("Double", "F64"), ("Half", "F16"), ("BFloat16", "BF16")];

/// The numbers from 0 up to `count`, in one of [`TYPES`].
pub fn ramp(kind: &str, count: u16) -> Vec<u8> {
    let element = |x: f32| match kind {
        "Double" => f64::from(x).to_le_bytes().to_vec(),
        "Half" => f16::from_f32(x).to_le_bytes().to_vec(),
        "BFloat16" => bf16::from_f32(x).to_le_bytes().to_vec(),
        _ => x.to_le_bytes().to_vec(),
    };
    (0..count).map(f32::from).flat_map(element).collect()
}

/// Pieces of a pickle of this protocol.
#[derive(Clone, Copy)]
pub struct Pickler(pub u8);

impl Pickler {
    pub fn whole(self, body: &[u8]) -> Vec<u8> {
        let frame = [&[0x95][..], &(body.len() as u64 + 1).to_le_bytes()].concat();
        [&[0x80, self.0][..], if self.0 >= 4 { &frame[..] } else { &[] }, body, b"."].concat()
    }

    pub fn text(self, text: &str) -> Vec<u8> {
        match self.0 {
            4.. => [&[0x8c, text.len() as u8], text.as_bytes(), &[0x94]].concat(),
            _ => [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes(), b"q\0"].concat(),
        }
    }

    pub fn global(self, module: &str, name: &str) -> Vec<u8> {
        match self.0 {
            4.. => [self.text(module), self.text(name), vec![0x93]].concat(),
            _ => format!("c{module}\n{name}\n").into(),
        }
    }

    pub fn call(self, module: &str, name: &str, arguments: &[Vec<u8>]) -> Vec<u8> {
        [self.global(module, name), tuple(arguments), b"R".into()].concat()
    }

    /// An `OrderedDict` with `_metadata`.
    pub fn dict(self, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
        let items = entries.iter().flat_map(|(key, value)| [&self.text(key)[..], value].concat());
        let empty = self.call("collections", "OrderedDict", &[]);
        let items: Vec<_> = items.collect();
        [&empty[..], b"(", &items, b"u}", &self.text("_metadata"), &empty, b"sb"].concat()
    }

    /// A view of the storage `0`.
    pub fn tensor(self, kind: &str, offset: i64, shape: &[i64], strides: &[i64]) -> Vec<u8> {
        let class = self.global("torch", &format!("{kind}Storage"));
        let id = [self.text("storage"), class, self.text("0"), self.text("cuda:1"), integer(12)];
        let [shape, strides] = [shape, strides]
            .map(|numbers| tuple(&numbers.iter().copied().map(integer).collect::<Vec<_>>()));
        let storage = [tuple(&id), b"Q".into()].concat();
        let arguments = [storage, integer(offset), shape, strides, vec![0x89], b"}".into()];
        self.call("torch._utils", "_rebuild_tensor_v2", &arguments)
    }
}

pub fn integer(value: i64) -> Vec<u8> {
    match (u8::try_from(value), i32::try_from(value)) {
        (Ok(byte), _) => vec![b'K', byte],
        (_, Ok(word)) => [b"J", &word.to_le_bytes()[..]].concat(),
        _ => [&[0x8a, 8], &value.to_le_bytes()[..]].concat(),
    }
}

fn tuple(items: &[Vec<u8>]) -> Vec<u8> {
    match items.len() {
        0 => b")".into(),
        count @ 1..=3 => [items.concat(), vec![0x84 + count as u8]].concat(),
        _ => [b"(", &items.concat()[..], b"t"].concat(),
    }
}

/// Numbers, each with its width in bytes.
fn fields(numbers: &[(usize, usize)]) -> Vec<u8> {
    let field = |&(number, width)| (number as u128).to_le_bytes().into_iter().take(width);
    numbers.iter().flat_map(field).collect()
}

/// An archive with data descriptors and padded local headers. `method` is only claimed.
pub fn zip(files: &[(&str, &[u8])], zip64: bool, method: usize) -> Vec<u8> {
    let (mut out, mut directory) = (Vec::new(), Vec::new());
    let narrow = |number| if zip64 { u32::MAX as usize } else { number };
    for &(name, content) in files {
        let (name, place, size) = (name.as_bytes(), out.len(), content.len());
        let checksum = crc32fast::hash(content) as usize;
        let header = fields(&[(45, 2), (8, 2), (method, 2), (0, 16), (name.len(), 2), (6, 2)]);
        let descriptor = fields(&[(checksum, 4), (size, 4), (size, 4)]);
        let padding = b"FB\x02\0ZZ";
        out.extend([b"PK\x03\x04", &header[..], name, padding, content].concat());
        out.extend([b"PK\x07\x08", &descriptor[..]].concat());

        let wide = fields(&[(1, 2), (24, 2), (size, 8), (size, 8), (place, 8)]);
        let extra = if zip64 { [padding, &wide[..]].concat() } else { Vec::new() };
        let start = fields(&[(45, 4), (8, 2), (method, 2), (0, 4), (checksum, 4)]);
        let sizes = fields(&[(narrow(size), 4), (narrow(size), 4), (name.len(), 2)]);
        let end = fields(&[(extra.len(), 2), (0, 10), (narrow(place), 4)]);
        directory.extend([b"PK\x01\x02", &start[..], &sizes, &end, name, &extra].concat());
    }
    let (count, length, start) = (files.len(), directory.len(), out.len());
    out.extend(directory);
    if zip64 {
        let record = fields(&[(44, 8), (0, 12), (count, 8), (count, 8), (length, 8), (start, 8)]);
        let locator = fields(&[(0, 4), (out.len(), 8), (1, 4)]);
        out.extend([b"PK\x06\x06", &record[..], b"PK\x06\x07", &locator].concat());
    }
    let count = (narrow(count), 2);
    let end = fields(&[(0, 4), count, count, (narrow(length), 4), (narrow(start), 4), (0, 2)]);
    [&out[..], b"PK\x05\x06", &end].concat()
}

pub fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}
