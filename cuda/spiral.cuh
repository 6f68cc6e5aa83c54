// Scores cones on a spiral of directions. src/cone/cpu.rs is the same, bit for bit.
//
// Each block takes a run of sixteen points, and each thread every 1,024th cone, so no two blocks add to
// the same sum.
#pragma once
#include "cone.cuh"

constexpr int POINTS = 16;

// This thread's point of a run, if it has one.
DEVICE float3 spiral_point(const Settings& settings, const float2* spiral, u32 run) {
    const u32 index = run * POINTS + threadIdx.x;
    if (threadIdx.x >= POINTS || index >= settings.points) return {};
    const Frame& frame = settings.frame;
    float depth = (index + 0.5f) * settings.drop, radius = sqrtf(depth * (2.f - depth));
    float2 phase = spiral[index];
    return (radius * phase.x) * frame.e + (radius * phase.y) * frame.f + (1.f - depth) * frame.d;
}

// A cone scaled so that `axis . d - cos` is 1 or -1 at the edges of the kernel.
DEVICE Cone band_of(Cone cone, bool exists) {
    float narrowness = 1.f / (0.1132f * cone.sin + 0.00643f * fabsf(cone.cos) + 1e-6f);
    return {narrowness * cone.axis, narrowness * cone.cos, 0.f, only_if(exists, fmaxf(cone.weight, 0.f))};
}

template <bool AXIAL> DEVICE float add_band(Cone band, float3 d, float sum) {
    float3 u = band.axis;
    float along = fmaf(u.x, d.x, fmaf(u.y, d.y, fmaf(u.z, d.z, AXIAL ? 0.f : -band.cos)));
    float t = AXIAL ? fabsf(along) - band.cos : along;
    return fmaf(__saturatef(fmaf(-t, t, 1.f)), band.weight, sum);
}

template <bool AXIAL> DEVICE void score_points(const Field& field, const Settings& settings, u32 run, float3 point) {
    __shared__ float4 points[POINTS];
    __shared__ float scores[POINTS];
    const u32 count = field.ballot.drawn;
    auto load = [&](u32 i) { return field.load(min(i, count - 1)); };
    Cone next[2] = {load(threadIdx.x), load(threadIdx.x + 1024)};
    if (threadIdx.x < POINTS) points[threadIdx.x] = with(point, 0.f);
    __syncthreads();
    float sums[POINTS] = {};
    // Registers cannot hold all the points, so two cones share each read of one.
    for (u32 i = threadIdx.x; i < count; i += 2048) {
        const Cone first = band_of(next[0], true), second = band_of(next[1], i + 1024 < count);
        next[0] = load(i + 2048), next[1] = load(i + 3072);
#pragma unroll
        for (int k = 0; k < POINTS; ++k) {
            float3 d = xyz(read_again(points + k));
            sums[k] = add_band<AXIAL>(second, d, add_band<AXIAL>(first, d, sums[k]));
        }
    }
    block_sum(sums, scores);
    const u32 index = run * POINTS + threadIdx.x;
    if (threadIdx.x < POINTS && index < settings.points)
        field.map[index] = with(xyz(points[threadIdx.x]), scores[threadIdx.x]);
}
