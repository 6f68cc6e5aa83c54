//! A GPU's warp on the CPU: 32 lanes that vectorise, with its order of adding and its way to find a maximum.

pub(crate) const WARP: usize = 32;

/// One number of each of 32 consecutive votes or points.
pub(crate) type Lanes<T = f32> = [T; WARP];

/// The sum, by folding halves onto each other.
#[inline(always)]
pub(crate) fn fold(lanes: &Lanes) -> f32 {
    #[inline(always)]
    fn halve<const HALF: usize>(lanes: &[f32]) -> [f32; HALF] {
        std::array::from_fn(|lane| lanes[lane] + lanes[lane + HALF])
    }
    halve::<1>(&halve::<2>(&halve::<4>(&halve::<8>(&halve::<16>(lanes)))))[0]
}

#[inline(always)]
pub(crate) fn at_lane(vectors: &[Lanes; 3], lane: usize) -> [f32; 3] {
    [vectors[0][lane], vectors[1][lane], vectors[2][lane]]
}

#[inline(always)]
pub(crate) fn set_lane(vectors: &mut [Lanes; 3], lane: usize, v: [f32; 3]) {
    [vectors[0][lane], vectors[1][lane], vectors[2][lane]] = v;
}

/// Orders positive values, and equal ones by the lower index.
pub(crate) fn rank(value: u32, index: usize) -> u64 {
    u64::from(value) << 32 | u64::from(!(index as u32))
}

pub(crate) fn index_of(rank: u64) -> usize {
    !(rank as u32) as usize
}
