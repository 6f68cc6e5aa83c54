// Reading a network's output. src/pose/reader.rs, heads.rs and softmax.rs explain it, and are the same bit for bit.
#pragma once
#include "circle.cuh"
#include "fit.cuh"
#include "tile.cuh"

struct Rules {
    double res;
    float range[2];
    u32 bins[2], symmetric[2], axes;
    float grain;
    Scales centre_scales, axis_scales;

    DEVICE u32 first_column(u32 head) const { return head < 2 ? head * bins[0] : 2 * bins[0] + (head - 2) * bins[1]; }
    DEVICE u32 tail() const { return 2 * (bins[0] + bins[1]); }

    DEVICE float value(u32 head, float bin) const {
        const float share = bin / (bins[head / 2] - 1);
        return head == 0 ? (2.f * share - 1.f) * range[0] : share * (head == 1 ? range[1] : float(PI));
    }
};
static_assert(sizeof(Rules) == 72, "see src/pose/predictions.rs");

// This many threads share a row, so that a warp reads whole sectors. Each keeps KEPT_BINS in registers.
constexpr u32 LANES = 8, KEPT_BINS = 5;
constexpr float FARTHEST = 1e12f, LIGHTEST = 1e-12f;

struct Logits {
    float own[KEPT_BINS];
};

// A bin, with the largest logit and the sum of the masses. A plain value travels as `top`.
struct Pick {
    u32 bin;
    float top;
    u32 total;
};

struct Drawn {
    float value, probability;
};

DEVICE u32 mass_of(float logit, float top) {
    const float exponent = fmaxf((logit - top) * 1.44269504f, -30.f), x = exponent - nearest(exponent);
    const float cubic = fmaf(fmaf(fmaf(x, 0.009676f, 0.055922f), x, 0.240221f), x, 0.693121f);
    return rounded(fmaf(cubic, x, 1.f) * __uint_as_float((rounded(exponent) + 127 + 19) << 23));
}

struct Signs {
    float3 normal;
    float logits[2];
};

struct Predictions {
    Ballot ballot;
    Matrix normals, outputs;
    Rules rules;
    // If there is one, `outputs` holds its inputs.
    LastLayer last;

    DEVICE u32 rows() const { return ballot.drawn; }

    DEVICE const float* hidden(u32 row) const {
        return reinterpret_cast<const float*>(outputs.data) + u64(row) * last.inputs;
    }

    DEVICE float output(u32 row, u32 column) const {
        return last.weights != nullptr ? last.output(hidden(row), column) : float_at(outputs, row, column);
    }

    // `inspect` reports a bad index; here it only must not be used, so the pair becomes one of no length.
    DEVICE uint2 pair(u32 row) const {
        const ulonglong2 pair = pair_at(ballot.pairs, row);
        return max(pair.x, pair.y) < ballot.index_bound ? uint2{u32(pair.x), u32(pair.y)} : uint2{};
    }

    DEVICE Logits load(u32 row, u32 head) const {
        const u32 first = rules.first_column(head), bins = rules.bins[head / 2];
        if (last.weights != nullptr) {
            auto bin = [](u32 k) { return k * LANES + threadIdx.x % LANES; };
            Logits logits;
            last.apply(hidden(row), [&](u32 k) { return first + min(bin(k), bins - 1); }, logits.own);
#pragma unroll
            for (u32 k = 0; k < KEPT_BINS; ++k) logits.own[k] = bin(k) < bins ? logits.own[k] : -INFINITY;
            return logits;
        }
        return with_real(outputs, [&](auto type) {
            Logits logits;
#pragma unroll
            for (u32 k = 0; k < KEPT_BINS; ++k) {
                const u32 bin = k * LANES + threadIdx.x % LANES;
                logits.own[k] = bin < bins ? float(widen(outputs.at<decltype(type)>(row, first + bin))) : -INFINITY;
            }
            return logits;
        });
    }

    DEVICE float logit(u32 row, u32 head, u32 bin) const {
        return bin < rules.bins[head / 2] ? output(row, rules.first_column(head) + bin) : -INFINITY;
    }

