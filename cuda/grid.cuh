// CPPF's centre grid and its back-vote. src/pose/grid.rs explains them, and is the same bit for bit.
#pragma once
#include "circle.cuh"
#include "random.cuh"

// A cloud's bounds as keys that order as their doubles do, the lower ones complemented. Zero is none.
struct Bounds {
    u64 low[3], high[3];

    static DEVICE u64 key_of(double x) {
        const u64 bits = __double_as_longlong(x);
        return bits >> 63 ? ~bits : bits | 1ull << 63;
    }

    static DEVICE double value_of(u64 key) { return __longlong_as_double(key >> 63 ? key ^ 1ull << 63 : ~key); }

    // Whole warps call this.
    DEVICE void cover(const Matrix& points, Crew crew) {
        Bounds own = {};
        for (u32 row = crew.rank; row < points.rows; row += crew.size) {
            const double3 point = point_at(points, row);
            const u64 keys[3] = {key_of(point.x), key_of(point.y), key_of(point.z)};
            for (int k = 0; k < 3 && all_finite(point); ++k)
                own.low[k] = max(own.low[k], ~keys[k]), own.high[k] = max(own.high[k], keys[k]);
        }
        if (crew.rank / 32 * 32 >= points.rows) return;
        for (int k = 0; k < 3; ++k) {
            const u64 lowest = warp_max(own.low[k]), highest = warp_max(own.high[k]);
            if (threadIdx.x % 32 == 0) atomicMax(low + k, lowest), atomicMax(high + k, highest);
        }
    }

    DEVICE double3 corner() const {
        if (high[0] == 0) return {};
        return {value_of(~low[0]) + 0., value_of(~low[1]) + 0., value_of(~low[2]) + 0.};
    }

    DEVICE uint3 shape(float cell) const {
        auto side = [&](int k) { return u32(fminf(float(value_of(high[k]) - value_of(~low[k])) / cell, 4e9f)) + 1; };
        return high[0] == 0 ? uint3{} : uint3{side(0), side(1), side(2)};
    }
};

// The cells from `first` on, in shared memory.
struct Run {
    u32* counts;
    u32 first, size;
};

struct Grid {
    uint3 shape;
    float cell;
    u32 steps;

    // 0 if there are too many, which the host reports.
    DEVICE u32 cells() const {
        const double cells = double(shape.x) * shape.y * shape.z;
        return cells <= 4294967295. ? u32(cells) : 0;
    }

    DEVICE float3 place_of(u32 index) const {
        return {float(index / shape.z / shape.y), float(index / shape.z % shape.y), float(index % shape.z)};
    }

    template <class Visit> DEVICE void walk(const Circle& circle, Visit visit) const {
        circle.walk(1.f / cell, u32(fminf(TAU * (circle.radius / cell), steps)), visit);
    }

    DEVICE bool holds(float3 spot, float margin) const {
        auto within = [&](float x, u32 side) { return (x >= margin) & (x < side - (1.f + margin)); };
        return within(spot.x, shape.x) & within(spot.y, shape.y) & within(spot.z, shape.z);
    }

    DEVICE void add(const Circle& circle, float units, Run run) const {
        const u32 row = shape.z, layer = shape.y * shape.z;
        const float x = circle.hub().x / cell, reach = 1.02f * circle.radius / cell + 2.f;
        if (x + reach < 0.9999f * (run.first / layer) || x - reach > 1.0001f * ((run.first + run.size) / layer)) return;
        const float amount = circle.weight * units;
        walk(circle, [&](float3 spot) {
            if (!holds(spot, 0.01f)) return;
            const float3 low = {floorf(spot.x), floorf(spot.y), floorf(spot.z)}, high = spot - low;
            const u32 index = u32(low.x) * layer + u32(low.y) * row + u32(low.z) - run.first;
#pragma unroll
            for (u32 corner = 0; corner < 8; ++corner) {
                auto part = [&](u32 bit, float share) { return corner & bit ? share : 1.f - share; };
                const u32 at = index + (corner & 4 ? layer : 0) + (corner & 2 ? row : 0) + (corner & 1);
                const float share = (part(4, high.x) * part(2, high.y)) * (part(1, high.z) * amount);
                if (at < run.size) atomicAdd(run.counts + at, rounded(share));
            }
        });
    }

    DEVICE bool keeps(const Circle& circle, float3 centre) const {
        bool kept = false;
        if (circle.passes(cell * centre, 3.1f * cell + 0.02f * circle.radius))
            walk(circle, [&](float3 spot) { kept |= holds(spot, 0.f) & (dot(spot - centre, spot - centre) <= 9.f); });
        return kept;
    }
};
