// Cones as a model for `refine`. src/cone explains them, and is the same bit for bit.
#pragma once
#include "fit.cuh"

struct Settings {
    Frame frame;
    float drop;
    u32 points, axial;
    float prominence;
    u32 keen;
    Scales scales;
};
static_assert(sizeof(Settings) == 72, "see src/cone/mod.rs");

struct Cone {
    float3 axis;
    float cos, sin, weight;
};

// One item's cones, and the score of each point of the spiral.
struct Field {
    Ballot ballot;
    float4* axes_and_cosines;
    float2* sines_and_weights;
    float4* map;
    WeightedTally* tally;

    DEVICE Cone load(u32 i) const {
        float4 first = __ldg(axes_and_cosines + i);
        float2 second = __ldg(sines_and_weights + i);
        return {xyz(first), first.w, second.x, second.y};
    }

    DEVICE void store(u32 i, Cone cone) const {
        axes_and_cosines[i] = with(cone.axis, cone.cos);
        sines_and_weights[i] = {cone.sin, cone.weight};
    }

    // The normal of the plane in which the axes lie, or zero. The whole block calls it.
    DEVICE float3 flat_normal(float* sums) const {
        float3 u = threadIdx.x < ballot.drawn ? load(threadIdx.x).axis : float3{};
        block_sum<6>({u.x * u.x, u.x * u.y, u.y * u.y, u.x * u.z, u.y * u.z, u.z * u.z}, sums);
        const float4 weakest = weakest_axis(sums);
        return weakest.w < 0.01f ? xyz(weakest) : float3{};
    }
};
static_assert(sizeof(Field) == 192, "see src/cone/cuda.rs");

// A cone as seen from a direction.
struct Seen {
    float residual, x, y, cos, sin, cot;

    DEVICE Seen(Cone cone, const Frame& frame, bool axial) {
        float3 u = frame.of(cone.axis);
        float squared = fmaf(u.x, u.x, fmaf(u.y, u.y, 1e-20f)), inverse = inverse_root(squared);
        bool flip = axial & (u.z < 0.f);
        float signed_inverse = flip ? -inverse : inverse;
        cos = flip ? -u.z : u.z, sin = squared * inverse, residual = against(cone);
        x = u.x * signed_inverse, y = u.y * signed_inverse, cot = cos * inverse;
    }

    DEVICE float against(Cone cone) const {
        float sin_residual = fmaf(sin, cone.cos, -(cos * cone.sin)), cos_residual = fmaf(cos, cone.cos, sin * cone.sin);
        return cos_residual > 0.f ? sin_residual * fmaf(cos_residual, -1.f / 3, 4.f / 3) : 2.f;
    }

    DEVICE void curve(float weight, float q, float* hessian) const {
        float mass = weight * q, across = mass * q * fminf(fmaxf(residual * cot, -1.f), 1.f);
        float along = fmaf(mass, fmaf(q, 5.f, -4.f), -across);
        hessian[0] += fmaf(along * x, x, across);
        hessian[1] = fmaf(along * x, y, hessian[1]);
        hessian[2] += fmaf(along * y, y, across);
    }
};

namespace tally {
constexpr int HESSIAN = 0, SCATTER = 3, TOTAL = 6, TOTAL_SQUARES = 7, POINTED = 8, INSIDE = 9, INSIDE_SQUARES = 10,
              BEYOND = 11, HOLLOW = 12, SCORE = 13, SCORE_OF_ALL = 14, COUNT = 15;
}

