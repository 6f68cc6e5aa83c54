//! The scene of the `pose` command: a cloud, or a depth image with its mask.

use crate::io::{read_cloud, read_depth, read_mask};
use crate::{Buffer, Depth, Engine, Picked, Result, Scene};

use crate::cli::args::SceneFlags;
use crate::cli::jobs::{given, upload};

/// A cloud's points, or the depth.
pub struct Sensed<'f> {
    flags: &'f SceneFlags,
    pub values: Buffer,
    mask: Option<Buffer>,
}

impl<'f> Sensed<'f> {
    pub fn read(flags: &'f SceneFlags) -> Result<Self> {
        let values = match (&flags.depth, &flags.points) {
            (Some(depth), _) => read_depth(depth)?,
            (None, cloud) => read_cloud(cloud.clone().unwrap_or_default())?.points,
        };
        let sensed = Self { flags, values, mask: flags.mask.as_ref().map(read_mask).transpose()? };
        sensed.scene().map(drop)?;
        Ok(sensed)
    }

    pub fn upload(&self, engine: &mut Engine) -> Result<Self> {
        Ok(Self {
            flags: self.flags,
            values: engine.upload(&self.values)?,
            mask: upload(engine, &self.mask)?,
        })
    }

    fn depth(&self) -> Result<Option<Depth<'_>>> {
        let Some(intrinsics) = self.flags.intrinsics else { return Ok(None) };
        let depth =
            given(Depth::new(&self.values, intrinsics)?, self.flags.depth_unit, Depth::unit);
        let depth =
            given(depth, self.flags.depth_range, |depth, [near, far]| depth.range(near, far));
        let depth = given(depth, self.flags.label, Depth::label);
        self.mask.as_ref().map_or(Ok(depth), |mask| depth.mask(mask)).map(Some)
    }

    pub fn scene(&self) -> Result<Scene<'_>> {
        let cloud =
            || Ok(given(Scene::cloud(&self.values)?, self.flags.viewpoint, Scene::viewpoint));
        self.depth()?.map_or_else(cloud, |depth| Ok(depth.into()))
    }

    /// The points of a depth image.
    pub fn back_project(&self) -> Result<Option<Picked>> {
        self.depth()?.map(|depth| Engine::cpu().back_project(&depth)).transpose()
    }
}
