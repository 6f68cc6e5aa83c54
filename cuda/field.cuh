// How oriented points lie to a model's surface. src/model/field.rs and contact.rs explain it, and are the same
// bit for bit.
#pragma once
#include "geometry.cuh"

constexpr float CELLS = 64.f, ASIDE = 0.02f;

// Unlike fmaxf and fminf, these say what becomes of a NaN as the CPU's do.
DEVICE float above(float value, float least) { return value > least ? value : least; }
DEVICE float below(float value, float most) { return value < most ? value : most; }

struct __align__(16) Oriented {
    float3 point;
    float roughness;
    float3 normal;
    u32 views;
};

struct Contact {
    float3 point, normal, aside;
    float height, spread, facing;
    u32 index;

    DEVICE float gap() const { return height * height + spread; }
};

DEVICE u32 facing_of(float3 n) {
    u32 facing = fabsf(n.z) > fabsf(n.y) ? 4 : 2;
    float part = facing == 4 ? n.z : n.y;
    if (fabsf(n.x) >= fabsf(part)) facing = 0, part = n.x;
    return facing + (part < 0.f);
}

struct Grid {
    float3 corner;
    uint3 sides;

    DEVICE u32 entry(float3 p, float3 n) const {
        auto along = [](float offset, u32 side) { return rounded(below(above(offset * CELLS, 0.f), side - 1)); };
        const float3 way = p - corner;
        const u32 cell = (along(way.z, sides.z) * sides.y + along(way.y, sides.y)) * sides.x + along(way.x, sides.x);
        return 6 * cell + facing_of(n);
    }
};

struct Shape {
    const Oriented* samples;
    const u16* nearest;
    const float4* edges;
    Grid grid;
    u32 count, is_unsigned;

    DEVICE Contact meet(float3 point, float3 own, u32 entry) const {
        const u32 index = __ldg(nearest + entry);
        const Oriented sample = index < count ? samples[index] : Oriented{{1e3f, 1e3f, 1e3f}};
        const float height = fused_dot(point - sample.point, sample.normal);
        const float3 aside = (point - sample.point) - height * sample.normal;
        return {point, sample.normal, aside, height, fused_dot(aside, aside), fused_dot(own, sample.normal), index};
    }

    DEVICE Contact contact(const Frame& rows, float3 centre, const Oriented& scene) const {
        const float3 point = rows.of(scene.point - centre), normal = rows.of(scene.normal);
        const u32 entry = grid.entry(point, normal);
        const Contact front = meet(point, normal, entry);
        if (!is_unsigned) return front;
        const Contact behind = meet(point, -1.f * normal, entry ^ 1);
        return behind.gap() < front.gap() ? behind : front;
    }
};

struct Bounds {
    float4 low, high;

    DEVICE void cover(float3 p) {
        low = {fminf(low.x, p.x), fminf(low.y, p.y), fminf(low.z, p.z)};
        high = {fmaxf(high.x, p.x), fmaxf(high.y, p.y), fmaxf(high.z, p.z)};
    }

    // True if `squared_gap` would put any point of the box within `radius` of `p`.
    DEVICE bool is_within(float3 p, float radius) const {
        auto gap = [](float low, float high, float x) { return above(above(low - x, x - high), 0.f); };
        const float3 way = {gap(low.x, high.x, p.x), gap(low.y, high.y, p.y), gap(low.z, high.z, p.z)};
        return fused_dot(way, way) < radius * radius;
    }
};

// One level of a scene, with the bounds of each 32 points in turn.
struct Level {
    Oriented* points;
    Bounds* bounds;
    // Where each point stood before the thinning.
    const u32* rows;
    u64 count;
};

// The points of a level that are within `radius` of `centre` and have a normal.
struct Ball {
    Level level;
    float3 centre;
    float radius;

    // Shares them among the block's warps. A whole warp calls use(point, is_inside) for each run that may have one.
    template <class Use> DEVICE void visit(Use use) const {
        const u32 lane = threadIdx.x % 32, warps = blockDim.x / 32, count = level.count, runs = (count + 31) / 32;
        for (u32 first = threadIdx.x / 32; first < runs; first += 32 * warps) {
            const Bounds box = level.bounds[min(first + lane * warps, runs - 1)];
            u32 open = __ballot_sync(~0u, first + lane * warps < runs && box.is_within(centre, radius));
            for (; open != 0; open &= open - 1) {
                const u32 index = 32 * (first + (__ffs(open) - 1) * warps) + lane;
                const Oriented own = level.points[min(index, count - 1)];
                use(own, index < count && squared_gap(own.point, centre) < radius * radius &&
                             dot(own.normal, own.normal) != 0.f);
            }
        }
    }
};
