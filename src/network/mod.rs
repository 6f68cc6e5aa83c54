//! CPPF's network: a point encoder over each point's neighbours, and a network over pairs of its features.
//!
//! It runs up to its last hidden layer. The pose job works out only the logits that it needs from that, and
//! stores none. Every output is a chain of fused multiply-adds over its inputs in turn, on both back ends.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod layers;
mod tile;

use std::fmt;
use std::sync::Arc;

use layers::Layers;
pub(crate) use tile::multiply;

use crate::array::{Kind, Matrix};
use crate::engine::Backend;
use crate::votes::Ballot;
use crate::{Buffer, Category, Engine, Error, Result, View, limits};

/// A trained CPPF network with its settings. `io::read_network` loads one. Cloning it is cheap, and any
/// engine can use it.
#[derive(Clone)]
pub struct Network {
    pub(crate) layers: Layers,
    pub(crate) weights: Arc<[f32]>,
    pub(crate) category: Category,
    pub(crate) knn: u32,
    named: Arc<layers::Named>,
}

impl Network {
    /// `weights` are on the host, and have the names of both PyTorch state dicts after `point_encoder.` and
    /// `ppf_encoder.`. The number and the sizes of the layers come from them.
    pub fn new<'a>(
        weights: impl IntoIterator<Item = (impl Into<String>, impl Into<View<'a>>)>,
        category: &Category,
    ) -> Result<Self> {
        category.check()?;
        let (layers, weights, named) = layers::pack(
            weights.into_iter().map(|(name, view)| (name.into(), view.into())).collect(),
        )?;
        category.bins_of("ppf_encoder.final", layers.last.outputs as usize)?;
        let knn = category.knn.ok_or_else(|| {
            Error::input("knn", "the config has no such key, and a network needs it")
        })?;
        let knn = limits::check_positive("knn", knn, "neighbours", limits::NEIGHBOURS)?;
        Ok(Self {
            layers,
            weights: weights.into(),
            category: category.clone(),
            knn,
            named: named.into(),
        })
    }

    /// Its weights by name, as `f32` on the host: what [`Network::new`] takes.
    pub fn weights(&self) -> impl Iterator<Item = (&str, &Buffer)> {
        self.named.iter().map(|(name, array)| (name.as_str(), array))
    }

    /// The settings that it was trained with.
    pub fn category(&self) -> &Category {
        &self.category
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Network({} outputs, {:?})", self.layers.last.outputs, self.category)
    }
}

/// What a network reads.
pub(crate) struct Inputs<'a> {
    pub points: Matrix<'a>,
    pub normals: Matrix<'a>,
    pub pairs: Matrix<'a>,
}

impl<'a> Inputs<'a> {
    pub fn new(points: View<'a>, normals: View<'a>, pairs: View<'a>) -> Result<Self> {
        let points = Matrix::new("points", points, 3, Kind::Real)?;
        let normals = Matrix::new("normals", normals, 3, Kind::Real)?.matching(&points)?;
        Ok(Self { points, normals, pairs: Matrix::new("pairs", pairs, 2, Kind::Index)? })
    }

    fn ballot(&self) -> Ballot<'a> {
        Ballot::to_check(self.points, Some(self.pairs), None)
    }
}

impl Engine {
    /// What `network` says of each pair, as `f32` in the shape `[pairs, outputs]`: the `outputs` of
    /// [`Predictions`](crate::Predictions). The points should be thinned as the network's were.
    ///
    /// ```
    #[doc = include_str!("doctest.txt")]
    /// # let cloud = engine.back_project(&Depth::new(&depth, intrinsics)?)?.points;
    /// let points = engine.thin(&cloud, network.category().res)?.points;
    /// let normals = engine.normals(&points, 10, [0.0; 3])?;
    /// let pairs = engine.random_pairs(points.shape()[0], 500, 0)?;
    /// assert_eq!(engine.network_outputs(&network, &points, &normals, &pairs)?.shape(), [500, 141]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn network_outputs<'a>(
        &mut self,
        network: &Network,
        points: impl Into<View<'a>>,
        normals: impl Into<View<'a>>,
        pairs: impl Into<View<'a>>,
    ) -> Result<Buffer> {
        let inputs = Inputs::new(points.into(), normals.into(), pairs.into())?;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::outputs(cpu, network, &inputs),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => {
                cuda::outputs(gpu, network, &self.tables.weights(&network.weights), &inputs)
            }
        }
    }
}
