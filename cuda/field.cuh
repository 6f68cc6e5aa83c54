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
