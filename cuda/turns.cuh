// The coarse vote for a rotation. src/rotation/grid.rs and lines.rs explain it, and are the same bit for bit.
#pragma once
#include "fit.cuh"
#include "quaternion.cuh"

constexpr u32 CUBES = 8, REGIONS = 2048;

DEVICE float3 half_turned(float3 v, u32 cube) {
    auto part = [&](u32 axis, float x) { return cube == 0 || cube == axis + 1 ? x : -x; };
    return {part(0, v.x), part(1, v.y), part(2, v.z)};
}

// The cells of one cube from z = `first` up to `end`, in shared memory.
struct Slab {
    u32* counts;
    u32 first, end;
};

// A line through a cube. In layer k across axis `steepest`, its cell coordinates along the next two
// axes are `a.x + k * a.y` and `b.x + k * b.y`, in 65,536ths.
struct Line {
    int2 a, b;
    u32 steepest;
    // It meets the slab in no other layers.
    int first, end;

    // Leaves only the layers in which `course` may lie from `low` to `high`. The hundredth, which
    // serves a slope of 0, errs by less than the slack.
    DEVICE void clip(int2 course, u32 low, u32 high) {
        const float per_layer = __fdividef(1.f, course.y + 0.01f);
        const float from = (int(low << 16) - course.x) * per_layer, to = (int(high << 16) - course.x) * per_layer;
        first = max(first, int(fminf(fminf(from, to), 1e6f) - 1.f));
        end = min(end, int(fminf(fmaxf(from, to), 1e6f) + 2.f));
    }
};

struct Grid {
    u32 bits;
    float units;

    DEVICE u32 side() const { return 1u << bits; }
    DEVICE u32 cells() const { return 1u << 3 * bits; }

    DEVICE Line line_of(float3 x, float3 y, Slab slab) const {
        const float3 along = x + y, moment = y - x;
        const bool y_steeper = fabsf(along.y) > fabsf(along.x);
        const u32 m = fabsf(along.z) > fabsf(y_steeper ? along.y : along.x) ? 2 : y_steeper;
        auto turned = [&](float3 v) { return m == 0 ? v : m == 1 ? float3{v.y, v.z, v.x} : float3{v.z, v.x, v.y}; };
        const float3 u = turned(along), v = turned(moment);
        if (fabsf(u.x) < 0.5f) return {};
        const float inverse = 1.f / u.x, width = side();
        auto course = [&](float slope, float shift) {
            return int2{int((slope * (1.f / width - 1.f) + shift + 1.f) * (32768.f * width)), int(slope * 65536.f)};
        };
        Line line = {course(u.y * inverse, -v.z * inverse), course(u.z * inverse, v.y * inverse), m};
        line.first = m == 2 ? slab.first : 0, line.end = m == 2 ? slab.end : side();
        line.clip(line.a, m == 1 ? slab.first : 0, m == 1 ? slab.end : side());
        line.clip(line.b, m == 0 ? slab.first : 0, m == 0 ? slab.end : side());
        return line;
    }

    // A warp calls this with a line to each lane. Most miss the slab and the others differ in length,
    // so each half of the warp draws one that hits at a time, a layer to a lane.
    DEVICE void draw(Line own, u32 amount, Slab slab) const {
        const u32 a_shift = (own.steepest + 1) % 3 * bits, b_shift = (own.steepest + 2) % 3 * bits;
        const u32 packed = amount << 21 | a_shift << 17 | b_shift << 13 | own.end << 6 | own.first;
        const u32 offset = slab.first << 2 * bits, size = (slab.end << 2 * bits) - offset, limit = side() << 16;
        const bool upper = threadIdx.x & 16;
        for (u32 hits = __ballot_sync(~0u, own.first < own.end); hits != 0;) {
            const u32 others = hits & (hits - 1), mine = upper ? others : hits;
            auto of_line = [&](auto value) { return __shfl_sync(~0u, value, __ffs(mine) - 1, 32); };
            const u32 rest = of_line(packed), a_slope = of_line(own.a.y), b_slope = of_line(own.b.y);
            const u32 a_stride = 1 << (rest >> 17 & 15), b_stride = 1 << (rest >> 13 & 15);
            const u32 stride = 1 + side() + side() * side() - a_stride - b_stride;
            const u32 end = mine == 0 ? 0 : rest >> 6 & 127;
            u32 layer = (rest & 63) + threadIdx.x % 16;
            const u32 a_start = of_line(own.a.x), b_start = of_line(own.b.x);
#pragma unroll 1
            for (; layer < end; layer += 16) {
                const u32 a = a_start + layer * a_slope, b = b_start + layer * b_slope;
                const u32 cell = layer * stride - offset + (a >> 16) * a_stride + (b >> 16) * b_stride;
                if (((a | b) < limit) & (cell < size)) atomicAdd(slab.counts + cell, rest >> 21);
            }
            hits = others & (others - 1);
        }
    }

