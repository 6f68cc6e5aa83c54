//! What a PCD header declares.

use crate::DType;
use crate::io::Parsed;
use crate::io::axes::Axes;
use crate::io::text::{Line, lines, quoted};

const KEYS: [&str; 8] = ["FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "POINTS", "DATA"];

pub(super) enum Encoding {
    Ascii,
    Binary,
    Compressed,
}

pub(super) struct Field {
    pub dtype: DType,
    /// The values of a point that come before this field's.
    pub values_before: usize,
    pub bytes_before: usize,
}

pub(super) struct Header {
    pub encoding: Encoding,
    pub points: usize,
    pub fields: Vec<Field>,
    /// Positions of fields that have one value each.
    pub axes: Axes,
    /// The values of one point. It saturates.
    pub values: usize,
    /// The bytes of one point. It saturates.
    pub bytes: usize,
}

impl Header {
    pub fn parse(text: &str) -> Parsed<Self> {
        // Other lines, such as comments, VERSION and VIEWPOINT, do not bear on the points.
        let mut found = [None; KEYS.len()];
        for line in lines(text, 1) {
            let key = KEYS.iter().position(|key| line.starts_with(key));
            if let Some(earlier) = key.and_then(|key| found[key].replace(line)) {
                return Err(line.is_not(&format!("no repeat of line {}'s key", earlier.number)));
            }
        }
        let [_, _, _, count, width, height, points, _] = found;
        let needed = |key: usize| {
            found[key].ok_or_else(|| format!("its header has no {} line; expected one", KEYS[key]))
        };
        let (named, size, kind, data) = (needed(0)?, needed(1)?, needed(2)?, needed(7)?);

        let names: Vec<_> = named.words().skip(1).collect();
        let axes = Axes::needed(&names).map_err(|problem| named.fault(problem))?;
        let sizes = each(size, names.len(), "1, 2, 4 or 8", |word| word.parse().ok())?;
        let kinds = each(kind, names.len(), "I, U or F", |word| word.parse::<char>().ok())?;
        let counts: Vec<usize> = match count {
            Some(line) => each(line, names.len(), "a whole number", |word| word.parse().ok())?,
            None => vec![1; names.len()],
        };
        if let Some(at) = axes.all().find(|&at| counts[at] != 1) {
            return Err(format!("the COUNT of {} is {}; expected 1", names[at], counts[at]));
        }

        let (mut fields, mut values, mut bytes) = (Vec::new(), 0usize, 0usize);
        for (at, count) in counts.into_iter().enumerate() {
            let dtype = dtype(names[at], kinds[at], sizes[at])?;
            fields.push(Field { dtype, values_before: values, bytes_before: bytes });
            values = values.saturating_add(count);
            bytes = bytes.saturating_add(count.saturating_mul(dtype.size()));
        }
        let points = point_count(width, height, points)?;
        Ok(Self { encoding: encoding(data)?, points, fields, axes, values, bytes })
    }
}

/// The value that a line gives for each of `fields` fields.
fn each<T>(
    line: Line,
    fields: usize,
    expected: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Parsed<Vec<T>> {
    let values: Option<Vec<T>> = line.words().skip(1).map(read).collect();
    values
        .filter(|values| values.len() == fields)
        .ok_or_else(|| line.is_not(&format!("{expected} for each of the {fields} fields")))
}

fn dtype(name: &str, kind: char, size: usize) -> Parsed<DType> {
    let candidates: &[DType] = match kind.to_ascii_uppercase() {
        'I' => &[DType::I8, DType::I16, DType::I32, DType::I64],
        'U' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        'F' => &[DType::F32, DType::F64],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| dtype.size() == size).ok_or_else(|| {
        format!(
            "the field {} has TYPE {kind:?} and SIZE {size}; expected F of 4 or 8 bytes, or I or U \
             of 1, 2, 4 or 8",
            quoted(name)
        )
    })
}

fn point_count(width: Option<Line>, height: Option<Line>, points: Option<Line>) -> Parsed<usize> {
    let whole = |line: Line| {
        let value = line.words().nth(1).and_then(|word| word.parse::<usize>().ok());
        value.ok_or_else(|| line.is_not("a whole number"))
    };
    let height = height.map_or(Ok(1), whole)?;
    let grid = width.map(whole).transpose()?.map(|width| width.saturating_mul(height));
    match (points, grid) {
        (Some(line), Some(grid)) if whole(line)? != grid => {
            Err(line.is_not(&format!("WIDTH times HEIGHT, which is {grid}")))
        }
        (_, Some(grid)) => Ok(grid),
        (Some(line), None) => whole(line),
        (None, None) => Err("its header has no POINTS or WIDTH line; expected one".into()),
    }
}

fn encoding(line: Line) -> Parsed<Encoding> {
    match line.words().nth(1).unwrap_or_default().to_ascii_lowercase().as_str() {
        "ascii" => Ok(Encoding::Ascii),
        "binary" => Ok(Encoding::Binary),
        "binary_compressed" => Ok(Encoding::Compressed),
        _ => Err(line.is_not("DATA ascii, binary or binary_compressed")),
    }
}
