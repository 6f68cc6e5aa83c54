// The coarse vote for a similarity. src/align/triangles.rs explains it, and is the same bit for bit.
#pragma once
#include "similarity.cuh"

constexpr u32 PROPOSALS = 2048, POOL = 1536, TRIES = 16;

struct Corners {
    float3 a, b, c;

    // Where `c` lies if the others are 0 and 1, and the squared length of their side.
    DEVICE float3 shape() const {
        const float3 first = b - a, second = c - a, normal = cross(first, second);
        const float side = fused_dot(first, first), inverse = 1.f / side;
        return {fused_dot(first, second) * inverse, sqrtf(fused_dot(normal, normal)) * inverse, side};
    }

    DEVICE Frame frame() const {
        auto unit = [](float3 v) { return (1.f / sqrtf(dot(v, v))) * v; };
        const float3 first = unit(b - a);
        float3 normal = cross(first, unit(c - a));
        normalise(normal);
        return {first, cross(normal, first), normal};
    }

    DEVICE float3 middle() const { return (1.f / 3) * (a + b + c); }

    DEVICE float reach() const {
        return sqrtf((squared_gap(a, middle()) + squared_gap(b, middle()) + squared_gap(c, middle())) / 3.f);
    }
};

struct Triangle {
    Corners points, coords;

    DEVICE u32 likeness(float units) const {
        const float3 p = points.shape(), c = coords.shape();
        const float side = p.z * (units * units);
        const float stretch = units == 0.f ? 0.f : 0.25f * (side - c.z) * (side - c.z) / (side * c.z);
        const float unlike = ((p.x - c.x) * (p.x - c.x) + (p.y - c.y) * (p.y - c.y)) / (p.y * c.y) + stretch;
        return (unlike < 1.f) & (p.y > 0.01f) & (p.y < 100.f) & (c.y > 0.01f) ? ~__float_as_uint(unlike) : 0;
    }

    DEVICE void start(float units, Fit& fit) const {
        const Frame from = points.frame(), to = coords.frame();
        auto row = [&](float e, float f, float d) { return e * from.e + f * from.f + d * from.d; };
        const float4 q = normalised(
            quaternion_of_rows(row(to.e.x, to.f.x, to.d.x), row(to.e.y, to.f.y, to.d.y), row(to.e.z, to.f.z, to.d.z)));
        const float3 anchor = points.middle();
        fit.start(xyz(q), q.w, 0.35f * coords.reach());
        fit.anchor = {anchor.x, anchor.y, anchor.z}, fit.weakest = coords.middle(), fit.merit = coords.reach();
        fit.grain = units == 0.f ? coords.reach() / points.reach() : units;
    }

    DEVICE bool is_rival_of(const Triangle& best, float units) const {
        Fit fit;
        best.start(units, fit);
        auto fits = [&](float3 p, float3 c) { return squared_gap(c, Map(fit).apply(p)) < fit.scale * fit.scale; };
        return !(fits(points.a, coords.a) || fits(points.b, coords.b) || fits(points.c, coords.c));
    }
};

struct Proposal {
    Triangle triangle;
    float score;
};
static_assert(sizeof(Proposal) == 76, "see src/align/cuda.rs");

// In shared memory.
struct Pool {
    float columns[6][POOL + 32];
    u16 weights[POOL];

    DEVICE float3 point(u32 i) const { return {columns[0][i], columns[1][i], columns[2][i]}; }
    DEVICE float3 coord(u32 i) const { return {columns[3][i], columns[4][i], columns[5][i]}; }

    DEVICE void set(u32 i, float3 p, float3 c) {
        columns[0][i] = p.x, columns[1][i] = p.y, columns[2][i] = p.z;
        columns[3][i] = c.x, columns[4][i] = c.y, columns[5][i] = c.z;
    }

    // Returns its length. Every thread calls it.
    DEVICE u32 fill(const Similarities& given) {
        u32 length = 0;
        for (u32 start = 0; start < given.count && length < POOL; start += blockDim.x) {
            const Match match = given.load(min(start + threadIdx.x, given.count - 1));
            const bool live = start + threadIdx.x < given.count && match.point.w > 0.f;
            const u32 place = append(live, length);
            if (!live || place >= POOL) continue;
            set(place, xyz(match.point), xyz(match.coord)), weights[place] = ceilf(1024.f * match.point.w);
        }
        length = min(length, POOL);
        __syncthreads();
        if (threadIdx.x < 32 && length != 0)
            set(length + threadIdx.x, point(threadIdx.x % length), coord(threadIdx.x % length));
        __syncthreads();
        return length;
    }

    DEVICE Triangle triangle(u32 length, Key key, u32 attempt, u32 lane) const {
        auto place = [&](u32 corner) { return below(key, 80 + corner, attempt, length) + lane; };
        const u32 a = place(0), b = place(1), c = place(2);
        return {{point(a), point(b), point(c)}, {coord(a), coord(b), coord(c)}};
    }

    // A warp calls this.
    DEVICE Proposal propose(u32 length, Key key, u32 number, float units) const {
        const u32 lane = threadIdx.x % 32;
        u64 best = 0;
        for (u32 attempt = 0; attempt < TRIES && length >= 3; ++attempt) {
            const u32 likeness = triangle(length, key, number * TRIES + attempt, lane).likeness(units);
            best = max(best, rank_of(likeness, attempt * 32 + lane));
        }
        best = warp_max(best);
        if (best >> 32 == 0) return {};
        const Triangle chosen = triangle(length, key, number * TRIES + index_of(best) / 32, index_of(best) % 32);
        Fit fit;
        chosen.start(units, fit);
        const Map map(fit);
        u32 given = 0, shuffled = 0;
        for (u32 place = lane; place < length; place += 32) {
            const float3 image = map.apply(point(place));
            given += squared_gap(coord(place), image) < fit.scale * fit.scale ? weights[place] : 0;
            shuffled += squared_gap(coord(place + 1), image) < fit.scale * fit.scale ? weights[place] : 0;
        }
        given = warp_sum(given), shuffled = warp_sum(shuffled);
        return {chosen, float(given - min(shuffled, given)) / sqrtf(float(given + shuffled + 1))};
    }
};

struct Proposed : Similarities {
    const Proposal* proposals;
    float units;

    DEVICE void start(u32 slot, Fit& fit) const {
        constexpr u32 SHARE = PROPOSALS / 4;
        auto rank = [&](u32 number) { return rank_of(__float_as_uint(proposals[number].score), number); };
        const u64 best = best_rank(max(rank(threadIdx.x), rank(threadIdx.x + 1024)));
        const u32 number = slot % 4 * SHARE + threadIdx.x % SHARE;
        const bool open = slot < 4 || proposals[number].triangle.is_rival_of(proposals[index_of(best)].triangle, units);
        const u64 own = best_rank(open ? rank(number) : 0);
        const float score = __uint_as_float(own >> 32);
        if (threadIdx.x == 0 && score > 0.f && score >= 0.6f * __uint_as_float(best >> 32))
            proposals[index_of(own)].triangle.start(units, fit);
    }
};
