//! The stages that the jobs are made of, and each job's inliers. Their large outputs are `Buffer`s.

// A method has as many arguments as its Python signature.
#![allow(clippy::too_many_arguments)]

use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use rotvote::Sphere;

use crate::Object;
use crate::buffer::{Buffer, is_boolean};
use crate::engine::Engine;
use crate::error::{Result, out_of_memory};
use crate::options::{Keywords, Options};
use crate::results::{Indices, Mask};
use crate::values::{Value, value};

/// The directions that classic voting counts for, in the order of their counts, as `[n, 3]`.
///
/// `sphere` is that of `Classic`: a number of Fibonacci points, or directions to be scaled to length 1.
#[pyfunction]
pub fn sphere_points<'py>(sphere: &Object<'py>) -> Result<Object<'py>> {
    let (py, sphere) = (sphere.py(), value::<Sphere>("sphere", sphere)?);
    let (count, mut points) = (sphere.points().len(), Vec::new());
    points.try_reserve_exact(count).map_err(|_| out_of_memory::<[f64; 3]>(count))?;
    points.extend(sphere.points());
    Ok(PyArray1::from_vec(py, points.into_flattened()).reshape([count, 3])?.into_any())
}

/// An argument whose default is zero.
fn or_zero<T: Value + Default>(argument: &str, given: Option<&Object>) -> Result<T> {
    given.map_or(Ok(T::default()), |given| value(argument, given))
}

