//! Builds the tree of `cuda/tree.cuh`, and searches it for every point.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::array::cuda::DeviceMatrix;
use crate::cloud::Wanted;
use crate::gpu::{Job, Kernel, Launch};
use crate::random::Key;

/// `TILE` in `cuda/cloud.cu`.
const TILE: u32 = 2048;
/// A smaller cloud is searched sooner than it is sorted.
const SORTED_FROM: u32 = 4096;

/// `Tree` in `cuda/tree.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Tree {
    points: DeviceMatrix,
    viewpoint: [f64; 3],
    key: Key,
    cube: u64,
    order: u64,
    leaves: u64,
    boxes: u64,
    neighbours: u64,
    normals: u64,
    width: u64,
    k: u32,
    level: u32,
    stride: u32,
    flip: u32,
}
const _: () = assert!(size_of::<Tree>() == 136);

/// # Safety
/// `points` must have been admitted and have a row. Each of the neighbours and the normals that is `wanted`
/// must have room for all rows.
pub(crate) unsafe fn search(
    job: &mut Job,
    points: DeviceMatrix,
    wanted: Wanted,
    [neighbours, normals]: [u64; 2],
) -> Result<()> {
    let rows = points.rows;
    let levels: Vec<_> =
        std::iter::successors(Some(rows), |&nodes| (nodes > 32).then(|| nodes.div_ceil(32)))
            .collect();
    let tree = Tree {
        points,
        viewpoint: wanted.viewpoint.unwrap_or_default(),
        key: Key::new(0),
        cube: job.scratch(16)?,
        order: if rows < SORTED_FROM { 0 } else { job.scratch(16 * rows as usize)? },
        leaves: job.scratch(16 * rows as usize)?,
        boxes: job.scratch(32 * levels[1..].iter().sum::<u32>() as usize)?,
        neighbours: if wanted.neighbours { neighbours } else { 0 },
        normals: if wanted.viewpoint.is_some() { normals } else { 0 },
        width: 3 + u64::from(wanted.roughness),
        k: wanted.k,
        ..Tree::zeroed()
    };
    // SAFETY: the caller's promise, and each launch follows those that it reads from.
    let mut launch = |name: &'static CStr, launch, tree| unsafe {
        job.launch(&Kernel { module: "cloud", name }, launch, tree)
    };
    if tree.order != 0 {
        let tiles = Launch::of(rows.div_ceil(TILE), TILE / 2);
        launch(c"find_cube", Launch::of(1, 256), tree)?;
        launch(c"sort_tiles", tiles, tree)?;
        for half in (TILE.ilog2()..rows.next_power_of_two().ilog2()).map(|bits| 1 << bits) {
            for stride in (TILE.ilog2()..=u32::ilog2(half)).rev().map(|bits| 1 << bits) {
                let flip = if stride == half { 2 * half - 1 } else { stride };
                launch(
                    c"merge_across",
                    Launch::covering(rows.next_power_of_two() / 2),
                    Tree { stride, flip, ..tree },
                )?;
            }
            launch(c"merge_tiles", tiles, tree)?;
        }
    }
    for (level, &nodes) in (0..).zip(&levels[..(levels.len() - 1).max(1)]) {
        launch(c"build_level", Launch::covering(nodes), Tree { level, ..tree })?;
    }
    let name = match wanted.k {
        ..=32 => c"search_32",
        33..=64 => c"search_64",
        _ => c"search_256",
    };
    launch(name, Launch::of(rows.div_ceil(4), 128), Tree { level: levels.len() as u32 - 1, ..tree })
}
