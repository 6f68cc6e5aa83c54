//! What a PLY header declares.

use crate::DType;
use crate::io::Parsed;
use crate::io::axes::Axes;
use crate::io::text::{Line, lines, quoted};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Ascii,
    LittleEndian,
    BigEndian,
}

pub(super) struct Header<'a> {
    pub format: Format,
    pub elements: Vec<Element<'a>>,
    /// The rows of the vertex element.
    pub points: usize,
}

pub(super) struct Element<'a> {
    pub name: &'a str,
    pub rows: usize,
    pub properties: Vec<Property<'a>>,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The axes are positions of properties that are not lists.
    Points(Axes),
    /// The position of the list of corners, which are integers.
    Faces(usize),
    Skipped,
}

pub(super) struct Property<'a> {
    pub name: &'a str,
    pub dtype: DType,
    /// The integer type of its length, if it is a list.
    pub length: Option<DType>,
}

pub(super) const NO_POINTS: &str = "its header has no `element vertex`; expected one";

impl<'a> Header<'a> {
    pub fn parse(text: &'a str) -> Parsed<Self> {
        let (mut format, mut elements) = (None, Vec::<Element>::new());
        let mut lines = lines(text, 1);
        if let Some(line) = lines.next().filter(|line| !line.starts_with("ply")) {
            return Err(line.is_not("`ply`, which starts a PLY file"));
        }
        for line in lines {
            let words: Vec<_> = line.words().take(6).collect();
            let Some((keyword, rest)) = words.split_first() else { continue };
            match (keyword.to_ascii_lowercase().as_str(), rest) {
                ("format", [name, ..]) => format = Some(Format::parse(line, name)?),
                ("element", &[name, rows]) => {
                    let rows = rows.parse().map_err(|_| line.is_not("a whole number of rows"))?;
                    let (properties, role) = (Vec::new(), Role::Skipped);
                    elements.push(Element { name, rows, properties, role });
                }
                ("element", _) => return Err(line.is_not("`element NAME ROWS`")),
                ("property", _) => {
                    let element = elements.last_mut().ok_or_else(|| line.is_not("an element"))?;
                    element.properties.push(Property::parse(line, rest)?);
                }
                ("comment" | "obj_info" | "end_header", _) => {}
                // Some writers leave out the word `comment`. Declarations start after this.
                _ if elements.is_empty() => {}
                _ => return Err(line.is_not("element, property, comment or end_header")),
            }
        }
        let format = format.ok_or("its header has no `format` line; expected one")?;
        let vertex = only(&mut elements, "vertex")?.ok_or(NO_POINTS)?;
        vertex.role = Role::Points(vertex.axes()?);
        let points = vertex.rows;
        if let Some(face) = only(&mut elements, "face")?.filter(|face| face.rows != 0) {
            face.role = Role::Faces(face.corners()?);
        }
        // Rows without properties take no room, so there could be any number of them.
        elements.retain(|element| !element.properties.is_empty());
        Ok(Self { format, elements, points })
    }
}

fn only<'e, 'a>(
    elements: &'e mut [Element<'a>],
    name: &str,
) -> Parsed<Option<&'e mut Element<'a>>> {
    let mut named = elements.iter_mut().filter(|element| element.name.eq_ignore_ascii_case(name));
    match (named.next(), named.next()) {
        (first, None) => Ok(first),
        _ => Err(format!("its header has `element {name}` twice; expected it once")),
    }
}

impl Format {
    fn parse(line: Line, name: &str) -> Parsed<Self> {
        match name.to_ascii_lowercase().as_str() {
            "ascii" => Ok(Self::Ascii),
            "binary_little_endian" => Ok(Self::LittleEndian),
            "binary_big_endian" => Ok(Self::BigEndian),
            _ => Err(line.is_not("ascii, binary_little_endian or binary_big_endian")),
        }
    }
}

impl Element<'_> {
    fn axes(&self) -> Parsed<Axes> {
        let names: Vec<_> = self.properties.iter().map(|property| property.name).collect();
        let axes = Axes::needed(&names).map_err(|problem| format!("element vertex: {problem}"))?;
        match axes.all().find(|&at| self.properties[at].length.is_some()) {
            Some(at) => Err(format!("element vertex: {} is a list; expected a number", names[at])),
            None => Ok(axes),
        }
    }

    fn corners(&self) -> Parsed<usize> {
        let is_corners = |property: &Property| {
            let is = |name| property.name.eq_ignore_ascii_case(name);
            (is("vertex_indices") || is("vertex_index"))
                && property.length.is_some()
                && !property.dtype.is_real()
        };
        let position = self.properties.iter().position(is_corners);
        Ok(position.ok_or("element face: it has no list of integers named vertex_indices")?)
    }

    /// The fault of a body that holds only `held` of its rows.
    pub fn truncated(&self, held: usize) -> String {
        let (name, rows) = (quoted(self.name), self.rows);
        format!("it is truncated: its header promises {rows} rows of {name}, and it holds {held}")
    }
}

impl<'a> Property<'a> {
    fn parse(line: Line, words: &[&'a str]) -> Parsed<Self> {
        match *words {
            [list, length, item, name] if list.eq_ignore_ascii_case("list") => {
                let length = dtype(line, length)?;
                if length.is_real() {
                    return Err(line.is_not("an integer type for the list's length"));
                }
                Ok(Self { name, dtype: dtype(line, item)?, length: Some(length) })
            }
            [scalar, name, ..] => Ok(Self { name, dtype: dtype(line, scalar)?, length: None }),
            _ => Err(line.is_not("`property TYPE NAME` or `property list TYPE TYPE NAME`")),
        }
    }
}

fn dtype(line: Line, name: &str) -> Parsed<DType> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "char" | "int8" => DType::I8,
        "uchar" | "uint8" => DType::U8,
        "short" | "int16" => DType::I16,
        "ushort" | "uint16" => DType::U16,
        "int" | "int32" => DType::I32,
        "uint" | "uint32" => DType::U32,
        "int64" => DType::I64,
        "uint64" => DType::U64,
        "float" | "float32" => DType::F32,
        "double" | "float64" => DType::F64,
        _ => return Err(line.is_not("a type such as uchar, int, float or double")),
    })
}