#[pymethods]
impl Engine {
    /// A packed copy of `array` on this engine's device, for inputs that several calls share.
    fn upload<'py>(&self, array: &Object<'py>) -> Result<Object<'py>> {
        let arrays = self.arrays();
        let view = arrays.view("array", array)?;
        let copy = self.detached(array.py(), |engine| engine.upload(view))?;
        Ok(Buffer::on(self.device, copy)
            .boolean(is_boolean(array))
            .into_bound_py_any(array.py())?)
    }

    /// The first `keep` entries of a random permutation of `range(n)`, the same on every device.
    #[pyo3(signature = (n, keep, seed=None), text_signature = "($self, n, keep, seed=0)")]
    fn randperm<'py>(
        &self,
        n: &Object<'py>,
        keep: &Object,
        seed: Option<&Object>,
    ) -> Result<Object<'py>> {
        let (py, n, keep, seed) =
            (n.py(), value("n", n)?, value("keep", keep)?, or_zero("seed", seed)?);
        self.run(py, |engine| engine.randperm(n, keep, seed).map(Indices))
    }

    /// The rows of `array` that a job with this `subsample` and `seed` draws.
    #[pyo3(signature = (array, keep, seed=None), text_signature = "($self, array, keep, seed=0)")]
    fn subsample<'py>(
        &self,
        array: &Object<'py>,
        keep: &Object,
        seed: Option<&Object>,
    ) -> Result<Object<'py>> {
        let (arrays, keep, seed) = (self.arrays(), value("keep", keep)?, or_zero("seed", seed)?);
        let view = arrays.view("array", array)?;
        let rows = self.detached(array.py(), |engine| engine.subsample(view, keep, seed))?;
        Ok(Buffer::on(self.device, rows)
            .boolean(is_boolean(array))
            .into_bound_py_any(array.py())?)
    }

    /// `steps` directions round the cone of every pair, as `[pairs, steps, 3]`; zero for a skipped vote.
    #[pyo3(signature = (points, pairs, angles, weights=None, *, steps))]
    fn candidates<'py>(
        &self,
        points: &Object<'py>,
        pairs: &Object,
        angles: &Object,
        weights: Option<&Object>,
        steps: &Object,
    ) -> Result<Object<'py>> {
        let (arrays, steps) = (self.arrays(), value("steps", steps)?);
        let votes = arrays.votes([points, pairs, angles], weights)?;
        self.run(points.py(), |engine| engine.candidates(&votes, steps))
    }

    /// For each point of `sphere`, the number of `directions` strictly within `tolerance` radians of it.
    fn sphere_counts<'py>(
        &self,
        directions: &Object<'py>,
        sphere: &Object,
        tolerance: &Object,
    ) -> Result<Object<'py>> {
        let (sphere, tolerance) = (value("sphere", sphere)?, value("tolerance", tolerance)?);
        let arrays = self.arrays();
        let view = arrays.view("directions", directions)?;
        self.run(directions.py(), |engine| engine.sphere_counts(view, &sphere, tolerance))
    }

    /// The points of the pixels of a `Depth` that are in its mask and no holes.
    fn back_project<'py>(&self, depth: &Object<'py>) -> Result<Object<'py>> {
        let arrays = self.arrays();
        let image = arrays.depth("depth", depth)?;
        self.run(depth.py(), |engine| engine.back_project(&image))
    }

    /// The first point of each cube whose side is `voxel`.
    fn thin<'py>(&self, points: &Object<'py>, voxel: &Object) -> Result<Object<'py>> {
        let (arrays, voxel) = (self.arrays(), value("voxel", voxel)?);
        let cloud = arrays.view("points", points)?;
        self.run(points.py(), |engine| engine.thin(cloud, voxel))
    }

    /// The rows of each point's `k` nearest points, itself included. -1 fills what is left.
    fn neighbours<'py>(&self, points: &Object<'py>, k: &Object) -> Result<Object<'py>> {
        let (arrays, k) = (self.arrays(), value("k", k)?);
        let cloud = arrays.view("points", points)?;
        self.run(points.py(), |engine| engine.neighbours(cloud, k).map(Indices))
    }

    /// Each point's unit normal from its `k` neighbours, facing `viewpoint`, by default the origin.
    #[pyo3(signature = (points, k, viewpoint=None))]
    fn normals<'py>(
        &self,
        points: &Object<'py>,
        k: &Object,
        viewpoint: Option<&Object>,
    ) -> Result<Object<'py>> {
        let (arrays, k, viewpoint) =
            (self.arrays(), value("k", k)?, or_zero("viewpoint", viewpoint)?);
        let cloud = arrays.view("points", points)?;
        self.run(points.py(), |engine| engine.normals(cloud, k, viewpoint))
    }

    /// `count` random pairs of two different rows of a cloud that has `points` rows.
    #[pyo3(signature = (points, count, seed=None), text_signature = "($self, points, count, seed=0)")]
    fn random_pairs<'py>(
        &self,
        points: &Object<'py>,
        count: &Object,
        seed: Option<&Object>,
    ) -> Result<Object<'py>> {
        let (rows, count, seed) =
            (value("points", points)?, value("count", count)?, or_zero("seed", seed)?);
        self.run(points.py(), |engine| engine.random_pairs(rows, count, seed).map(Indices))
    }

    /// What `network` says of each pair: the `outputs` of `pose`.
    fn network_outputs<'py>(
        &self,
        network: &Object<'py>,
        points: &Object,
        normals: &Object,
        pairs: &Object,
    ) -> Result<Object<'py>> {
        let (py, arrays, network) = (network.py(), self.arrays(), value("network", network)?);
        let (points, normals) = (arrays.view("points", points)?, arrays.view("normals", normals)?);
        let pairs = arrays.view("pairs", pairs)?;
        self.run(py, |engine| engine.network_outputs(&network, points, normals, pairs))
    }

    /// The plain values that `pose` draws from the logits with this `seed`, as `[pairs, 9]`.
    #[pyo3(
        signature = (points, normals, pairs, outputs, category, weights=None, *, seed=None),
        text_signature = "($self, points, normals, pairs, outputs, category, weights=None, *, seed=0)"
    )]
    fn draw_values<'py>(
        &self,
        points: &Object<'py>,
        normals: &Object,
        pairs: &Object,
        outputs: &Object,
        category: &Object,
        weights: Option<&Object>,
        seed: Option<&Object>,
    ) -> Result<Object<'py>> {
        let (arrays, seed) = (self.arrays(), or_zero("seed", seed)?);
        let predictions =
            arrays.predictions([points, normals, pairs, outputs, category], weights)?;
        self.run(points.py(), |engine| engine.draw_values(&predictions, seed))
    }

    /// The classic chain's votes for the centre. It takes the arguments of `pose`.
    #[pyo3(signature = (points, normals, pairs, outputs, category, weights=None, **options))]
    fn centre_grid<'py>(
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
        self.run(points.py(), |engine| engine.centre_grid(&predictions, &options))
    }

    /// The pairs that have a candidate inside that grid and within three cells of `centre`.
    #[pyo3(signature = (points, normals, pairs, outputs, category, weights=None, *, centre, **options))]
    fn back_vote<'py>(
        &self,
        points: &Object<'py>,
        normals: &Object,
        pairs: &Object,
        outputs: &Object,
        category: &Object,
        weights: Option<&Object>,
        centre: &Object,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, centre, options) =
            (self.arrays(), value("centre", centre)?, Options::of(options)?);
        let predictions =
            arrays.predictions([points, normals, pairs, outputs, category], weights)?;
        self.run(points.py(), |engine| engine.back_vote(&predictions, centre, &options))
    }

    /// The sign evidence for the unit vectors `up` and `right`, and the size, from all the pairs.
    #[pyo3(signature = (points, normals, pairs, outputs, category, weights=None, *, up, right))]
    fn signs_and_size<'py>(
        &self,
        points: &Object<'py>,
        normals: &Object,
        pairs: &Object,
        outputs: &Object,
        category: &Object,
        weights: Option<&Object>,
        up: &Object,
        right: &Object,
    ) -> Result<Object<'py>> {
        let (arrays, up, right) = (self.arrays(), value("up", up)?, value("right", right)?);
        let predictions =
            arrays.predictions([points, normals, pairs, outputs, category], weights)?;
        self.run(points.py(), |engine| engine.signs_and_size(&predictions, up, right))
    }

    /// For every point, whether it is within the `band` of `plane`.
    #[pyo3(signature = (points, *, plane))]
    fn plane_inliers<'py>(&self, points: &Object<'py>, plane: &Object) -> Result<Object<'py>> {
        let (arrays, plane) = (self.arrays(), value("plane", plane)?);
        let cloud = arrays.view("points", points)?;
        self.run(points.py(), |engine| engine.plane_inliers(cloud, &plane).map(Mask))
    }

    /// For every match, whether it is usable and within the `band` of `rotation`.
    #[pyo3(signature = (source, target, weights=None, *, rotation))]
    fn rotation_inliers<'py>(
        &self,
        source: &Object<'py>,
        target: &Object,
        weights: Option<&Object>,
        rotation: &Object,
    ) -> Result<Object<'py>> {
        let (arrays, rotation) = (self.arrays(), value("rotation", rotation)?);
        let matches = arrays.matches([source, target], weights)?;
        self.run(source.py(), |engine| engine.rotation_inliers(&matches, &rotation).map(Mask))
    }

    /// For every point, whether it supports `pose`. Give it the `seed` that `pose` had.
    #[pyo3(signature = (points, normals, pairs, outputs, category, weights=None, *, pose, **options))]
    fn pose_inliers<'py>(
        &self,
        points: &Object<'py>,
        normals: &Object,
        pairs: &Object,
        outputs: &Object,
        category: &Object,
        weights: Option<&Object>,
        pose: &Object,
        options: Option<&Keywords>,
    ) -> Result<Object<'py>> {
        let (arrays, pose, options) = (self.arrays(), value("pose", pose)?, Options::of(options)?);
        let predictions =
            arrays.predictions([points, normals, pairs, outputs, category], weights)?;
        self.run(points.py(), |engine| engine.pose_inliers(&predictions, &pose, &options).map(Mask))
    }

    /// For every point, whether it has a usable vote within the `band` of `pose`.
    #[pyo3(signature = (points, coords, pairs=None, weights=None, *, pose))]
    fn align_inliers<'py>(
        &self,
        points: &Object<'py>,
        coords: &Object,
        pairs: Option<&Object>,
        weights: Option<&Object>,
        pose: &Object,
    ) -> Result<Object<'py>> {
        let (arrays, pose) = (self.arrays(), value("pose", pose)?);
        let coordinates = arrays.coordinates([points, coords], [pairs, weights])?;
        self.run(points.py(), |engine| engine.align_inliers(&coordinates, &pose).map(Mask))
    }
}
