// One object's inputs and memory, as the kernels of pose.cu share them. src/pose/cuda lays them out.
#pragma once
#include "axes.cuh"
#include "centre.cuh"
#include "grid.cuh"
#include "runs.cuh"

// What is learnt of the inputs once. It starts as zeros.
struct __align__(16) Survey {
    Tally tally;
    Bounds bounds;
    // The bits of a positive double.
    u64 heaviest;
    double3 middle;
};
static_assert(sizeof(Survey) == 96, "see src/pose/cuda/object.rs");

struct Chance {
    u32 live, trials, passes;
};

// What one round adds up. It starts as zeros.
struct __align__(16) Ledger {
    u32 lengths[RUNS];
    u64 peak;
    // `Sums` in src/pose/summary.rs.
    u64 sums[9];
    // `Claims` in src/pose/claims.rs.
    u64 rates, passes;
    Chance chance;
    u32 sampled, finished;
};
static_assert(sizeof(Ledger) == 640, "see src/pose/cuda/object.rs");

struct Object {
    Predictions given;
    Survey* survey;
    Ledger* ledger;
    // The fold, or the classic grid if it has no more than `room` cells.
    u32* cells;
    // For each point: the pairs that start at it in the upper half, and those that pass in the lower.
    u64* records;
    u32* listed;
    Circles circles, sample;
    Cast casts[2];
    // The classic chain's subsample: differences, and then the angles to each axis.
    float* ballots;
    u32 most_sampled, room, first_winner;
    float units;

    DEVICE Runs runs() const { return {listed, ledger->lengths, given.rows()}; }
    DEVICE Grid grid(u32 steps) const { return {survey->bounds.shape(given.rules.res), float(given.rules.res), steps}; }
};
static_assert(sizeof(Object) == 488, "see src/pose/cuda/object.rs");

// The listed pairs and their subsample.
struct Kept : Shortlist {
    u32 most;

    DEVICE explicit Kept(const Object& object) : Shortlist(object.runs()), most(object.most_sampled) {}
    DEVICE u32 sampled() const { return min(length(), most); }

    // The `draw`th row of the subsample, or row 0 beyond its end.
    DEVICE u32 sampled_row(u32 draw, Key key) const {
        return draw < sampled() ? row(permuted(permutation_of(length(), key), draw)) : 0;
    }
};

// `keeps` gets a row and its circle.
template <class Keeps> DEVICE void list_rows(const Object& object, Keeps keeps) {
    object.runs().list([&](u32 row) { return keeps(row, object.circles.load(row)); });
}

// Calls `use` for each of `count` rows in LANES threads, whole warps at a time. Beyond the end it gets
// the last row again. Its second argument is true in one thread for each real row.
template <class Use> DEVICE void for_each_row(u32 count, Use use) {
    const Crew crew = whole_row();
    for (u32 first = crew.rank / 32 * (32 / LANES); first < count; first += crew.size / LANES) {
        const u32 row = first + threadIdx.x % 32 / LANES;
        use(min(row, count - 1), row < count && threadIdx.x % LANES == 0);
    }
}

// Adds up `value` over a block, and then into `total`. Every thread calls it.
template <int N, class T> DEVICE void add_to(T* totals, const T (&values)[N]) {
    __shared__ T of_warp[N][32];
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const T sum = warp_sum(values[k]);
        if (threadIdx.x % 32 == 0) of_warp[k][threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= N) return;
    T sum = 0;
    for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += of_warp[threadIdx.x][warp];
    if (sum != 0) atomicAdd(totals + threadIdx.x, sum);
    __threadfence();
}
