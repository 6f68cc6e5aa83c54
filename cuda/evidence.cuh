// What speaks for a placed model and against it, tallied by a gang and sighted by a block. src/locate/tally.rs
// and sight.rs explain it, and are the same bit for bit.
#pragma once
#include "placement.cuh"
#include "sift.cuh"

constexpr float WHOLE = 256.f, CLOSEST = 1.25f, GRAZING = 0.2f;
constexpr int SIDE = 40;
constexpr u32 DRAWN = 8192, PROBES = 2048, MARKED = 512;

// Adds each thread's first WORDS counters to those in shared memory. Every thread calls it.
template <int WORDS, class Counts> DEVICE void add_counts(const Counts& own, Counts& shared) {
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
        const u32 sum = warp_sum(reinterpret_cast<const u32*>(&own)[k]);
        if (threadIdx.x % 32 == 0) atomicAdd(reinterpret_cast<u32*>(&shared) + k, sum);
    }
    __syncthreads();
}

struct Tally {
    u32 inliers, closeness, roughness, leaks, misfits;

    // This is in shared memory, and starts as zeros.
    DEVICE void count(const Shape& shape, const Placement& at, Ball& points, Gang& gang, float band) {
        const Frame rows = matrix_of(at);
        Tally own = {};
        points.visit([&](const Oriented& point, bool is_inside) {
            if (!is_inside) return;
            const Contact contact = shape.contact(rows, at.centre, point);
            const float close = 1.f - (contact.height / band) * (contact.height / band);
            if (close > 0.f && contact.spread < 2.25f * ASIDE * ASIDE && contact.facing > 0.7f) {
                own.inliers += 1, own.closeness += rounded(WHOLE * close);
                own.roughness += rounded(65536.f * below(point.roughness, 0.1f));
            } else if (close > 0.f && contact.spread < 0.01f && contact.facing > 0.9f) {
                own.leaks += 1;
            } else {
                own.misfits += contact.gap() < 9.f * band * band && contact.facing > 0.f;
            }
        });
        add_counts<5>(own, *this);
        if (gang.members == 1) return;
        if (threadIdx.x < 32) {
            u32* counts = reinterpret_cast<u32*>(this);
            const u32 total = gang.total(threadIdx.x < 5 ? counts[threadIdx.x] : 0);
            if (threadIdx.x < 5) counts[threadIdx.x] = total;
        }
        __syncthreads();
    }

    DEVICE u32 merit() const { return max(closeness - min(closeness, 256 * leaks + 128 * misfits), closeness / 16); }
    DEVICE float band() const { return below(above(3.f * (roughness / (65536.f * max(inliers, 1u))), 0.025f), 0.06f); }
};

struct Sight {
    u32 confirmed, pierced, sunk, hidden, blank, outline, falling, rising, flush, open;
    u32 marks[MARKED / 32];
};

// Floats as integers in the same order, for atomic minima.
DEVICE u32 ordered(float x) { return __float_as_uint(x + 0.f) ^ (x < 0.f ? ~0u : 1u << 31); }
DEVICE float unordered(u32 key) { return __uint_as_float(key ^ (key >> 31 ? 1u << 31 : ~0u)); }

// A cell of -1 is beyond the buffers.
struct Lookout {
    const Sieve& image;
    const Level& cloud;
    float per_span, band;
    float3 centre;
    Frame axes;
    float range, zoom;
    u32* own;
    u64* nearest;

    DEVICE static int cell_at(int2 at) { return max(u32(at.x), u32(at.y)) < SIDE ? at.y * SIDE + at.x : -1; }

    DEVICE int project(float3 offset, float& depth) const {
        const float3 local = axes.of(offset);
        const float scale = zoom * range / (range + local.z);
        const float column = local.x * scale + 0.5f * SIDE, row = local.y * scale + 0.5f * SIDE;
        depth = local.z;
        return column >= 0.f && column < SIDE && row >= 0.f && row < SIDE && scale > 0.f ? int(row) * SIDE + int(column) : -1;
    }

