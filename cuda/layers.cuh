// Points as a model for `refine`, and where its fits start. src/plane/model.rs and starts.rs explain
// them, and are the same bit for bit.
#pragma once
#include "fit.cuh"

struct __align__(16) Point {
    double3 place;
    float weight;
};
static_assert(sizeof(Point) == 32, "see src/plane/cuda.rs");

// Some of a cloud's points, none of them twice.
struct Sample {
    Permutation order;
    Point* points;
    u32 count, unused;

    static constexpr u32 NONE = ~0u;

    // The `counter`th random point among those still to be explained.
    DEVICE u32 pick(u32 counter) const {
        for (u32 attempt = 0; attempt < ATTEMPTS; ++attempt) {
            u32 slot = below(order.key, attempt, counter, count);
            if (points[slot].weight > 0.f) return slot;
        }
        return NONE;
    }
};

struct Thickness {
    float band, fixed_normal;
};

DEVICE float3 between(double3 a, double3 b) { return narrow({a.x - b.x, a.y - b.y, a.z - b.z}); }
DEVICE double3 moved(double3 a, float3 by) { return {a.x + by.x, a.y + by.y, a.z + by.z}; }

struct Local {
    double3 anchor;
    Frame frame;
    float per_extent;

    DEVICE Local(const Fit& fit) : anchor(fit.anchor), frame(frame_of(fit.vector)), per_extent(1.f / fit.last) {}

    DEVICE float3 place(double3 point) const {
        float3 v = frame.of(between(point, anchor));
        return {v.x * per_extent, v.y * per_extent, v.z};
    }
};

DEVICE void add_squares(float weight, float x, float y, float* sums) {
    sums[0] = fmaf(weight * x, x, sums[0]);
    sums[1] = fmaf(weight * x, y, sums[1]);
    sums[2] = fmaf(weight * y, y, sums[2]);
}

namespace layer {
constexpr int HESSIAN = 0, SCATTER = 3, SHAPE = 6, TOTAL = 9, INSIDE = 10, TOTAL_OF_ALL = 11, INSIDE_OF_ALL = 12,
              ABOVE = 13, BELOW = 14, SPINE = 15;
}

struct Points {
    static constexpr int MOMENTS = at::END;
    static constexpr u32 WITNESSES = 512;
    const Sample& sample;
    Thickness settings;

    DEVICE u32 votes() const { return sample.count; }
    DEVICE Law law() const { return line_law(3.f); }

    DEVICE void set_merit(Fit& fit) const {
        fit.merit = fit.sums[layer::INSIDE] - (fit.sums[layer::ABOVE] + fit.sums[layer::BELOW]);
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const Local local(fit);
        const float narrowness = 1.f / (fit.scale * fit.scale), tilts = settings.fixed_normal == 0.f ? 1.f : 0.f;
        add_up<MOMENTS + 5, 1>(span, out, [&](u32 i) { return sample.points[i]; }, [&](Point point, float* sums) {
            float3 v = local.place(point.place);
            float weight = fmaxf(point.weight, 0.f), t = v.z * v.z * narrowness, q = weight * fmaxf(1.f - t, 0.f);
            float pull = q * q * v.z, curve = q * fmaf(q, 5.f, -4.f), a = tilts * v.x, b = tilts * v.y;
            sums[at::GRADIENT] += pull * a;
            sums[at::GRADIENT + 1] += pull * b;
            sums[at::GRADIENT + 2] += pull;
            add_squares(curve, a, b, sums + at::HESSIAN);
            sums[at::HESSIAN + 3] += curve * a;
            sums[at::HESSIAN + 4] += curve * b;
            sums[at::HESSIAN + 5] += curve;
            sums[at::MASS] += q;
            sums[at::CORE] += q * q;
            sums[at::RING] += only_if(is_in_ring(t), weight);
            sums[at::SQUARES] += q;
            sums[MOMENTS] += q * v.x;
            sums[MOMENTS + 1] += q * v.y;
            add_squares(q, v.x, v.y, sums + MOMENTS + 2);
        });
    }

