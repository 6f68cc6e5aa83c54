// A scene's points, and the voxels that they lie in. src/cloud/sift.rs is the same, bit for bit.
#pragma once
#include "geometry.cuh"
#include "random.cuh"
#include "runs.cuh"

struct Camera {
    double fx, fy, cx, cy, unit, near, far;
    u64 largest;
    // 0 for a cloud.
    u32 width, label;
    u64 by_label;
};

struct Crop {
    double3 centre;
    float3 axis;
    float radius;

    DEVICE bool keeps(double3 point) const {
        const float3 offset = narrow(point - centre), aside = offset - dot(offset, axis) * axis;
        return radius == 0.f || dot(aside, aside) <= radius * radius;
    }
};

DEVICE u64 unsigned_at(const Matrix& m, u32 row, u32 column) {
    return with_unsigned(m.element_size, [&](auto type) { return u64(m.at<decltype(type)>(row, column)); });
}

struct Sieve {
    Matrix values, mask;
    Camera camera;
    Crop crop;
    // Of the first level. Each later one's is twice the last's, so it keeps only rows that the last kept.
    double voxel;
    // Each has a part for every level. The table has open addressing, and a slot holds the complement of the first row of
    // its voxel, or 0.
    u32 *table, *listed, *lengths;
    // The blocks that saw a masked pixel, and those that have finished. Both are zero between launches.
    u32* counters;
    Mail* mailbox;
    // Either may be null.
    void* out_points;
    u32* out_rows;
    // With `wide` the points are written as doubles.
    u32 rows, slots, wide, kept;
    u64 levels;

    DEVICE Runs runs(u32 level = 0) const { return {listed + level * rows, lengths + level * RUNS, rows}; }

    DEVICE bool is_masked(u32 index) const {
        if (mask.data == nullptr) return true;
        const u64 label = unsigned_at(mask, index / camera.width, index % camera.width);
        return camera.by_label ? label == camera.label : label != 0;
    }

    // Not finite for a hole.
    DEVICE double3 point(u32 index) const {
        if (camera.width == 0) return point_at(values, index);
        const u32 row = index / camera.width, column = index % camera.width;
        const u64 raw = camera.largest == 0 ? 0 : unsigned_at(values, row, column);
        double z = camera.largest == 0 ? real_at(values.from_column(column), row) : raw <= camera.largest ? raw : 0;
        z *= camera.unit;
        if (!(z > 0 && z >= camera.near && z <= camera.far)) z = NAN;
        const float3 point = narrow({(column - camera.cx) * z / camera.fx, (row - camera.cy) * z / camera.fy, z});
        return {point.x, point.y, point.z};
    }

    DEVICE bool is_wanted(double3 point) const { return all_finite(point) && crop.keeps(point); }

    // The index of the pixel that sees `p`, or all ones.
    DEVICE u32 pixel(float3 p) const {
        const float row = float(camera.fy) * p.y / p.z + float(camera.cy) + 0.5f;
        const float column = float(camera.fx) * p.x / p.z + float(camera.cx) + 0.5f;
        const u32 y = __float2uint_rz(row), x = __float2uint_rz(column);
        return p.z > 0.f && row >= 0.f && column >= 0.f && y < values.rows && x < camera.width ? y * camera.width + x : ~0u;
    }

    DEVICE double3 voxel_of(double3 p, u32 level) const {
        // Halving the first level's cell keeps the voxels nested even where the division overflows.
        const double share = __hiloint2double((1023 - level) << 20, 0);
        auto along = [&](double x) { return floor(floor(x / voxel) * share) + 0.; };
        return {along(p.x), along(p.y), along(p.z)};
    }

    DEVICE u32 first_slot(double3 cell) const {
        u64 hash = 0;
        const double parts[3] = {cell.x, cell.y, cell.z};
        for (double part : parts) {
            hash ^= __double_as_longlong(part);
            hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ull;
            hash ^= hash >> 29;
        }
        return __umulhi(hash * 0x9e3779b97f4a7c15ull >> 32, slots);
    }

    // The slot of a row's voxel. With CLAIM it takes one if there is none yet.
    template <bool CLAIM> DEVICE u32* slot_of(u32 row, double3 own, u32 level) const {
        const double3 cell = voxel_of(own, level);
        u32* table = this->table + u64(level) * slots;
        for (u32 slot = first_slot(cell);; slot = slot + 1 == slots ? 0 : slot + 1) {
            const u32 holder = CLAIM ? atomicCAS(table + slot, 0u, ~row) : table[slot];
            if (holder == 0 || holder == ~row) return table + slot;
            const double3 other = voxel_of(point(~holder), level);
            if (other.x == cell.x && other.y == cell.y && other.z == cell.z) return table + slot;
        }
    }
};
static_assert(sizeof(Sieve) == 272, "see src/cloud/cuda/sift.rs");