    // Whole warps call this, LANES threads to a row, with what `load` gave them. All get the result.
    DEVICE Pick pick(Key key, u32 row, u32 head, const Logits& logits) const {
        const u32 bins = rules.bins[head / 2], lane = threadIdx.x % LANES;
        if (bins == 1) return {0, __shfl_sync(~0u, logits.own[0], 0, LANES)};
        auto for_others = [&](auto use) {
            for (u32 bin = KEPT_BINS * LANES + lane; bin < bins; bin += LANES) use(logit(row, head, bin));
        };

        float top = -INFINITY;
        auto raise = [&](float logit) { top = fmaxf(top, logit == logit ? logit : INFINITY); };
        for (float logit : logits.own) raise(logit);
        for_others(raise);
        for (int lanes = LANES / 2; lanes > 0; lanes /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, lanes));

        u32 ends[KEPT_BINS], own = 0;
#pragma unroll
        for (u32 k = 0; k < KEPT_BINS; ++k) ends[k] = own += mass_of(logits.own[k], top);
        for_others([&](float logit) { own += mass_of(logit, top); });
        const u32 end = running_sum<LANES>(own), total = __shfl_sync(~0u, end, LANES - 1, LANES);

        // Only in the lane that holds the pick is `rest` below `own`.
        const u32 rest = below(key, 64 + head, row, total) - (end - own);
        u32 bin = lane, reached = ends[KEPT_BINS - 1];
        for (u32 end : ends) bin += end <= rest ? LANES : 0;
        for_others([&](float logit) { bin += (reached += mass_of(logit, top)) <= rest ? LANES : 0; });
        const u32 holders = __ballot_sync(~0u, rest < own) >> (threadIdx.x % 32 - lane);
        return {__shfl_sync(~0u, bin, __ffs(holders) - 1, LANES), top, total};
    }

    DEVICE Drawn value(u32 row, u32 head, bool fine, Pick pick) const {
        const auto [bin, top, total] = pick;
        if (rules.bins[0] == 1) return {top, 1.f};
        if (!isfinite(top)) return {NAN, 0.f};
        if (!fine) return {rules.value(head, bin), 1.f};
        const u32 last_bin = rules.bins[head / 2] - 1, at = min(max(bin, 1u), last_bin - 1);
        const float before = logit(row, head, at - 1), own = logit(row, head, at), after = logit(row, head, at + 1);
        const float low = mass_of(before, top), middle = mass_of(own, top), high = mass_of(after, top);
        const float bend = (own - before) + (own - after), mass = bin < at ? low : bin > at ? high : middle;
        const bool smooth = bend > 0.3f && bend < 5.f;
        const float shift = (smooth ? 0.5f * (after - before) : high - low) / (smooth ? bend : low + middle + high);
        return {rules.value(head, clamp(at + clamp(shift, -2.f, 2.f), 0.f, last_bin)), mass / total};
    }

    DEVICE Drawn draw(Key key, u32 row, u32 head, bool fine, const Logits& logits) const {
        return value(row, head, fine, pick(key, row, head, logits));
    }

    DEVICE Circle circle(uint2 pair, Drawn along, Drawn radius, bool fine, double3 origin, double heaviest) const {
        float3 axis = difference(ballot.points, pair.x, pair.y);
        const float range = fmaxf(rules.range[0], rules.range[1]);
        const float side = fine && dot(axis, axis) > 4.f * range * range ? -1.f : 1.f;
        const float3 start = narrow(point_at(ballot.points, pair.x) - origin);
        bool usable = normalise(axis) && fabsf(along.value) < FARTHEST && fabsf(radius.value) < FARTHEST &&
                      dot(start, start) < FARTHEST * FARTHEST;
        float weight = along.probability * radius.probability;
        auto weigh = [&](double own) { usable &= own > 0 && isfinite(own), weight *= float(own / heaviest); };
        if (ballot.weights.data != nullptr)
            weigh(real_at(ballot.weights, pair.x)), weigh(real_at(ballot.weights, pair.y));
        if (!usable) return {};
        return {start, along.value, axis, only_if(radius.value > 0.f, radius.value), side * fmaxf(weight, LIGHTEST)};
    }

    DEVICE Signs signs(u32 row, float3 normal, float3 axis) const {
        const bool none = normal.x == 0.f && normal.y == 0.f && normal.z == 0.f;
        auto logit = [&](u32 k) {
            const float x = output(row, rules.tail() + k);
            return x != x || none ? 0.f : clamp(x, -1e4f, 1e4f);
        };
        return {(dot(normal, axis) < 0.f ? -1.f : 1.f) * normal, {logit(0), logit(1)}};
    }
};
