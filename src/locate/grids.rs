//! How the kernels of `cuda/locate.cu` spread over a GPU. None of it changes a result.

use super::plan::Sizes;
use crate::gpu::{Gpu, Launch};
use crate::model::table::BEARINGS;

/// Of `Gang` in `cuda/gang.cuh`.
const MOST_MEMBERS: u32 = 8;
pub(super) const BOARD_BYTES: usize = 1024 * MOST_MEMBERS as usize;
/// One block reads this many points as soon as a gang would have swapped its sums.
const FEW_POINTS: u32 = 768;
/// The size of `Terms` in `cuda/placement.cuh`.
const TERMS_BYTES: usize = 1152;
/// The least that a warp's list of `Ball` in `cuda/level.cuh` should hold. It must be 64 or more.
const LEAST_LISTED: usize = 96;

/// What the blocks of a kernel would like to have.
struct Wish {
    threads: u32,
    /// Shared memory that comes before the lists.
    bytes_of_block: usize,
    bytes_of_warp: usize,
    /// The points that a block's lists hold in all.
    listed: usize,
}

impl Wish {
    /// The warps and their lists shrink to fit in `limit` bytes of shared memory.
    fn within(self, limit: usize, blocks: u32) -> Launch {
        let left = limit - self.bytes_of_block;
        let least = self.bytes_of_warp + 4 * LEAST_LISTED;
        let warps = (self.threads as usize / 32).min(left / least);
        let each = (self.bytes_of_warp + 4 * self.listed / warps).clamp(least, left / warps);
        Launch {
            shared_bytes: self.bytes_of_block + warps * (each / 4 * 4),
            ..Launch::of(blocks, 32 * warps as u32)
        }
    }
}

/// Few blocks are wide, to end soon. Many are narrow, since a block's warps wait for its serial work.
fn threads(gpu: &Gpu, blocks: u32, narrowest: u32) -> u32 {
    1 << (1024 * gpu.multiprocessors() / blocks).clamp(narrowest, 1024).ilog2()
}

fn voting(threads: u32, anchors: usize) -> Wish {
    let listed = 6 * threads as usize;
    Wish { threads, bytes_of_block: anchors * BEARINGS, bytes_of_warp: 0, listed }
}

fn fitting(threads: u32, listed: usize) -> Wish {
    Wish { threads, bytes_of_block: 0, bytes_of_warp: TERMS_BYTES, listed }
}

pub(super) fn votes(gpu: &Gpu, sizes: &Sizes, anchors: usize) -> Launch {
    voting(threads(gpu, sizes.guesses, 256), anchors).within(gpu.shared_bytes(), sizes.guesses)
}

pub(super) fn ratings(gpu: &Gpu, sizes: &Sizes) -> Launch {
    let threads = threads(gpu, sizes.guesses, 128);
    fitting(threads, (8 * threads as usize).max(2048)).within(gpu.shared_bytes(), sizes.guesses)
}

/// The blocks that each full fit can have.
pub(super) fn members(gpu: &Gpu, sizes: &Sizes) -> u32 {
    let most = if sizes.levels[0] > FEW_POINTS { MOST_MEMBERS } else { 1 };
    (gpu.blocks_together() / sizes.chosen).clamp(1, most)
}

pub(super) fn fits(gpu: &Gpu, sizes: &Sizes, members: u32) -> Launch {
    let wish = fitting(1024, 16_384 / members as usize);
    wish.within(gpu.shared_bytes(), members).rows(sizes.chosen as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::table::MOST_ANCHORS;

    #[test]
    fn every_kernel_fits_the_shared_memory_of_every_gpu() {
        for limit in [47, 63, 95, 226].map(|kilobytes| kilobytes << 10) {
            for threads in [128, 256, 512, 1024] {
                for wish in
                    [voting(threads, 1), voting(threads, MOST_ANCHORS), fitting(threads, 16_384)]
                {
                    let (of_block, of_warp) = (wish.bytes_of_block, wish.bytes_of_warp);
                    let Launch { threads, shared_bytes, .. } = wish.within(limit, 1);
                    let listed =
                        ((shared_bytes - of_block) / (threads as usize / 32) - of_warp) / 4;
                    assert!(threads >= 128 && listed >= 64 && shared_bytes <= limit);
                }
            }
            // The buffers of `Lookout` in `cuda/evidence.cuh`.
            assert!(fitting(1024, 0).within(limit, 1).shared_bytes >= 12 * 40 * 40);
        }
    }
}
