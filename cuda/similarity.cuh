// Matches as a model for `refine`. src/align/model.rs explains it, and is the same bit for bit.
#pragma once
#include "fit.cuh"
#include "quaternion.cuh"

// A fit as a map from points to coordinates.
struct Map {
    Frame rows;
    float3 anchor, image;

    DEVICE explicit Map(const Fit& fit) : anchor(narrow(fit.anchor)), image(fit.weakest) {
        const Frame turn = matrix_of(fit);
        rows = {fit.grain * turn.e, fit.grain * turn.f, fit.grain * turn.d};
    }

    DEVICE float3 arm(float3 point) const { return rows.of(point - anchor); }
    DEVICE float3 apply(float3 point) const { return arm(point) + image; }
};

struct Match {
    // With the weight.
    float4 point, coord;
};

struct Pull {
    float3 arm, gap;
    float t, q, weight;

    DEVICE Pull(Match match, const Map& map, float narrowness) {
        arm = map.arm(xyz(match.point)), gap = xyz(match.coord) - (arm + map.image);
        t = fused_dot(gap, gap) * narrowness, q = __saturatef(1.f - t), weight = fmaxf(match.point.w, 0.f);
        if (!(t < 1.f)) arm = gap = {};
    }

    DEVICE float3 curve(float per_length, float* hessian) const {
        const float3 lever = per_length * arm;
        const float mass = weight * q, curvature = mass * fmaf(q, 7.f / 3, -4.f / 3);
        add_product((-0.5f * curvature) * lever, lever, hessian);
        const float diagonal = curvature * fused_dot(lever, lever);
        hessian[0] += diagonal, hessian[2] += diagonal, hessian[5] += diagonal;
        return (mass * q) * cross(lever, gap);
    }
};

namespace step {
constexpr int ARM = 13, GAP = 16, STRETCH = 19, REACH = 20;
}

namespace tally {
constexpr int HESSIAN = 0, SCATTER = 6, TOTAL = 12, TOTAL_SQUARES = 13, INSIDE = 14, INSIDE_SQUARES = 15, SHUFFLED = 16,
              BEYOND = 17, MISS = 18, REACH = 19, TRIALS = 20, COUNT = 21;
}

// All of a model but `start`.
struct Similarities {
    const Match* matches;
    u32 count;
    bool rigid;

    DEVICE u32 votes() const { return count; }
    DEVICE Law law() const { return ball_law(2.33f); }
    DEVICE Match load(u32 i) const { return {__ldg(&matches[i].point), __ldg(&matches[i].coord)}; }

    DEVICE void conclude(u32, Fit& fit) const {
        fit.merit = fit.sums[tally::INSIDE] - fmaxf(fit.sums[tally::SHUFFLED], fit.sums[tally::BEYOND]);
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const Map map(fit);
        const float narrowness = 1.f / (fit.scale * fit.scale), per_length = 1.f / fit.merit;
        add_up<step::REACH + 1, 1>(span, out, [&](u32 i) { return load(i); }, [&](Match match, float* sums) {
            const Pull pull(match, map, narrowness);
            const float core = pull.weight * pull.q * pull.q;
            add_vector(pull.curve(per_length, sums + at::HESSIAN), sums + at::GRADIENT);
            add_window(pull.weight, pull.q, sums);
            sums[at::RING] += only_if(is_in_ring(pull.t), pull.weight);
            add_vector(core * pull.arm, sums + step::ARM);
            add_vector(core * pull.gap, sums + step::GAP);
            sums[step::STRETCH] += core * fused_dot(pull.arm, pull.gap);
            sums[step::REACH] += core * fused_dot(pull.arm, pull.arm);
        });
    }

    DEVICE Scales advance(Fit& fit, float3 turn) const {
        const float* sums = fit.sums;
        const float core = sums[at::CORE], units = fit.grain;
        auto mean = [&](int at) { return (1.f / core) * float3{sums[at], sums[at + 1], sums[at + 2]}; };
        const float3 arm = mean(step::ARM), gap = mean(step::GAP);
        const Frame rows = matrix_of(fit);
        const float spread = sums[step::REACH] / core - dot(arm, arm);
        if (spread > 1e-4f * fit.merit * fit.merit) {
            const float boost = core / fmaxf(core - 4.f / 3 * (sums[at::MASS] - core), 0.5f * core);
            const float stretch = boost * (sums[step::STRETCH] / core - dot(arm, gap)) / spread;
            const float3 back = arm.x * rows.e + arm.y * rows.f + arm.z * rows.d;
            const float3 anchor = narrow(fit.anchor) + (1.f / units) * back;
            fit.anchor = {anchor.x, anchor.y, anchor.z};
            fit.weakest = fit.weakest + arm + boost * gap;
            turn_by(fit, (1.f / fit.merit) * turn);
            fit.grain = rigid ? units : units * (1.f + clamp(stretch, -0.2f, 0.2f));
            fit.merit = sqrtf(spread);
        }
        return {2e-4f * fit.merit, 1.2f * fit.merit, 0, MOST_STEPS};
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        using namespace tally;
        const Map map(fit);
        const float narrowness = 1.f / (fit.scale * fit.scale);
        add_up<COUNT + 1, 1>(span, out, [](u32 i) { return i; }, [&](u32 i, float* sums) {
            const Match match = load(i), stranger = load(i + 1 < count ? i + 1 : 0);
            const float shuffled = squared_gap(xyz(stranger.coord), map.apply(xyz(match.point)));
            const Pull pull(match, map, narrowness);
            const float3 torque = pull.curve(1.f, sums + HESSIAN);
            add_product(0.5f * torque, torque, sums + SCATTER);
            const float weight = pull.weight, inside = only_if(pull.t < 1.f, weight);
            const float trial = only_if(stranger.point.w != 0.f, weight);
            sums[TOTAL] += weight;
            sums[TOTAL_SQUARES] += weight * weight;
            sums[INSIDE] += inside;
            sums[INSIDE_SQUARES] += inside * weight;
            sums[SHUFFLED] += only_if(shuffled * narrowness < 1.f, trial);
            sums[BEYOND] += only_if(is_in_ring(pull.t), 0.421f * weight);
            sums[MISS] += weight * fused_dot(pull.gap, pull.gap);
            sums[REACH] += weight * fused_dot(pull.arm, pull.arm);
            sums[TRIALS] += trial;
            sums[COUNT] += only_if((pull.t < 1.f) & (match.point.w != 0.f), 1.f);
        });
    }
};
