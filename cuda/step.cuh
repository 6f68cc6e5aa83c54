// One step of a fit, taken by one thread. src/fit/step.rs explains it, and is the same bit for bit.
#pragma once
#include "geometry.cuh"

constexpr u32 SUMS = 24;

enum Phase : u32 { EMPTY, CLIMBING, SETTLED, ASSESSED };

struct Fit {
    double3 anchor;
    // `value` in src/fit/mod.rs.
    float3 vector;
    float last;
    float3 weakest;
    float scale, grain, merit;
    u32 phase, steps;
    float sums[SUMS];

    DEVICE void start(float3 v, float w, float first_scale) {
        vector = v, last = w, scale = first_scale, phase = CLIMBING;
    }
};
static_assert(sizeof(Fit) == 168, "see src/fit/mod.rs");

namespace at {
constexpr int GRADIENT = 0, HESSIAN = 3, MASS = 9, CORE = 10, RING = 11, SQUARES = 12, END = 13;
}
constexpr float RING_END = 2.25f;
constexpr u32 MOST_STEPS = 24;

DEVICE bool is_in_ring(float t) { return (t >= 1.f) & (t < RING_END); }

DEVICE void add_window(float weight, float q, float* sums) {
    const float mass = weight * q;
    sums[at::MASS] += mass, sums[at::CORE] += mass * q, sums[at::SQUARES] += mass * weight;
}

struct Law {
    float freedom, target, mass, moment, mass_noise, moment_noise;
};

DEVICE Law line_law(float freedom) { return {freedom, 0.0542f, 1.3333f, 0.2667f, 2.85f, 0.075f}; }
DEVICE Law disc_law(float freedom) { return {freedom, 0.107f, 0.4f, 0.1333f, 0.43f, 0.024f}; }
DEVICE Law ball_law(float freedom) { return {freedom, 0.131f, 0.1684f, 0.0722f, 0.125f, 0.02f}; }

struct Scales {
    float least, most;
    u32 fixed, steps;

    DEVICE Scales narrowing(Law law, const Fit& fit) const {
        const float mean = fmaxf((fit.sums[at::MASS] - fit.sums[at::CORE]) / fit.sums[at::MASS], 0.f);
        const float wanted = fminf(fit.scale * sqrtf(mean / (0.7f * law.target)), most);
        const float target = fmaxf(wanted, fixed && wanted < 0.2f * least ? 0.02f * least : least);
        return {target, fmaxf(fit.scale, target), 1, steps};
    }
};

DEVICE bool solve(const float (&h)[6], float damping, float3 g, float3& x) {
    float d0 = h[0] + damping, i0 = 1.f / d0, l1 = h[1] * i0, l2 = h[3] * i0;
    float d1 = h[2] + damping - l1 * h[1], mixed = h[4] - l2 * h[1], i1 = 1.f / d1, l3 = mixed * i1;
    float d2 = h[5] + damping - l2 * h[3] - l3 * mixed, g1 = g.y - l1 * g.x;
    x.z = (g.z - l2 * g.x - l3 * g1) / d2;
    x.y = g1 * i1 - l3 * x.z;
    x.x = g.x * i0 - l1 * x.y - l2 * x.z;
    return d0 > 0.f && d1 > 0.f && d2 > 0.f;
}

// True if the step was damped.
DEVICE bool newton(const float (&h)[6], float3 g, float scale, float3& step) {
    float damping = 1e-5f, square = scale * scale, trace = h[0] + h[2] + h[5];
#pragma unroll 1
    for (int attempt = 0; attempt < 12; ++attempt) {
        if (solve(h, damping, g, step)) {
            bool valley = dot(step, g) < fminf(0.02f * square, 0.1f * trace * dot(step, step));
            if (dot(step, step) <= (valley ? 4.f : 0.25f) * square) return attempt != 0;
        }
        damping = fmaxf(2.f * damping, 0.5f * sqrtf(dot(g, g)) / scale);
    }
    step = {};
    return false;
}

// NaN if the window holds no more than its ring would suggest.
DEVICE float growth(Law law, float mass, float core, float ring, float gain) {
    float inliers = mass - law.mass * ring;
    if (inliers * inliers <= 6.f * law.mass_noise * ring || inliers <= law.freedom + 0.25f) return NAN;
    float share = 1.f / inliers, small_sample = inliers / (inliers - law.freedom);
    float moment = mass - core - law.moment * ring - 0.8f * gain * mass;
    float mean = moment * share * small_sample * small_sample, noise = sqrtf(law.moment_noise * ring) * share;
    float likely = mean + noise < law.target ? fmaxf(mean, noise) : fmaxf(mean - noise, law.target);
    return fminf(sqrtf(likely / law.target), 2.f);
}

