// The circle of centres that one pair allows. src/pose/circle.rs explains it, and is the same bit for bit.
#pragma once
#include "geometry.cuh"

constexpr float TAU = 2 * PI;

struct Miss {
    float along, out;
    float3 inward;
    float nearness;

    DEVICE float squared() const { return fmaf(along, along, out * out); }
};

struct Circle {
    float3 start;
    float along;
    float3 axis;
    float radius, weight;

    DEVICE float3 hub() const { return start - along * axis; }

    DEVICE Miss miss(float3 centre) const {
        const float3 offset = start - centre;
        const float own = fused_dot(offset, axis);
        const float3 rest = offset - own * axis;
        const float squared = fused_dot(rest, rest) + 1e-30f, nearness = inverse_root(squared);
        return {own - along, fmaf(squared, nearness, -radius), nearness * rest, nearness};
    }

    DEVICE bool passes(float3 centre, float band) const {
        return (weight > 0.f) & (miss(centre).squared() < band * band);
    }

    // Calls `visit` with each of `steps` candidates, in cells.
    template <class Visit> DEVICE void walk(float per_cell, u32 steps, Visit visit) const {
        const float3 middle = per_cell * hub(), e = across(axis);
        const float3 first = (radius * per_cell) * e, second = (radius * per_cell) * cross(e, axis);
        const float2 step = cone_cos_sin(TAU / max(steps, 1u));
        float2 phase = {1.f, 0.f};
        for (u32 k = 0; k < steps; ++k) {
            auto at = [&](float a, float b, float c) { return fmaf(phase.x, a, fmaf(phase.y, b, c)); };
            visit(float3{at(first.x, second.x, middle.x), at(first.y, second.y, middle.y),
                         at(first.z, second.z, middle.z)});
            phase = {phase.x * step.x - phase.y * step.y, phase.y * step.x + phase.x * step.y};
        }
    }
};

struct Circles {
    float4 *starts, *axes;
    float* weights;

    DEVICE Circle load(u32 i) const {
        const float4 start = starts[i], axis = axes[i];
        return {xyz(start), start.w, xyz(axis), axis.w, weights[i]};
    }

    DEVICE void store(u32 i, Circle circle) const {
        starts[i] = with(circle.start, circle.along), axes[i] = with(circle.axis, circle.radius);
        weights[i] = circle.weight;
    }
};
