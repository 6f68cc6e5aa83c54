// The default chain's centre. src/pose/fold.rs and centre.rs explain it, and are the same bit for bit.
#pragma once
#include "predictions.cuh"

struct Fold {
    static constexpr u32 SIDE = 64, CELLS = SIDE * SIDE * SIDE, MOST_STEPS = 128;
    float cell;

    DEVICE explicit Fold(float grain) : cell(2.5f * grain) {}
    DEVICE float reach() const { return 3.f * cell; }
    static DEVICE u32 index(u32 x, u32 y, u32 z) { return (x % SIDE * SIDE + y % SIDE) * SIDE + z % SIDE; }

    // Calls `visit` with the cell of each candidate, before it is folded.
    template <class Visit> DEVICE void walk(const Circle& circle, Visit visit) const {
        const float per_cell = 1.f / cell;
        circle.walk(per_cell, u32(fminf(TAU * (circle.radius * per_cell), MOST_STEPS - 1)) + 1, [&](float3 spot) {
            visit(rounded(spot.x), rounded(spot.y), rounded(spot.z));
        });
    }

    // Of the 2 x 2 x 2 cells that start at `first`.
    static DEVICE u64 rank_at(const u32* counts, u32 first) {
        u32 sum = 0;
#pragma unroll
        for (u32 k = 0; k < 8; ++k)
            sum += counts[index((first >> 12) + k / 4, (first >> 6) + k / 2 % 2, first + k % 2)];
        return sum == 0 ? 0 : rank_of(sum, first);
    }

    DEVICE float3 peak_at(u64 rank) const {
        auto part = [&](u32 shift) { return ((index_of(rank) >> shift) % SIDE + 0.5f) * cell; };
        return {part(12), part(6), part(0)};
    }

    DEVICE float3 periods(float3 peak, const Circle& circle) const {
        const float3 way = (1.f / (SIDE * cell)) * (circle.hub() - peak);
        return {nearest(way.x), nearest(way.y), nearest(way.z)};
    }

    DEVICE float3 unfold(float3 peak, const Circle& circle) const {
        return peak + (SIDE * cell) * periods(peak, circle);
    }

    // The whole block calls this, and `count` is not 0.
    DEVICE float3 choose(float3 peak, const Circles& circles, u32 count) const {
        __shared__ u32 counts[512];
        auto number = [&](u32 i) {
            const float3 way = periods(peak, circles.load(i));
            return (rounded(way.x) & 7) << 6 | (rounded(way.y) & 7) << 3 | (rounded(way.z) & 7);
        };
        if (threadIdx.x < 512) counts[threadIdx.x] = 0;
        __syncthreads();
        stream<4>(whole_block(), count, number, [&](u32, u32 own) { atomicAdd(counts + own, 1u); });
        __syncthreads();
        const u32 most = best_rank(counts[threadIdx.x % 512]);
        u64 first = 0;
        for (u32 i = threadIdx.x; first == 0; i += blockDim.x)
            first = best_rank(i < count && counts[number(i)] == most ? rank_of(1, i) : 0);
        return unfold(peak, circles.load(index_of(first)));
    }
};

struct Centres {
    static constexpr int HESSIAN = 0, SCATTER = 6, MERIT = 12, WAY = 13, WAY_SQUARED = 16;
    static constexpr float FLAT = 0.03f;
    const Rules& rules;
    const Circles& sample;
    u64 peak;
    u32 count;

    DEVICE u32 votes() const { return max(count, 1u); }
    DEVICE Law law() const { return disc_law(1.5f); }
    DEVICE void conclude(u32, Fit& fit) const { fit.merit = fit.sums[MERIT]; }

    template <int N, class Add> DEVICE void sum(Span span, float* out, Add add) const {
        add_up<N, 2>(span, out, [&](u32 i) { return sample.load(i); }, add);
    }

    DEVICE void start(u32 slot, Fit& fit) const {
        if (slot > 1 || count == 0) return;
        const Fold fold(rules.grain);
        float3 centre = fold.choose(fold.peak_at(peak), sample, count);
        sum<10>({0, count}, fit.sums, [&](Circle circle, float* sums) {
            const float near = only_if(circle.passes(centre, fold.reach()), 1.f);
            add_product(near * circle.axis, circle.axis, sums);
            add_vector(near * (centre - circle.start), sums + 6);
            sums[9] += near;
        });
        if (threadIdx.x != 0) return;
        const float4 weakest = weakest_axis(fit.sums);
        const float3 normal = xyz(weakest);
        if (dot(normal, normal) != 0.f && weakest.w < FLAT) {
            const float height = dot(normal, {fit.sums[6], fit.sums[7], fit.sums[8]}) / fit.sums[9];
            centre = centre + ((slot == 0 ? 1.f : -1.f) * fmaxf(fabsf(height), rules.grain) - height) * normal;
        } else if (slot != 0) return;
        fit.start(centre, 0.f, 6.f * rules.grain);
    }

    struct Pull {
        float3 gradient;
        float squared, q;
    };

    static DEVICE Pull curve(const Circle& circle, float3 centre, float narrowness, float* hessian) {
        const Miss miss = circle.miss(centre);
        const float q = __saturatef(1.f - miss.squared() * narrowness), mass = circle.weight * q, core = mass * q;
        const float3 way = miss.along * circle.axis + miss.out * miss.inward;
        const float bend = clamp(miss.out * miss.nearness, -1.f, 1.f);
        add_product((0.5f * core * (1.f - bend)) * circle.axis, circle.axis, hessian);
        add_product((0.5f * core * (1.f - bend)) * miss.inward, miss.inward, hessian);
        add_product((-2.f * mass * narrowness) * way, way, hessian);
        hessian[0] += core * bend, hessian[2] += core * bend, hessian[5] += core * bend;
        return {core * way, miss.squared(), q};
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const float3 centre = fit.vector;
        const float narrowness = 1.f / (fit.scale * fit.scale);
        sum<at::END>(span, out, [&](Circle circle, float* sums) {
            const Pull pull = curve(circle, centre, narrowness, sums + at::HESSIAN);
            add_vector(pull.gradient, sums + at::GRADIENT);
            add_window(circle.weight, pull.q, sums);
        });
    }

    DEVICE Scales advance(Fit& fit, float3 step) const {
        fit.vector = fit.vector + step;
        return rules.centre_scales.narrowing(law(), fit);
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        const float3 centre = fit.vector;
        const float narrowness = 1.f / (fit.scale * fit.scale);
        const float widest = 1.f / (rules.centre_scales.most * rules.centre_scales.most);
        sum<WAY_SQUARED + 1>(span, out, [&](Circle circle, float* sums) {
            const Pull pull = curve(circle, centre, narrowness, sums + HESSIAN);
            add_product(0.5f * pull.gradient, pull.gradient, sums + SCATTER);
            const float broad = __saturatef(1.f - pull.squared * widest);
            const float merit = circle.weight * broad * broad * broad;
            const float3 way = circle.start - centre;
            sums[MERIT] += merit, sums[WAY_SQUARED] += merit * dot(way, way);
            add_vector(merit * way, sums + WAY);
        });
    }
};