// The step's sums are in `fit.sums`.
template <class Model> DEVICE void take_step(const Model& model, Fit& fit) {
    const float* sums = fit.sums;
    const float weight = sums[at::MASS], old = fit.scale;
    if (!(weight > 0.f && sums[at::SQUARES] > 0.f)) {
        fit.phase = SETTLED;
        return;
    }
    float share = 1.f / weight, votes = weight / sums[at::SQUARES], h[6];
    for (int k = 0; k < 6; ++k) h[k] = share * sums[at::HESSIAN + k];
    float3 g = share * float3{sums[at::GRADIENT], sums[at::GRADIENT + 1], sums[at::GRADIENT + 2]}, step;
    bool damped = newton(h, g, old, step);
    float length = sqrtf(dot(step, step)), gain = dot(step, g) / (old * old);
    Scales scales = model.advance(fit, step);

    float mass = votes * weight, core = votes * sums[at::CORE], ring = votes * sums[at::RING];
    float factor = growth(model.law(), mass, core, ring, gain);
    float wanted = scales.fixed ? 0.f : old * (factor != factor ? 1.5f : factor);
    float needed = damped ? old * (scales.fixed ? 0.8f : 1.f) : fminf(fmaxf(2.f * length, 0.03f * old), old);
    fit.scale = fmaxf(fminf(fmaxf(wanted, needed), scales.most), scales.least);

    bool still = (gain * mass < 1.f && length < 0.05f * old) || length < 0.001f * old;
    fit.steps += 1;
    bool hopeless = factor != factor && !scales.fixed && wanted > scales.most;
    if ((still && fabsf(fit.scale - old) < 0.15f * old) || hopeless || fit.steps >= scales.steps) {
        fit.phase = SETTLED;
        if (scales.fixed) fit.scale = scales.least;
    }
}

// src/fit/fork.rs explains the rest. The slots from FORK on go the way of slot 0, and then part.
constexpr u32 FORK = 4;

DEVICE bool is_fork(u32 slot) { return slot == FORK || slot == FORK + 1; }

DEVICE float3 times(const float (&m)[6], float3 v) {
    return {dot({m[0], m[1], m[3]}, v), dot({m[1], m[2], m[4]}, v), dot({m[3], m[4], m[5]}, v)};
}

template <int DIMENSIONS> DEVICE bool find_rift(const Fit& fit, float3& rift) {
    constexpr int SIZE = 3 * (DIMENSIONS - 1);
    auto fill = [&](float (&m)[6], int first) {
        auto entry = [&](int k) { return k < SIZE ? fit.sums[first + k] : 0.f; };
        const float per_trace = 1.f / (entry(0) + entry(2) + entry(5));
        for (int k = 0; k < 6; ++k) m[k] = per_trace * entry(k);
    };
    float hessian[6], scatter[6];
    fill(hessian, 0), fill(scatter, SIZE);
    auto pull = [&](float3 v, float3& column) { return solve(hessian, 1e-4f, times(scatter, v), column); };
    float3 x, y, z;
    if (!(pull({1.f, 0.f, 0.f}, x) & pull({0.f, 1.f, 0.f}, y) & pull({0.f, 0.f, 1.f}, z))) return false;
    float3 axis = leading_column(x, y, z);
    for (int k = 0; k < 4; ++k) axis = axis.x * x + axis.y * y + axis.z * z;
    normalise(axis);
    const float stiffness = dot(axis, times(hessian, axis)), along = dot(axis, times(scatter, axis)) / stiffness;
    rift = (0.25f * fit.scale / sqrtf(stiffness)) * axis;
    return stiffness > 0.02f && along * (DIMENSIONS - 1) > 1.6f * (x.x + y.y + z.z - along);
}

// Takes an assessed fit to its side of the rift, or empties it. Until then its `grain` holds the side.
template <int DIMENSIONS, class Model> DEVICE void fork_if_due(const Model& model, Fit& fit) {
    const float side = fit.grain;
    if (side == 0.f) return;
    float3 rift;
    fit.grain = 0.f, fit.phase = EMPTY;
    if (fit.steps >= MOST_STEPS / 2 || !find_rift<DIMENSIONS>(fit, rift)) return;
    const Scales scales = model.advance(fit, side * rift);
    if (!scales.fixed && !(fit.scale < 3.f * scales.least)) fit.scale *= 0.3f, fit.phase = CLIMBING;
}

DEVICE float side_of(u32 slot) { return slot == FORK ? 1.f : slot == FORK + 1 ? -1.f : 0.f; }
