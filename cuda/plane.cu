// The offset of a plane whose normal has been voted for. src/plane/mod.rs has the method.
// One block serves one cloud: it sorts the heights of a fixed sample in shared memory, and posts
// the point in the middle of their densest run.
#include "random.cuh"

constexpr u32 SAMPLE = 2048, RUN_SHARE = 8;

// A point on the plane; a hole if the sample held nothing else.
struct Anchor {
    double3 point;
};

struct Offsets {
    Batch<Matrix> clouds;
    Key key;
    const float3* sphere;
    const u32* winners;
    Mail* mailbox;
};
static_assert(sizeof(Offsets) == 72, "see src/plane/cuda.rs");

// Holes are infinitely high, so that they sort last.
DEVICE double height_of(double3 p, float3 normal) {
    double height = p.x * normal.x + p.y * normal.y + p.z * normal.z;
    return isfinite(height) ? height : __longlong_as_double(0x7ffull << 52);
}

// Bitonic sort of SAMPLE values by SAMPLE / 2 threads.
DEVICE void sort(double* values) {
    for (u32 run = 2; run <= SAMPLE; run *= 2) {
        for (u32 gap = run / 2; gap > 0; gap /= 2) {
            u32 low = 2 * threadIdx.x - (threadIdx.x & (gap - 1));
            double a = values[low], b = values[low + gap];
            if ((a > b) == ((low & run) == 0)) values[low] = b, values[low + gap] = a;
            __syncthreads();
        }
    }
}

KERNEL anchors(Offsets job) {
    __shared__ Matrix cloud;
    __shared__ double heights[SAMPLE];
    __shared__ Anchor anchor;
    fetch(job.clouds, blockIdx.x, cloud);
    auto sampled = [&](u32 slot) { return point_at(cloud, random_point(job.key, slot, cloud)); };

    float3 normal = job.sphere[job.winners[blockIdx.x]];
    u32 slot = 2 * threadIdx.x;
    double even = heights[slot] = height_of(sampled(slot), normal);
    double odd = heights[slot + 1] = height_of(sampled(slot + 1), normal);
    u32 finite = __syncthreads_count(isfinite(even)) + __syncthreads_count(isfinite(odd));
    sort(heights);

    // Complements turn the smallest (width, start) and the smallest slot into maxima.
    u32 span = finite / RUN_SHARE;
    u64 rank = 0;
    for (u32 start = threadIdx.x; start + span < finite; start += blockDim.x)
        rank = max(rank, ~(u64(__float_as_uint(fabsf(float(heights[start + span] - heights[start])))) << 32 | start));
    rank = block_max(rank);
    __syncthreads();
    double middle = heights[finite == 0 ? 0 : ~u32(rank) + span / 2];
    u32 chosen = ~u32(block_max(even == middle ? ~slot : odd == middle ? ~(slot + 1) : 0u));

    if (threadIdx.x == 0) anchor.point = sampled(chosen);
    post(job.mailbox, blockIdx.x, anchor);
}
