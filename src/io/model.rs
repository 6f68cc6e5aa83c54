//! Saved models. `docs/files.md` gives the layout.
//!
//! A file holds the sampled surface and the symmetries, and the tables are built again from those. So a later
//! release can change its tables and still open every file.

use std::path::Path;

use super::{Parsed, read, read_cloud, write_atomically};
use crate::math::{dot, length, sub};
use crate::model::field::Field;
use crate::model::surface::{LEAST_SAMPLES, MOST_SAMPLES, Oriented, Surface};
use crate::rigid::Rigid;
use crate::{Error, Model, ModelOptions, Result, Symmetries, limits};

/// The line ends show a file that was transferred as text.
const MAGIC: &[u8; 16] = b"\x89rotvote model\r\n";
const VERSION: u32 = 1;

/// Reads a model that [`write_model`] saved, or prepares one from a mesh or a cloud in any format of
/// [`read_cloud`].
///
/// A saved model is known by its content, or by the extension `.rvm`. It is in metres already, so a
/// [unit](ModelOptions::unit) other than 1 is an error; declared symmetries replace its own.
pub fn read_model(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Model> {
    let path = path.as_ref();
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rvm"));
    let saved = read(path, |bytes| {
        (is_named || bytes.starts_with(&MAGIC[..14])).then(|| parse(bytes)).transpose()
    })?;
    let Some((surface, symmetries)) = saved else {
        let cloud = read_cloud(path)?;
        return match cloud.triangles.as_ref().filter(|triangles| triangles.shape()[0] != 0) {
            Some(triangles) => Model::from_mesh(&cloud, triangles, options),
            None => Model::from_cloud(&cloud, cloud.normals.as_ref().map(Into::into), options),
        };
    };
    if options.unit != 1.0 {
        return Err(Error::input(
            "unit",
            format!("{}; expected none, as a saved model is in metres already", options.unit),
        ));
    }
    let field = Field::new(&surface.samples);
    let declared = options.symmetries.as_ref().map(|declared| declared.completed(&surface, &field));
    Ok(Model::from_parts(surface, field, declared.unwrap_or(Ok(symmetries))?))
}

/// Saves a prepared model, atomically. Every later release will open the file.
pub fn write_model(path: impl AsRef<Path>, model: &Model) -> Result<()> {
    write_atomically(path, &[&model.to_bytes()])
}

impl Model {
    /// From what [`Model::to_bytes`] returned, in this release or an earlier one. It needs the `io` feature.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (surface, symmetries) =
            parse(bytes).map_err(|problem| Error::input("bytes", problem))?;
        let field = Field::new(&surface.samples);
        Ok(Self::from_parts(surface, field, symmetries))
    }

    /// What [`write_model`] would write. It needs the `io` feature.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (Surface { bounds, centroid, span, samples }, symmetries) =
            (&self.0.surface, self.symmetries());
        let counts = [samples.len(), symmetries.discrete.len(), symmetries.continuous.len()];
        let motions = symmetries
            .discrete
            .iter()
            .flat_map(|motion| motion.rows().into_iter().take(3).flatten());
        let doubles = bounds.iter().chain([centroid]).flatten().chain([span]).copied();
        let doubles =
            doubles.chain(motions).chain(symmetries.continuous.iter().flatten().flatten().copied());

        let mut bytes = MAGIC.to_vec();
        bytes.extend(
            [VERSION]
                .into_iter()
                .chain(counts.map(|count| count as u32))
                .flat_map(u32::to_le_bytes),
        );
        bytes.extend(doubles.flat_map(f64::to_le_bytes));
        bytes.extend(
            samples
                .iter()
                .flat_map(|sample| [sample.point, sample.normal])
                .flatten()
                .flat_map(f32::to_le_bytes),
        );
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
}

fn parse(bytes: &[u8]) -> Parsed<(Surface, Symmetries)> {
    let Some(body) = bytes.strip_prefix(MAGIC) else {
        return Err("it is not a saved rotvote model, or its start is damaged".into());
    };
    let (&[version, samples, discrete, continuous], body) = match body.split_first_chunk::<16>() {
        Some((header, body)) => (&bytemuck::cast::<_, [u32; 4]>(*header).map(u32::from_le), body),
        None => return Err("it is truncated".into()),
    };
    if version > VERSION {
        return Err(format!(
            "it has format version {version}, and this rotvote reads up to {VERSION}. Update rotvote, or prepare the model again from its mesh"
        ));
    }
    let doubles = 10 + 12 * u64::from(discrete) + 6 * u64::from(continuous);
    let expected = 32 + 8 * doubles + 24 * u64::from(samples) + 4;
    if bytes.len() as u64 != expected {
        return Err(format!(
            "it is truncated or damaged: it has {} bytes, and its header promises {expected}",
            bytes.len()
        ));
    }
    let (checked, checksum) = bytes.split_at(bytes.len() - 4);
    if crc32fast::hash(checked).to_le_bytes() != checksum {
        return Err("it is damaged: its checksum does not match".into());
    }

    let (doubles, floats) = body.split_at(8 * doubles as usize);
    let doubles: Vec<_> =
        doubles.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    let floats: Vec<_> =
        floats.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let (motions, lines) = doubles[10..].split_at(12 * discrete as usize);
    let motion = |rows: &[[f64; 4]; 3]| Rigid {
        rotation: rows.map(|[x, y, z, _]| [x, y, z]),
        translation: rows.map(|row| row[3]),
    };
    let sample =
        |&[point, normal]: &[[f32; 3]; 2]| Oriented { point, normal, ..Oriented::default() };
    let vectors = doubles.as_chunks::<3>().0;
    let surface = Surface {
        bounds: [vectors[0], vectors[1]],
        centroid: vectors[2],
        span: doubles[9],
        samples: floats.as_chunks().0.as_chunks().0.iter().map(sample).collect(),
    };
    let symmetries = Symmetries {
        discrete: motions.as_chunks().0.as_chunks().0.iter().map(motion).collect(),
        continuous: lines.as_chunks().0.as_chunks().0.to_vec(),
    };

    // A checksum is no proof that rotvote wrote the file, and the tables' sizes follow from these numbers.
    let side = |k: usize| {
        let along = || surface.samples.iter().map(move |own| own.point[k]);
        along().fold(0.0, f32::max) - along().fold(0.0, f32::min)
    };
    let volume = side(0) * side(1) * side(2);
    let is_sound = version != 0
        && doubles.iter().all(|x| x.abs() < 1e15)
        && (1e-6..=1e7).contains(&surface.span)
        && sub(surface.bounds[1], surface.bounds[0]).iter().all(|&side| side >= 0.0)
        && (LEAST_SAMPLES..=MOST_SAMPLES).contains(&surface.samples.len())
        && surface.samples.iter().all(|own| {
            dot(own.point, own.point) < 9.0 && (dot(own.normal, own.normal) - 1.0).abs() < 1e-3
        })
        && volume < 20.0
        && symmetries.discrete.len() < limits::SYMMETRIES
        && symmetries
            .discrete
            .iter()
            .all(|motion| Rigid::checked("symmetries", motion.rows()).is_ok())
        && symmetries.continuous.len() <= 3
        && symmetries.continuous.iter().all(|&[axis, _]| (length(axis) - 1.0).abs() < 1e-6);
    is_sound
        .then_some((surface, symmetries))
        .ok_or_else(|| "it is damaged: it holds numbers that no model has".into())
}