template <bool AXIAL> struct Cones {
    static constexpr float FIRST_SCALE = 0.157f, SCORE_REACH = 0.14f, WIDEST_TEST = 0.21f, POINTED_SINE = 0.02f;
    static constexpr float NEAR = 0.9914f, MERGED = 0.3f, CLEARANCE = 0.07f;
    const Field& field;
    const Settings& settings;

    DEVICE u32 votes() const { return field.ballot.drawn; }
    DEVICE Law law() const { return line_law(2.f); }
    DEVICE void conclude(u32, Fit& fit) const { fit.merit = fit.sums[tally::SCORE], fork_if_due<2>(*this, fit); }

    DEVICE Scales advance(Fit& fit, float3 step) const {
        fit.vector = shifted(fit.vector, step.x, step.y);
        return settings.scales;
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const Frame frame = frame_of(fit.vector);
        const float narrowness = 1.f / (fit.scale * fit.scale);
        add_up<at::END, 2>(span, out, [&](u32 i) { return field.load(i); }, [&](Cone cone, float* sums) {
            Seen seen(cone, frame, AXIAL);
            float weight = fmaxf(cone.weight, 0.f), t = seen.residual * seen.residual * narrowness;
            float q = __saturatef(1.f - t), mass = weight * q, core = mass * q, pull = core * seen.residual;
            sums[at::GRADIENT] = fmaf(pull, seen.x, sums[at::GRADIENT]);
            sums[at::GRADIENT + 1] = fmaf(pull, seen.y, sums[at::GRADIENT + 1]);
            seen.curve(weight, q, sums + at::HESSIAN);
            sums[at::MASS] += mass;
            sums[at::CORE] += core;
            sums[at::RING] += only_if(is_in_ring(t), cone.sin < POINTED_SINE ? 0.4f * weight : weight);
            sums[at::SQUARES] = fmaf(mass, weight, sums[at::SQUARES]);
        });
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        using namespace tally;
        const Frame frame = frame_of(fit.vector);
        const float narrowness = 1.f / (fit.scale * fit.scale), band = fminf(0.5f * fit.scale, WIDEST_TEST);
        add_up<COUNT + 1, 2>(span, out, [&](u32 i) { return field.load(i); }, [&](Cone cone, float* sums) {
            Seen seen(cone, frame, AXIAL);
            float weight = fmaxf(cone.weight, 0.f), squared = seen.residual * seen.residual;
            float q = __saturatef(1.f - squared * narrowness), pull = weight * q * q * seen.residual;
            float x = pull * seen.x, y = pull * seen.y;
            seen.curve(weight, q, sums + HESSIAN);
            sums[SCATTER] = fmaf(x, x, sums[SCATTER]);
            sums[SCATTER + 1] = fmaf(x, y, sums[SCATTER + 1]);
            sums[SCATTER + 2] = fmaf(y, y, sums[SCATTER + 2]);

            bool pointed = cone.sin < POINTED_SINE, one_sided = AXIAL & (seen.cos < seen.residual);
            sums[TOTAL] += weight;
            sums[TOTAL_SQUARES] += weight * weight;
            sums[POINTED] += only_if(pointed, weight);
            float factor = pointed ? 1.f / 3 : one_sided ? 2.f : 1.f;
            float inside = only_if(fabsf(seen.residual) < band, 1.f);
            float beyond = only_if(fabsf(seen.residual) < 2.f * band, factor) * (1.f - inside);
            sums[INSIDE] += inside * weight;
            sums[INSIDE_SQUARES] += inside * weight * weight;
            sums[BEYOND] += beyond * weight;
            sums[HOLLOW] += (beyond - inside) * (weight - cone.weight);

            float broad = __saturatef(1.f - squared * (1.f / (SCORE_REACH * SCORE_REACH)));
            sums[SCORE] += broad * broad * weight;
            sums[SCORE_OF_ALL] += broad * broad * fabsf(cone.weight);
            sums[COUNT] += only_if((q > 0.4375f) & (cone.weight != 0.f), 1.f);
        });
    }

    DEVICE float4 point(u32 index) const { return index < settings.points ? __ldg(field.map + index) : float4{}; }

    // The rank of a point of the spiral if it is a peak, else 0.
    DEVICE u64 peak_rank(u32 index, float4 own, float floor) const {
        if (!(own.w >= floor && own.w > 0.f)) return 0;
        constexpr int GAPS[] = {1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144};
        const u64 rank = rank_of(__float_as_uint(own.w), index);
        bool outranked = false;
#pragma unroll
        for (int k = 0; k < 22; ++k) {
            u32 other = min(k % 2 ? index + GAPS[k / 2] : index - GAPS[k / 2], settings.points);
            // Beyond either end the point stands in for its neighbour, which keeps the loads together.
            other = other == settings.points ? index : other;
            float4 near = __ldg(field.map + other);
            outranked |= (rank_of(__float_as_uint(near.w), other) > rank) & (dot(xyz(near), xyz(own)) > NEAR);
        }
        return outranked ? 0 : rank;
    }

    DEVICE void start(u32 slot, Fit& fit) const {
        if (slot >= FORK && !settings.keen) return;
        const float4 low = point(threadIdx.x), high = point(threadIdx.x + 1024);
        u64 peak = best_rank(max(rank_of(__float_as_uint(low.w), threadIdx.x),
                                 rank_of(__float_as_uint(high.w), threadIdx.x + 1024)));
        const float highest = __uint_as_float(peak >> 32);
        if (highest == 0.f) return;
        if (slot > FORK + 1) return start_mirror(slot == SLOTS - 2 ? 1.f : -1.f, xyz(point(index_of(peak))), fit);
        if (slot > 0 && !is_fork(slot)) {
            block_sum<1>({low.w + high.w}, fit.sums);
            float mean = fit.sums[0] / settings.points;
            float floor = fminf(mean + settings.prominence * (highest - mean), highest);
            u64 first = peak_rank(threadIdx.x, low, floor), second = peak_rank(threadIdx.x + 1024, high, floor);
            for (u32 place = 0; place < slot && peak != 0; ++place)
                peak = best_rank(max(first < peak ? first : 0, second < peak ? second : 0));
        }
        if (peak == 0 || threadIdx.x != 0) return;
        fit.start(xyz(point(index_of(peak))), 0.f, first_scale());
        fit.grain = side_of(slot);
    }

    DEVICE float first_scale() const { return fmaxf(FIRST_SCALE, settings.scales.least); }

    DEVICE void start_mirror(float side, float3 peak, Fit& fit) const {
        const float3 normal = field.flat_normal(fit.sums);
        const float height = dot(normal, peak);
        if (threadIdx.x != 0 || !(dot(normal, normal) != 0.f && fabsf(height) < MERGED)) return;
        float3 moved = peak + (side * fmaxf(fabsf(height), CLEARANCE) - height) * normal;
        normalise(moved);
        fit.start(moved, 0.f, first_scale());
    }
};
