//! What a cloud or mesh file holds.

use std::path::PathBuf;

use crate::io::read_cloud;
use crate::{Buffer, DType, Element, Result};
use serde_json::json;

use crate::cli::Outcome;
use crate::cli::args::Output;
use crate::cli::report::printed;

#[derive(clap::Args)]
pub struct Info {
    /// The cloud or mesh: PLY, PCD, OBJ, STL, XYZ, CSV, PTS, TXT, NPY or KITTI .bin
    cloud: PathBuf,
    #[command(flatten)]
    output: Output,
}

/// Files are read on the CPU, whatever `--device` says.
pub fn run(args: &Info) -> Result<Outcome> {
    let cloud = read_cloud(&args.cloud)?;
    let (finite, bounds) = match cloud.points.dtype() {
        DType::F16 => survey::<half::f16>(&cloud.points),
        DType::F32 => survey::<f32>(&cloud.points),
        _ => survey::<f64>(&cloud.points),
    }?;
    let object = json!({
        "points": cloud.points.shape()[0],
        "finite": finite,
        "min": bounds.map(|[min, _]| min),
        "max": bounds.map(|[_, max]| max),
        "normals": cloud.normals.is_some(),
        "triangles": cloud.triangles.map_or(0, |triangles| triangles.shape()[0]),
    });
    let text = printed(&object, args.output.json);
    Ok(Outcome { text, status: 0 })
}

/// The least and the greatest value along each axis.
type Bounds = [[f64; 3]; 2];

/// How many points are finite, and their bounds.
fn survey<T: Element + Into<f64>>(points: &Buffer) -> Result<(usize, Option<Bounds>)> {
    let points = points.to_vec::<[T; 3]>()?.into_iter().map(|point| point.map(Into::<f64>::into));
    let finite = points.filter(|point| point.iter().all(|x| x.is_finite()));
    Ok(finite.fold((0, None), |(count, bounds), point| {
        let [min, max] = bounds.unwrap_or([point; 2]);
        let min = [0, 1, 2].map(|k| min[k].min(point[k]));
        (count + 1, Some([min, [0, 1, 2].map(|k| max[k].max(point[k]))]))
    }))
}
