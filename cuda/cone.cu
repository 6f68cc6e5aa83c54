// Cone voting. Grid row y serves item y.
//
// A round is two launches. `score` gives each block sixteen points of the spiral, and each thread
// every 1,024th cone, so no two blocks add to the same sum. `refine` gives each block one peak.
#include "cone.cuh"

struct Stage {
    Batch<Field> fields;
    Fitting fitting;
    const float2* spiral;
    // Null unless this launch posts the audits.
    Mail* audits;
    Settings settings;
    u32 equal_mass, unused;
};
static_assert(sizeof(Stage) == 344, "see src/cone/cuda.rs");

DEVICE bool is_weighted(const Stage& job, const Field& field) {
    return job.equal_mass || field.ballot.weights.data != nullptr;
}

KERNEL draw(Stage job) {
    __shared__ Field field;
    fetch(job.fields, blockIdx.y, field);
    draw_all(field.ballot, is_weighted(job, field), field.tally, [&](u32 i) {
        Vote vote;
        Cone cone = {};
        if (draw_vote(field.ballot, i, vote)) {
            float2 angle = cone_cos_sin(vote.angle);
            cone = {vote.axis, job.settings.axial ? fabsf(angle.x) : angle.x, fabsf(angle.y), 1.f};
            if (job.equal_mass) vote.weight *= 0.1f / fmaxf(cone.sin, 0.1f);
            if (is_weighted(job, field)) cone.weight = weight_key(vote.weight);
        }
        field.store(i, cone);
        return cone.weight;
    });
}

KERNEL weigh(Stage job) {
    __shared__ Field field;
    fetch(job.fields, blockIdx.y, field);
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < field.ballot.drawn && is_weighted(job, field)) normalise_weight(field.sines_and_weights[i].y, field.tally);
}

KERNEL peel(Stage job) {
    __shared__ Field field;
    fetch(job.fields, blockIdx.y, field);
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    const Fit* best = best_of(job.fitting.fits + blockIdx.y * SLOTS);
    if (i >= field.ballot.drawn || best == nullptr) return;
    Cone cone = field.load(i);
    if (fabsf(Seen(cone, frame_of(best->vector), job.settings.axial).residual) < best->scale)
        field.sines_and_weights[i].y = -fabsf(cone.weight);
}

// A block's points of the spiral.
constexpr int POINTS = 16;

DEVICE float3 spiral_point(const Stage& job, u32 index) {
    const Frame& frame = job.settings.frame;
    float depth = (index + 0.5f) * job.settings.drop, radius = sqrtf(depth * (2.f - depth));
    float2 phase = job.spiral[index];
    return (radius * phase.x) * frame.e + (radius * phase.y) * frame.f + (1.f - depth) * frame.d;
}

// A cone scaled so that `axis . d - cos` is 1 or -1 at the edges of the kernel. One beyond the
// last has the weight 0.
DEVICE Cone band_of(const Field& field, u32 i) {
    Cone cone = field.load(min(i, field.ballot.drawn - 1));
    float narrowness = 1.f / (0.1132f * cone.sin + 0.00643f * fabsf(cone.cos) + 1e-6f);
    return {narrowness * cone.axis, narrowness * cone.cos, 0.f, i < field.ballot.drawn ? fmaxf(cone.weight, 0.f) : 0.f};
}

template <bool AXIAL> DEVICE float add_band(Cone band, float3 d, float sum) {
    float3 u = band.axis;
    float along = fmaf(u.x, d.x, fmaf(u.y, d.y, fmaf(u.z, d.z, AXIAL ? 0.f : -band.cos)));
    float t = AXIAL ? fabsf(along) - band.cos : along;
    return fmaf(__saturatef(fmaf(-t, t, 1.f)), band.weight, sum);
}

template <bool AXIAL> DEVICE void score(const Stage& job) {
    __shared__ Field field;
    __shared__ float4 points[POINTS];
    __shared__ float scores[POINTS];
    const u32 index = blockIdx.x * POINTS + threadIdx.x;
    const bool owns = threadIdx.x < POINTS && index < job.settings.points;
    if (threadIdx.x < POINTS) points[threadIdx.x] = owns ? with(spiral_point(job, index), 0.f) : float4{};
    fetch(job.fields, blockIdx.y, field);
    if (blockIdx.x * POINTS >= job.settings.points) return post_audit(field.ballot, field.tally, job.audits);

    float sums[POINTS] = {};
    // Registers cannot hold all the points, so two cones share each read of one.
    for (u32 i = threadIdx.x; i < field.ballot.drawn; i += 2048) {
        const Cone first = band_of(field, i), second = band_of(field, i + 1024);
#pragma unroll
        for (int k = 0; k < POINTS; ++k) {
            float3 d = xyz(read_again(points + k));
            sums[k] = add_band<AXIAL>(second, d, add_band<AXIAL>(first, d, sums[k]));
        }
    }
    block_sum(sums, scores);
    if (owns) field.map[index] = with(xyz(points[threadIdx.x]), scores[threadIdx.x]);
}

KERNEL score_directed(Stage job) { score<false>(job); }
KERNEL score_axial(Stage job) { score<true>(job); }

template <bool AXIAL> DEVICE void refine_cones(const Stage& job) {
    __shared__ Field field;
    fetch(job.fields, blockIdx.y, field);
    refine(Cones<AXIAL>{field, job.settings}, job.fitting);
}

KERNEL refine_directed(Stage job) { refine_cones<false>(job); }
KERNEL refine_axial(Stage job) { refine_cones<true>(job); }
