// Planes. Grid row y serves cloud y.
//
// The points are sampled once. In each round `pair_up` makes cones of those still to be explained,
// cone.cu finds normals, `fit_layers` fits planes across them, and `fit_thinner` looks within those.
#include "cone.cuh"
#include "layers.cuh"

struct Cloud {
    Field field;
    Sample sample;
};
static_assert(sizeof(Cloud) == 232, "see src/plane/cuda.rs");

struct Stage {
    Batch<Cloud> clouds;
    Fitting fitting;
    // The round that this stage builds on. If it is null, classic voting chose `winners` on `sphere`.
    const Fit* earlier;
    const float3* sphere;
    const u32* winners;
    Thickness settings;
};
static_assert(sizeof(Stage) == 336, "see src/plane/cuda.rs");

// Depth cameras write holes as the origin, and distances this large overflow when squared.
DEVICE bool is_point(double3 p) {
    return fabs(p.x) < 1e15 && fabs(p.y) < 1e15 && fabs(p.z) < 1e15 && (p.x != 0 || p.y != 0 || p.z != 0);
}

KERNEL sample_points(Stage job) {
    __shared__ Cloud cloud;
    fetch(job.clouds, blockIdx.y, cloud);
    const Matrix& points = cloud.field.ballot.points;
    const u32 slot = blockIdx.x * blockDim.x + threadIdx.x, count = cloud.sample.count;
    if (slot >= count) return;
    Point point = {};
    for (u32 attempt = 0, at = slot; attempt < ATTEMPTS && at < points.rows; ++attempt, at += count) {
        double3 place = point_at(points, permuted(cloud.sample.order, at));
        if (!is_point(place)) continue;
        point = {place, 1.f};
        break;
    }
    cloud.sample.points[slot] = point;
}

KERNEL peel(Stage job) {
    __shared__ Cloud cloud;
    fetch(job.clouds, blockIdx.y, cloud);
    const u32 slot = blockIdx.x * blockDim.x + threadIdx.x;
    const Fit* best = best_of(job.earlier + blockIdx.y * SLOTS);
    if (slot >= cloud.sample.count || best == nullptr) return;
    Point& point = cloud.sample.points[slot];
    if (fabsf(Local(*best).place(point.place).z) < best->scale) point.weight = -fabsf(point.weight);
}

// Only the first round, which has no earlier one, counts the pairs that are skipped.
KERNEL pair_up(Stage job) {
    __shared__ Cloud cloud;
    fetch(job.clouds, blockIdx.y, cloud);
    const u32 pair = blockIdx.x * blockDim.x + threadIdx.x;
    if (pair >= cloud.field.ballot.drawn) return;
    const Sample& sample = cloud.sample;
    const u32 a = sample.pick(2 * pair), b = sample.pick(2 * pair + 1);
    float3 axis = {};
    if (a != Sample::NONE && b != Sample::NONE) axis = between(sample.points[a].place, sample.points[b].place);
    const bool usable = normalise(axis);
    cloud.field.store(pair, {usable ? axis : float3{}, 0.f, 1.f, usable ? 1.f : 0.f});
    if (!usable && job.earlier == nullptr) atomicAdd(&cloud.field.tally->tally.skipped, 1u);
}

// Two slots to each normal.
struct Layers : Points {
    const Stage& job;

    DEVICE void conclude(u32, Fit& fit) const { set_merit(fit); }

    DEVICE void start(u32 slot, Fit& fit) const {
        const Fit* normal = job.earlier == nullptr ? nullptr : job.earlier + blockIdx.y * SLOTS + slot / 2;
        if (normal == nullptr ? slot >= 2 : normal->phase == EMPTY) return;
        const float3 vector = normal == nullptr ? job.sphere[job.winners[blockIdx.y]] : normal->vector;
        start_layer(vector, normal == nullptr ? 0.f : normal->scale, slot % 2, fit);
    }
};

struct Thinner : Points {
    const Fit* thick;

    DEVICE void conclude(u32 slot, Fit& fit) const { set_merit(fit), keep_keener(thick[slot], fit); }

    DEVICE void start(u32 slot, Fit& fit) const {
        if (thick[slot].phase == EMPTY) return;
        const float best = best_of(thick)->merit;
        if (thick[slot].merit >= best - 0.5f * fabsf(best)) start_thinner(thick[slot], fit);
        __syncthreads();
        if (__syncthreads_or(fit.phase == EMPTY)) copy_fit(&fit, thick + slot);
    }
};

KERNEL fit_layers(Stage job) {
    __shared__ Cloud cloud;
    fetch(job.clouds, blockIdx.y, cloud);
    refine(Layers{{cloud.sample, job.settings}, job}, job.fitting);
}

KERNEL fit_thinner(Stage job) {
    __shared__ Cloud cloud;
    fetch(job.clouds, blockIdx.y, cloud);
    refine(Thinner{{cloud.sample, job.settings}, job.earlier + blockIdx.y * SLOTS}, job.fitting);
}

struct Inliers {
    Matrix points;
    double3 normal;
    double offset, band;
    u8* out;
};
static_assert(sizeof(Inliers) == 80, "see src/plane/cuda.rs");

KERNEL inliers(Inliers job) {
    const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= job.points.rows) return;
    const double3 p = point_at(job.points, row), n = job.normal;
    job.out[row] = is_point(p) && fabs(n.x * p.x + n.y * p.y + n.z * p.z + job.offset) < job.band;
}
