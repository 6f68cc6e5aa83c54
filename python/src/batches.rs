//! The jobs for many objects at once. An item is a tuple of the single call's positional arguments.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use rotvote::{Found, Model, Network};

use crate::Object;
use crate::engine::Engine;
use crate::error::{Failure, Result, input, shown};
use crate::options::{Keywords, Options};
use crate::results::Output;
use crate::values::{self, value};

type List<'py> = Bound<'py, PyList>;

/// At least `least` arguments, filled up with `None`.
fn arguments<'py, const N: usize>(item: &Object<'py>, least: usize) -> Result<[Object<'py>; N]> {
    let is_sequence = item.is_instance_of::<PyTuple>() || item.is_instance_of::<PyList>();
    if !is_sequence || !(least..=N).contains(&item.len()?) {
        let count = if least == N { N.to_string() } else { format!("{least} to {N}") };
        return Err(input(
            "items",
            format!("{}; expected a tuple of {count} arguments", shown(item)),
        ));
    }
    let none = |_| item.py().None().into_bound(item.py());
    Ok(std::array::from_fn(|index| item.get_item(index).unwrap_or_else(none)))
}

impl Engine {
    /// An item that cannot be read or run has its exception in its place.
    fn batch<'py, I: Sync, T: Output + Send>(
        &self,
        items: &Object<'py>,
        read: impl Fn(&Object<'py>) -> Result<I>,
        job: impl FnOnce(&mut rotvote::Engine, &[I]) -> rotvote::Result<Vec<rotvote::Result<Found<T>>>>
        + Send,
    ) -> Result<List<'py>> {
        let (py, mut inputs, mut faults) = (items.py(), Vec::new(), Vec::new());
        for item in values::items("items", items)? {
            faults.push(match read(&item).map(|input| inputs.push(input)) {
                Err(failure) if !failure.is_ours(py) => return Err(failure),
                outcome => outcome.err(),
            });
        }
        let mut outcomes = self.detached(py, |engine| job(engine, &inputs))?.into_iter();
        let list = PyList::empty(py);
        for fault in faults {
            match fault.map_or_else(|| Ok(outcomes.next().expect("one for each input")?), Err) {
                Ok(found) => list.append(found.convert(py, self.device)?)?,
                Err(Failure(error)) => list.append(error.into_value(py))?,
            }
        }
        Ok(list)
    }
}

#[pymethods]
impl Engine {
    /// `direction` for each `(points, pairs, angles)` or `(points, pairs, angles, weights)`.
    ///
    /// Like every batch, it returns for each item what the single call would return or raise.
    #[pyo3(signature = (items, **options))]
    fn direction_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [points, pairs, angles, weights] = &arguments(item, 3)?;
            arrays.votes([points, pairs, angles], Some(weights))
        };
        self.batch(items, read, |engine, votes| engine.direction_batch(votes, &options))
    }

    /// `plane` for each cloud, with an `Error` in the place of one that fails.
    #[pyo3(signature = (items, **options))]
    fn plane_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| arrays.view("points", item);
        self.batch(items, read, |engine, clouds| engine.plane_batch(clouds, &options))
    }

    /// `rotation` for each tuple of its positional arguments, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn rotation_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [source, target, weights] = &arguments(item, 2)?;
            arrays.matches([source, target], Some(weights))
        };
        self.batch(items, read, |engine, matches| engine.rotation_batch(matches, &options))
    }

    /// `pose` for each tuple of its positional arguments, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn pose_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [points, normals, pairs, outputs, category, weights] = &arguments(item, 5)?;
            arrays.predictions([points, normals, pairs, outputs, category], Some(weights))
        };
        self.batch(items, read, |engine, predictions| engine.pose_batch(predictions, &options))
    }

    /// `align` for each tuple of its positional arguments, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn align_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [points, coords, pairs, weights] = &arguments(item, 2)?;
            arrays.coordinates([points, coords], [Some(pairs), Some(weights)])
        };
        self.batch(items, read, |engine, coordinates| engine.align_batch(coordinates, &options))
    }

    /// `detect` for each `(scene, network)`, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn detect_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [scene, network] = &arguments(item, 2)?;
            Ok((arrays.scene(scene)?, value::<Network>("network", network)?))
        };
        self.batch(items, read, |engine, objects| {
            let objects: Vec<_> =
                objects.iter().map(|(scene, network)| (*scene, network)).collect();
            engine.detect_batch(&objects, &options)
        })
    }

    /// `detect` for each `(label, network)` of a `Depth` with a mask, with an `Error` for one that fails.
    #[pyo3(signature = (frame, items, **options))]
    fn detect_frame<'py>(
        &self,
        frame: &Object,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let frame = arrays.depth("frame", frame)?;
        let read = |item: &Object| {
            let [label, network] = &arguments(item, 2)?;
            Ok((value::<u32>("label", label)?, value::<Network>("network", network)?))
        };
        self.batch(items, read, |engine, objects| {
            let objects: Vec<_> =
                objects.iter().map(|(label, network)| (*label, network)).collect();
            engine.detect_frame(&frame, &objects, &options)
        })
    }

    /// `locate` for each `(scene, model)`, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn locate_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [scene, model] = &arguments(item, 2)?;
            Ok((arrays.scene(scene)?, value::<Model>("model", model)?))
        };
        self.batch(items, read, |engine, objects| {
            let objects: Vec<_> = objects.iter().map(|(scene, model)| (*scene, model)).collect();
            engine.locate_batch(&objects, &options)
        })
    }

    /// `refine` for each `(scene, model, pose)`, with an `Error` for one that fails.
    #[pyo3(signature = (items, **options))]
    fn refine_batch<'py>(
        &self,
        items: &Object<'py>,
        options: Option<&Keywords>,
    ) -> Result<List<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let read = |item: &Object| {
            let [scene, model, pose] = &arguments(item, 3)?;
            Ok((arrays.scene(scene)?, value::<Model>("model", model)?, value("pose", pose)?))
        };
        self.batch(items, read, |engine, objects| {
            let objects: Vec<_> =
                objects.iter().map(|(scene, model, pose)| (*scene, model, *pose)).collect();
            engine.refine_batch(&objects, &options)
        })
    }
}
