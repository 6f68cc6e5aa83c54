//! The jobs.

// A method has as many arguments as its Python signature.
#![allow(clippy::too_many_arguments)]

use pyo3::prelude::*;

use crate::Object;
use crate::engine::Engine;
use crate::error::Result;
use crate::options::{Keywords, Options};
use crate::values::value;

#[pymethods]
impl Engine {
    /// The directions that the votes agree on, best first; none if nothing stands out from chance.
    ///
    /// The pair `(i, j)` votes with the angle between `points[i] - points[j]` and the wanted direction.
    /// `points` is `[n, 3]`, `pairs` is `[m, 2]`, and `angles` and `weights` are `[m]`. If `pairs` is
    /// `None`, `points` are the axes themselves. `DirectionOptions` lists the keywords.
    #[pyo3(signature = (points, pairs, angles, weights=None, **options))]
    fn direction<'py>(
        &self,
        points: &Object<'py>,
        pairs: &Object,
        angles: &Object,
        weights: Option<&Object>,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let votes = arrays.votes([points, pairs, angles], weights)?;
        self.run(points.py(), |engine| engine.direction(&votes, &options))
    }

    /// The planes of `points`, `[n, 3]`, the largest first; none if no thin layer stands out.
    ///
    /// Rows that are not finite, or all zero, are holes. `PlaneOptions` lists the keywords.
    #[pyo3(signature = (points, **options))]
    fn plane<'py>(&self, points: &Object<'py>, options: Option<&Keywords>) -> Result<Object<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let cloud = arrays.view("points", points)?;
        self.run(points.py(), |engine| engine.plane(cloud, &options))
    }

    /// The rotations `R` with `target ≈ R @ source`, best first; none if shuffled matches agree as well.
    ///
    /// Both are `[n, 3]`, row for row, and most rows may be wrong. `RotationOptions` lists the keywords.
    #[pyo3(signature = (source, target, weights=None, **options))]
    fn rotation<'py>(
        &self,
        source: &Object<'py>,
        target: &Object,
        weights: Option<&Object>,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let matches = arrays.matches([source, target], weights)?;
        self.run(source.py(), |engine| engine.rotation(&matches, &options))
    }

    /// The poses that a CPPF network's predictions agree on, best first; none if there is no consensus.
    ///
    /// `points` and `normals` are `[n, 3]`, and `weights` `[n]`. For each of the `[m, 2]` `pairs`,
    /// `outputs` has a row of logits or of nine plain values. `PoseOptions` lists the keywords.
    #[pyo3(signature = (points, normals, pairs, outputs, category, weights=None, **options))]
    fn pose<'py>(
        &self,
        points: &Object<'py>,
        normals: &Object,
        pairs: &Object,
        outputs: &Object,
        category: &Object,
        weights: Option<&Object>,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let predictions =
            arrays.predictions([points, normals, pairs, outputs, category], weights)?;
        self.run(points.py(), |engine| engine.pose(&predictions, &options))
    }

    /// The poses that take predicted object coordinates to their `points`, best first.
    ///
    /// `coords` is `[n, 3]`, as NOCS predicts them less 0.5; or with `pairs`, `[m, 2, 3]`, as CPPF++ does.
    /// `weights` are for each point, or each pair. `AlignOptions` lists the keywords.
    #[pyo3(signature = (points, coords, pairs=None, weights=None, **options))]
    fn align<'py>(
        &self,
        points: &Object<'py>,
        coords: &Object,
        pairs: Option<&Object>,
        weights: Option<&Object>,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, options) = (self.arrays(), Options::of(options)?);
        let coordinates = arrays.coordinates([points, coords], [pairs, weights])?;
        self.run(points.py(), |engine| engine.align(&coordinates, &options))
    }

    /// The poses of the object that `network` was trained for, best first.
    ///
    /// `scene` is a `Depth`, a `Scene` or `[n, 3]` points. `DetectOptions` lists the keywords.
    #[pyo3(signature = (scene, network, **options))]
    fn detect<'py>(
        &self,
        scene: &Object<'py>,
        network: &Object,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (py, arrays, options) = (scene.py(), self.arrays(), Options::of(options)?);
        let (scene, network) = (arrays.scene(scene)?, value("network", network)?);
        self.run(py, |engine| engine.detect(&scene, &network, &options))
    }

    /// The poses of `model` in a masked object or a whole frame, best first; none if it is not there.
    ///
    /// `scene` is a `Depth`, a `Scene` or `[n, 3]` points. `LocateOptions` lists the keywords.
    #[pyo3(signature = (scene, model, **options))]
    fn locate<'py>(
        &self,
        scene: &Object<'py>,
        model: &Object,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (py, arrays, options) = (scene.py(), self.arrays(), Options::of(options)?);
        let (scene, model) = (arrays.scene(scene)?, value("model", model)?);
        self.run(py, |engine| engine.locate(&scene, &model, &options))
    }

    /// The pose of `model` that is near `pose`, a `Pose` or a 4×4 matrix; none if the object is lost.
    ///
    /// It does not vote. `scene` and the keywords are those of `locate`.
    #[pyo3(signature = (scene, model, pose, **options))]
    fn refine<'py>(
        &self,
        scene: &Object<'py>,
        model: &Object,
        pose: &Object,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (py, arrays, options) = (scene.py(), self.arrays(), Options::of(options)?);
        let (scene, model, pose) =
            (arrays.scene(scene)?, value("model", model)?, value("pose", pose)?);
        self.run(py, |engine| engine.refine(&scene, &model, pose, &options))
    }
}