    // A warp calls this.
    DEVICE ulonglong2 peak_of(u32 region, const u32* counts) const {
        const u32 low = bits - 3, row = side(), sheet = row * row;
        auto block = [&](const u32* c) {
            return c[0] + c[1] + c[row] + c[row + 1] + c[sheet] + c[sheet + 1] + c[sheet + row] + c[sheet + row + 1];
        };
        u64 by_excess = 0, by_count = 0;
        for (u32 i = threadIdx.x % 32; i < 1u << 3 * low; i += 32) {
            auto coordinate = [&](u32 axis) {
                return (region >> 3 * axis & 7) << low | (i >> low * axis & ((1 << low) - 1));
            };
            const u32 x = coordinate(0), y = coordinate(1), z = coordinate(2);
            if (max(x, max(y, z)) == row - 1) continue;
            const u32 cell = (region >> 9) * cells() + z * sheet + y * row + x;
            const u32 given = block(counts + cell), shuffled = block(counts + cell + 4 * cells());
            const float excess = float(given - shuffled) / sqrtf(float(given) + float(shuffled));
            if (given > shuffled) by_excess = max(by_excess, rank_of(__float_as_uint(excess), cell));
            if (given != 0) by_count = max(by_count, rank_of(given, cell));
        }
        return {warp_max(by_excess), warp_max(by_count)};
    }

    DEVICE float4 rotation_at(u64 rank) const {
        const u32 cell = index_of(rank), cube = cell >> 3 * bits;
        auto part = [&](u32 axis) { return float((cell >> axis * bits) % side() + 1) * (2.f / side()) - 1.f; };
        const float x = part(0), y = part(1), z = part(2);
        return normalised(cube == 0   ? float4{x, y, z, 1.f}
                          : cube == 1 ? float4{1.f, z, -y, -x}
                          : cube == 2 ? float4{-z, 1.f, x, -y}
                                      : float4{y, -x, 1.f, -z});
    }

    // The whole block calls this, with two regions to a thread.
    DEVICE void start(const ulonglong2* peaks, u32 slot, float least_scale, Fit& fit) const {
        const float reach = 6.f / side();
        const ulonglong2 low = peaks[threadIdx.x], high = peaks[threadIdx.x + 1024];
        const bool by_count = slot == SLOTS - 1;
        u64 own[2] = {by_count ? low.y : low.x, by_count ? high.y : high.x}, best = best_rank(max(own[0], own[1]));
        const u32 skipped = by_count || is_fork(slot) ? 0 : slot < FORK ? slot : slot - 2;
        const float floor = 0.5f * __uint_as_float(best >> 32);
        for (u32 place = 0; place < skipped && best != 0; ++place) {
            const float4 a = rotation_at(best);
            for (u64& rank : own) {
                if (rank == 0 || __uint_as_float(rank >> 32) < floor) {
                    rank = 0;
                    continue;
                }
                const float4 b = rotation_at(rank);
                if (fabsf(a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w) > 1.f - 0.5f * reach * reach) rank = 0;
            }
            best = best_rank(max(own[0], own[1]));
        }
        if (best == 0 || threadIdx.x != 0) return;
        const float4 q = rotation_at(best);
        fit.start(xyz(q), q.w, fmaxf(reach, least_scale));
        fit.grain = side_of(slot);
    }
};