    DEVICE float3 seen(float3 offset, int cell, bool& is_masked) const {
        float3 point = {NAN, NAN, NAN};
        is_masked = true;
        if (image.camera.width == 0) {
            if (cell >= 0 && nearest[cell] != ~0ull) point = cloud.points[u32(nearest[cell])].point;
        } else if (const u32 pixel = image.pixel(centre + offset); pixel != ~0u) {
            point = per_span * narrow(image.point(pixel)), is_masked = image.is_masked(pixel);
        }
        return point - centre;
    }

    DEVICE float depth_at(int2 at) const {
        auto along = [&](int k, float3 axis) { return ((k + (0.5f - 0.5f * SIDE)) / zoom) * axis; };
        bool is_masked;
        return fused_dot(seen(along(at.x, axes.e) + along(at.y, axes.f), cell_at(at), is_masked), axes.d);
    }

    DEVICE bool probe(float3 offset, float3 normal, Sight& sight) const {
        float3 ray = range * axes.d + offset;
        normalise(ray);
        const float facing = -fused_dot(normal, ray);
        if (!(facing > GRAZING)) return false;
        const u32 area = rounded(WHOLE * facing);
        float depth;
        const int cell = project(offset, depth);
        if (cell < 0) return sight.blank += area, false;
        if ((depth - unordered(own[cell])) * facing > 1.5f / zoom) return false;
        bool is_masked;
        const float3 way = seen(offset, cell, is_masked) - offset;
        const float height = fused_dot(way, normal), ahead = -fused_dot(way, ray);
        if (!isfinite(height)) sight.blank += area;
        else if (fabsf(height) < band) sight.confirmed += area;
        else if (height < 0.f) sight.pierced += area;
        else if (is_masked && ahead < 0.1f + band) sight.sunk += area;
        else sight.hidden += area;
        return fabsf(height) < band;
    }

    DEVICE void trace(int2 at, int2 outwards, Sight& sight) const {
        auto step = [&](int cells) { return int2{at.x + cells * outwards.x, at.y + cells * outwards.y}; };
        auto depth = [&](int cells) {
            const int cell = cell_at(step(cells));
            return cell < 0 ? INFINITY : unordered(own[cell]);
        };
        if (!isfinite(depth(0)) || isfinite(depth(1)) || isfinite(depth(2))) return;
        sight.outline += 1;
        const float inner = depth_at(step(-3)), inside = depth_at(step(-1)), outside = depth_at(step(2));
        if (!(fabsf(inside - depth(0)) < 0.2f)) return;
        const float bend = (outside - inside) - 1.5f * (inside - inner), least = 3.f * band;
        sight.falling += bend > least, sight.rising += bend < -least;
        sight.flush += fabsf(bend) <= least, sight.open += isnan(outside);
    }

    // `total` is in shared memory, and starts as zeros. Every thread calls it.
    DEVICE void look(const Shape& shape, const Frame& rows, Sight& total) const {
        for (u32 cell = threadIdx.x; cell < SIDE * SIDE; cell += blockDim.x) own[cell] = ordered(INFINITY), nearest[cell] = ~0ull;
        __syncthreads();
        float depth;
        stream<4>(whole_block(), min(shape.count, DRAWN), [&](u32 k) { return shape.samples[k].point; }, [&](u32, float3 point) {
            if (const int cell = project(rows.of(point), depth); cell >= 0) atomicMin(own + cell, ordered(depth));
        });
        stream<4>(whole_block(), image.camera.width == 0 ? cloud.count : 0, [&](u32 k) { return cloud.points[k].point; },
                  [&](u32 k, float3 point) {
                      const int cell = project(point - centre, depth);
                      if (cell >= 0) atomicMin(nearest + cell, u64(ordered(depth)) << 32 | k);
                  });
        __syncthreads();

        Sight sight = {};
        for (u32 k = threadIdx.x; k < min(shape.count, PROBES); k += blockDim.x) {
            const Oriented sample = shape.samples[k];
            if (probe(rows.of(sample.point), rows.of(sample.normal), sight) && k < MARKED) atomicOr(total.marks + k / 32, 1u << k % 32);
        }
        for (int k = threadIdx.x; k < 4 * SIDE * SIDE; k += blockDim.x) {
            const int sign = k % 2 == 0 ? 1 : -1;
            trace({k / 4 % SIDE, k / 4 / SIDE}, k % 4 < 2 ? int2{sign, 0} : int2{0, sign}, sight);
        }
        add_counts<10>(sight, total);
    }
};
