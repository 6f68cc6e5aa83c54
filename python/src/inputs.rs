//! The inputs of each job, from its positional arguments.

use pyo3::prelude::*;
use rotvote::{Coordinates, Depth, Matches, PairVotes, Predictions, Scene, View};

use crate::arrays::Arrays;
use crate::buffer::is_boolean;
use crate::error::{Result, input, shown};
use crate::values::{Intrinsics, field, value};
use crate::{Object, class};

/// `None` unless `given` holds booleans. Its own library converts them where they lie, if it has arithmetic.
fn floats_of_mask<'py>(given: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    let on_host = || given.py().import("numpy")?.call_method1("asarray", (given,));
    let has_arithmetic = given.hasattr("dtype")? && given.hasattr("__mul__")?;
    let array = if has_arithmetic { given.clone() } else { on_host()? };
    is_boolean(&array).then(|| array.mul(1.0)).transpose()
}

impl Arrays {
    /// Booleans are weights of 0 and 1.
    fn weighted<'a, T: Copy>(
        &'a self,
        votes: T,
        weights: Option<&Object>,
        set: impl Fn(T, View<'a>) -> rotvote::Result<T>,
    ) -> Result<T> {
        let Some(given) = weights.filter(|given| !given.is_none()) else { return Ok(votes) };
        // Asking for the element type is slow, so that waits for a refusal.
        set(votes, self.view("weights", given)?).or_else(|refusal| match floats_of_mask(given)? {
            Some(floats) => Ok(set(votes, self.view("weights", &floats)?)?),
            None => Err(refusal.into()),
        })
    }

    pub fn votes(
        &self,
        [points, pairs, angles]: [&Object; 3],
        weights: Option<&Object>,
    ) -> Result<PairVotes<'_>> {
        let (points, angles) = (self.view("points", points)?, self.view("angles", angles)?);
        let votes = match self.optional("pairs", Some(pairs))? {
            Some(pairs) => PairVotes::new(points, pairs, angles)?,
            None => PairVotes::from_axes(points, angles)?,
        };
        self.weighted(votes, weights, PairVotes::weights)
    }

    pub fn matches(
        &self,
        [source, target]: [&Object; 2],
        weights: Option<&Object>,
    ) -> Result<Matches<'_>> {
        let matches = Matches::new(self.view("source", source)?, self.view("target", target)?)?;
        self.weighted(matches, weights, Matches::weights)
    }

    pub fn predictions(
        &self,
        [points, normals, pairs, outputs, category]: [&Object; 5],
        weights: Option<&Object>,
    ) -> Result<Predictions<'_>> {
        let predictions = Predictions::new(
            self.view("points", points)?,
            self.view("normals", normals)?,
            self.view("pairs", pairs)?,
            self.view("outputs", outputs)?,
            &value("category", category)?,
        )?;
        self.weighted(predictions, weights, Predictions::weights)
    }

    pub fn coordinates(
        &self,
        [points, coords]: [&Object; 2],
        [pairs, weights]: [Option<&Object>; 2],
    ) -> Result<Coordinates<'_>> {
        let (points, coords) = (self.view("points", points)?, self.view("coords", coords)?);
        let coordinates = match self.optional("pairs", pairs)? {
            Some(pairs) => Coordinates::from_pairs(points, pairs, coords)?,
            None => Coordinates::new(points, coords)?,
        };
        self.weighted(coordinates, weights, Coordinates::weights)
    }

    pub fn depth(&self, argument: &str, given: &Object) -> Result<Depth<'_>> {
        if !given.is_instance(class!(given.py(), "Depth")?)? {
            return Err(input(argument, format!("{}; expected a Depth", shown(given))));
        }
        let image = self.view("depth", &given.getattr("depth")?)?;
        let mut depth = Depth::new(image, field::<Intrinsics>(given, "intrinsics")?.0)?;
        if let Some(unit) = field(given, "unit")? {
            depth = depth.unit(unit);
        }
        if let Some([near, far]) = field::<Option<[f64; 2]>>(given, "range")? {
            depth = depth.range(near, far);
        }
        if let Some(mask) = self.optional("mask", Some(&given.getattr("mask")?))? {
            depth = depth.mask(mask)?;
        }
        Ok(field::<Option<u32>>(given, "label")?.map_or(depth, |label| depth.label(label)))
    }

    /// A `Depth`, a `Scene`, or just its points.
    pub fn scene(&self, given: &Object) -> Result<Scene<'_>> {
        if given.is_instance(class!(given.py(), "Depth")?)? {
            return self.depth("scene", given).map(Into::into);
        }
        if given.is_instance(class!(given.py(), "Scene")?)? {
            let scene = Scene::cloud(self.view("points", &given.getattr("points")?)?)?;
            return Ok(scene.viewpoint(field(given, "viewpoint")?));
        }
        Ok(Scene::cloud(self.view("scene", given)?)?)
    }
}
