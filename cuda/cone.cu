// Cone voting. Grid row y serves item y.
//
// A round is two launches. `score` fills the map, and `refine` takes its peaks further.
#include "spiral.cuh"

struct Stage {
    Batch<Field> fields;
    Fitting fitting;
    const float2* spiral;
    // Null unless this launch posts the audits.
    Mail* audits;
    Settings settings;
    u32 equal_mass, unused;
};
static_assert(sizeof(Stage) == 360, "see src/cone/cuda.rs");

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

template <bool AXIAL> DEVICE void score(const Stage& job) {
    __shared__ Field field;
    const float3 point = spiral_point(job.settings, job.spiral, blockIdx.x);
    fetch(job.fields, blockIdx.y, field);
    if (blockIdx.x * POINTS >= job.settings.points) return post_audit(field.ballot, field.tally, job.audits);
    score_points<AXIAL>(field, job.settings, blockIdx.x, point);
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
