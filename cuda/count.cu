// Sphere counts of stored directions. Each block counts a strided share in shared memory and adds
// it to the totals once.
#include "array.cuh"
#include "sphere.cuh"

struct Count {
    Matrix directions;
    Table table;
    u32* totals;
};
static_assert(sizeof(Count) == 72, "see src/count/cuda.rs");

// Vectors this close to length 1 are left as they are, so that stored candidates count exactly as
// they do in the fused job.
constexpr float UNIT_SLACK = 1e-5f;

template <Kept KEPT> DEVICE void count(const Count& job) {
    Counter<KEPT> counter(job.table, job.totals, shared_memory);
    counter.prepare(whole_block());
    __syncthreads();
    const u32 rows = job.directions.rows;
    for (u32 start = blockIdx.x * blockDim.x; start < rows; start += gridDim.x * blockDim.x) {
        u32 row = start + threadIdx.x;
        double3 stored = point_at(job.directions, min(row, rows - 1));
        float3 direction = {float(stored.x), float(stored.y), float(stored.z)};
        bool usable = fabsf(dot(direction, direction) - 1.f) <= UNIT_SLACK || normalise(direction);
        counter.add(direction, usable && row < rows ? counter.first_entry(direction) : 0);
    }
    __syncthreads();
    counter.flush();
}

KERNEL count_small(Count job) { count<Kept::TableAndCounts>(job); }
KERNEL count_medium(Count job) { count<Kept::Counts>(job); }
KERNEL count_large(Count job) { count<Kept::SomeCounts>(job); }
