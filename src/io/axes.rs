//! Which of a file's named fields are the point and its normal.

use super::Cloud;
use super::Parsed;
use super::text::{Line, Numbers, quoted};
use super::triples::from_rows;
use crate::DType;

const NAMES: [&str; 6] = ["x", "y", "z", "nx", "ny", "nz"];
const LONG_NAMES: [&str; 6] = ["x", "y", "z", "normal_x", "normal_y", "normal_z"];

/// Positions among the fields.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    pub point: [usize; 3],
    pub normal: Option<[usize; 3]>,
}

impl Axes {
    pub const FIRST_THREE: Self = Self { point: [0, 1, 2], normal: None };

    /// `None` unless x, y and z are all among `names`.
    pub fn find(names: &[impl AsRef<str>]) -> Parsed<Option<Self>> {
        let (mut found, mut twice) = ([None; 6], None);
        for (position, name) in names.iter().map(AsRef::as_ref).enumerate() {
            let is = |known: &&str| name.eq_ignore_ascii_case(known);
            let axis = NAMES.iter().position(is).or(LONG_NAMES.iter().position(is));
            if axis.is_some_and(|axis| found[axis].replace(position).is_some()) {
                twice = Some(name);
            }
        }
        let [Some(x), Some(y), Some(z), nx, ny, nz] = found else { return Ok(None) };
        if let Some(name) = twice {
            return Err(format!("two fields are named {}; expected one", quoted(name)));
        }
        let normal = nx.zip(ny).zip(nz).map(|((nx, ny), nz)| [nx, ny, nz]);
        Ok(Some(Self { point: [x, y, z], normal }))
    }

    pub fn needed(names: &[&str]) -> Parsed<Self> {
        Self::find(names)?.ok_or_else(|| {
            format!("the fields are {}; expected x, y and z among them", quoted(&names.join(" ")))
        })
    }

    pub fn all(self) -> impl Iterator<Item = usize> {
        self.point.into_iter().chain(self.normal.into_iter().flatten())
    }
}

/// The points and normals of a text file, as far as it has been read.
pub(super) struct TextRows {
    axes: Axes,
    pub numbers: Numbers,
    pub points: Vec<[f64; 3]>,
    normals: Vec<[f64; 3]>,
}

impl TextRows {
    pub fn new(axes: Axes) -> Self {
        Self { axes, numbers: Numbers::default(), points: Vec::new(), normals: Vec::new() }
    }

    /// Adds the row in which `word` gives the text of the field at each position.
    pub fn push<'a>(&mut self, line: Line, word: impl Fn(usize) -> &'a str) -> Parsed<()> {
        let mut triple = |positions: [usize; 3], names: &[&str]| -> Parsed<_> {
            let mut read = |k: usize| self.numbers.read(line, names[k], word(positions[k]));
            Ok([read(0)?, read(1)?, read(2)?])
        };
        self.points.push(triple(self.axes.point, &NAMES[..3])?);
        if let Some(normal) = self.axes.normal {
            self.normals.push(triple(normal, &NAMES[3..])?);
        }
        Ok(())
    }

    /// `dtype` gives the declared type of the field at each position.
    pub fn finish(self, dtype: impl Fn(usize) -> DType) -> Parsed<Cloud> {
        let normals = self.axes.normal.map(|normal| from_rows(&self.normals, normal.map(&dtype)));
        let points = from_rows(&self.points, self.axes.point.map(&dtype))?;
        Ok(Cloud { points, normals: normals.transpose()?, triangles: None })
    }
}