    DEVICE Scales advance(Fit& fit, float3 step) const {
        auto mean = [&](int k) { return fit.sums[MOMENTS + k] / fit.sums[at::MASS]; };
        const Frame frame = frame_of(fit.vector);
        const float x = mean(0), y = mean(1), extent = fit.last, height = step.z + step.x * x + step.y * y;
        fit.anchor = moved(fit.anchor, (x * extent) * frame.e + (y * extent) * frame.f + height * frame.d);
        if (settings.fixed_normal == 0.f) fit.vector = shifted(frame.d, -step.x / extent, -step.y / extent);
        float xx = mean(2) - x * x, xy = mean(3) - x * y, yy = mean(4) - y * y, spread = fmaxf(xx + yy, 1.f / 64);
        float lean = 0.5f * (xx - yy), longer = fabsf(lean) + sqrtf(lean * lean + xy * xy) + 1e-6f;
        normalise(fit.weakest = (lean > 0.f ? -xy : longer) * frame.e + (lean > 0.f ? longer : -xy) * frame.f);
        fit.last = fmaxf(extent * sqrtf(spread), 1e-9f);
        float most = 0.4f * extent * sqrtf(fmaxf(xx * yy - xy * xy, 0.f) / spread);
        float least = fmaxf(1e-5f * fit.last, 0.98f * fit.grain * fabsf(fit.vector.z));
        return {settings.band == 0.f ? least : settings.band, most, settings.band != 0.f, MOST_STEPS};
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        using namespace layer;
        const Local local(fit);
        const float across_x = fit.last * dot(local.frame.e, fit.weakest), reach = 1.5f * fit.scale;
        const float across_y = fit.last * dot(local.frame.f, fit.weakest);
        const float narrowness = 1.f / (fit.scale * fit.scale);
        add_up<SPINE + 1, 1>(span, out, [&](u32 i) { return sample.points[i]; }, [&](Point point, float* sums) {
            float3 v = local.place(point.place);
            float weight = fmaxf(point.weight, 0.f), present = fabsf(point.weight), t = v.z * v.z * narrowness;
            float q = weight * fmaxf(1.f - t, 0.f), pull = q * q * v.z;
            float inside = only_if(t < 1.f, 1.f), beyond = only_if((t >= 1.f) & (t < 4.f), 1.f);
            add_squares(q * fmaf(q, 5.f, -4.f), v.x, v.y, sums + HESSIAN);
            add_squares(pull * pull, v.x, v.y, sums + SCATTER);
            add_squares(inside * weight, v.x, v.y, sums + SHAPE);
            sums[SPINE] += only_if(fabsf(across_x * v.x + across_y * v.y) < reach, inside * weight);
            sums[TOTAL] += weight;
            sums[INSIDE] += inside * weight;
            sums[TOTAL_OF_ALL] += present;
            sums[INSIDE_OF_ALL] += inside * present;
            sums[ABOVE] += only_if(v.z > 0.f, beyond * present);
            sums[BELOW] += only_if(v.z < 0.f, beyond * present);
        });
    }

    DEVICE u32 own_witness() const { return threadIdx.x < WITNESSES ? sample.pick(~threadIdx.x) : Sample::NONE; }
    DEVICE double3 place_of(u32 pick) const { return sample.points[pick].place; }

    // Starts at the densest layer across `normal`, or at the second densest.
    DEVICE void start_layer(float3 normal, float angle, bool second, Fit& fit) const {
        __shared__ u32 picks[WITNESSES];
        __shared__ float heights[WITNESSES], depths[WITNESSES];
        const u32 own = threadIdx.x, pick = own_witness();
        const bool valid = pick != Sample::NONE;
        if (own < WITNESSES) picks[own] = pick;
        const u64 first = best_rank(valid ? rank_of(1, own) : 0);

        float log = 0.f;
        if (valid && own + 1 < WITNESSES && picks[own + 1] != Sample::NONE) {
            float3 v = between(place_of(pick), place_of(picks[own + 1])), unit = v;
            if (normalise(unit)) log = __float_as_uint(sqrtf(dot(v, v))) >> 16;
        }
        const float height = valid ? fused_dot(between(place_of(pick), place_of(picks[index_of(first)])), normal) : NAN;
        if (own < WITNESSES) heights[own] = height, depths[own] = valid ? float(place_of(pick).z) : NAN;
        block_sum<2>({log, only_if(log != 0.f, 1.f)}, fit.sums);
        if (fit.sums[1] == 0.f) return;
        const float extent = __uint_as_float(u32(fit.sums[0]) / u32(fit.sums[1]) << 16);
        const float slab = extent * fmaxf(0.25f * angle, settings.fixed_normal);

        u32 crowd = 0;
        for (u32 other = 0; valid && other < WITNESSES; ++other) crowd += fabsf(heights[other] - height) < slab;
        // The other half of the block looks for the step of the depths, as the complement of its bits.
        float step = INFINITY;
        for (u32 other = 0; own >= WITNESSES && other < WITNESSES; ++other) {
            const float gap = depths[other] - depths[own - WITNESSES];
            step = gap > 0.f && gap < step ? gap : step;
        }
        step = __uint_as_float(~u32(best_rank(~__float_as_uint(step))));
        const u64 rank = valid ? rank_of(crowd, own) : 0, best = best_rank(rank);
        const u64 chosen = second ? best_rank(fabsf(height - heights[index_of(best)]) > 3.f * slab ? rank : 0) : best;
        if (own != 0 || 2 * (chosen >> 32) < best >> 32) return;
        fit.start(normal, extent, fmaxf(2.f * slab, settings.band));
        fit.anchor = place_of(picks[index_of(chosen)]), fit.grain = step < 0.05f * extent ? step : 0.f;
    }

    // Starts at the thin layer near `thick` that holds the most witnesses. Each thread tries one triple.
    DEVICE void start_thinner(const Fit& thick, Fit& fit) const {
        __shared__ float4 places[WITNESSES];
        __shared__ u32 of_warp[32];
        const bool free = settings.band == 0.f;
        const float reach = free ? thick.scale : 4.f * settings.band;
        const float band = free ? 0.08f * thick.scale : 0.5f * settings.band;
        const u32 pick = own_witness(), lane = threadIdx.x % 32;
        const float3 place = pick == Sample::NONE ? float3{0.f, 0.f, NAN} : Local(thick).place(place_of(pick));
        const u32 near = __ballot_sync(~0u, fabsf(place.z) < reach);
        if (lane == 0) of_warp[threadIdx.x / 32] = __popc(near);
        __syncthreads();
        u32 count = 0;
        for (u32 warp = 0; warp < WITNESSES / 32; count += of_warp[warp++])
            if (warp == threadIdx.x / 32 && (near >> lane & 1))
                places[count + __popc(near & ((1u << lane) - 1))] = with(place, 0.f);
        __syncthreads();
        if (count == 0) return;

        auto corner = [&](u32 k) { return xyz(places[below(sample.order.key, k, threadIdx.x, count)]); };
        const float3 p = corner(0), u = corner(1) - p, v = corner(2) - p;
        const float inverse = 1.f / (u.x * v.y - u.y * v.x);
        const float a = (u.z * v.y - u.y * v.z) * inverse, b = (u.x * v.z - u.z * v.x) * inverse;
        const float c = p.z - a * p.x - b * p.y;
        u32 held = 0;
        if (team.has_work() && fabsf(a) + fabsf(b) < 4.f * reach) {
#pragma unroll 8
            for (u32 i = 0; i < count; ++i) held += fabsf(a * places[i].x + b * places[i].y + c - places[i].z) < band;
        }
        const u32 best = team.most(held << 10 | 1023 - threadIdx.x);
        if (best >> 10 == 0 || threadIdx.x != 1023 - best % 1024) return;
        fit.start(shifted(thick.vector, -a / thick.last, -b / thick.last), thick.last, 2.f * band);
        fit.anchor = moved(thick.anchor, c * thick.vector), fit.grain = thick.grain;
    }

    // Leaves in `thin` the better of the two, with the higher merit.
    DEVICE void keep_keener(const Fit& thick, Fit& thin) const {
        const float inside = thin.sums[layer::INSIDE], whole = thick.sums[layer::INSIDE];
        const float beside = fmaxf(thin.sums[layer::ABOVE], thin.sums[layer::BELOW]);
        const bool holds = (inside > 0.4f * whole && inside > 5.f * beside) ||
                           (inside > 0.15f * whole && inside > 20.f * beside);
        const bool distinct = thin.scale < 0.5f * thick.scale && holds;
        if (!(settings.band == 0.f ? distinct : thin.merit > thick.merit)) thin = thick;
        thin.merit = fmaxf(thin.merit, thick.merit);
    }
};
