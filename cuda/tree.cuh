// Exact nearest neighbours and normals. src/cloud/tree.rs and normal.rs explain them, and give the same bits.
//
// A warp serves one point. A node has as many children as the warp has lanes, and the neighbours so far are
// a sorted list in its registers.
#pragma once
#include "geometry.cuh"
#include "random.cuh"

constexpr u32 MOST_LEVELS = 6;

struct __align__(16) Sorted {
    u64 code, row;
};

// With the lowest row in it as the bits of `low.w`.
struct Box {
    float4 low, high;

    DEVICE u64 key(float3 p) const {
        auto gap = [](float low, float high, float x) { return fmaxf(fmaxf(low - x, x - high), 0.f); };
        const float3 way = {gap(low.x, high.x, p.x), gap(low.y, high.y, p.y), gap(low.z, high.z, p.z)};
        const u32 row = __float_as_uint(low.w);
        return u64(row == NONE ? NONE : __float_as_uint(dot(way, way))) << 32 | row;
    }
};

struct Tree {
    Matrix points;
    double3 viewpoint;
    Key key;
    // A corner, and the cells of the Morton code to the metre.
    float4* cube;
    // Null if the rows keep their order.
    Sorted* order;
    // Level 0: each point with its row, which is NONE for a hole.
    float4* leaves;
    // The other levels in turn.
    Box* boxes;
    // Either may be null.
    u32* neighbours;
    float* normals;
    // The floats in a row of `normals`: 3, or 4 with the roughness.
    u64 width;
    // `level` is the one to read when building, and the top one when searching.
    u32 k, level, stride, flip;

    DEVICE u32 row_at(u32 place) const { return order == nullptr ? place : order[place].row; }
    DEVICE u32 count(u32 level) const { return ((points.rows - 1) >> 5 * level) + 1; }

    DEVICE Box* boxes_of(u32 level) const {
        Box* first = boxes;
        for (u32 lower = 1; lower < level; ++lower) first += count(lower);
        return first;
    }

    DEVICE Box node(u32 level, u32 index) const {
        if (index >= count(level)) return {with({}, __uint_as_float(NONE))};
        if (level != 0) return boxes_of(level)[index];
        const float4 point = leaves[index];
        return {point, point};
    }

    // Every thread calls it, once.
    DEVICE double3 origin() const {
        __shared__ double3 origin;
        if (threadIdx.x == 0) origin = points.format == F64 ? middle_of(key, points) : double3{};
        __syncthreads();
        return origin;
    }

    DEVICE float4 leaf_of(u32 row, double3 origin) const {
        const float3 p = narrow(point_at(points, row) - origin);
        return with(p, __uint_as_float(isfinite(p.x) && isfinite(p.y) && isfinite(p.z) ? row : NONE));
    }
};
static_assert(sizeof(Tree) == 136, "see src/cloud/cuda/search.rs");

// The lowest keys so far. Place `32 r + lane` is in `keys[r]`, and zeros fill the first `32 SLOTS - k`.
template <int SLOTS> struct Nearest {
    u64 keys[SLOTS], worst = ~0ull;

    DEVICE explicit Nearest(u32 k) {
#pragma unroll
        for (u32 r = 0; r < SLOTS; ++r) keys[r] = 32 * r + threadIdx.x % 32 + k < 32 * SLOTS ? 0 : ~0ull;
    }

    // For one slot: a bitonic sort of the offers, downwards, and a merge of the lower of each two.
    DEVICE void merge(u64 own) {
        const u32 lane = threadIdx.x % 32;
        auto step = [&](u64& key, u32 stride, bool upwards) {
            const u64 other = __shfl_xor_sync(~0u, key, stride);
            key = (other < key) == (upwards == !(lane & stride)) ? other : key;
        };
#pragma unroll
        for (u32 size = 2; size <= 32; size *= 2)
#pragma unroll
            for (u32 stride = size / 2; stride > 0; stride /= 2) step(own, stride, lane & size);
        keys[0] = min(keys[0], own);
#pragma unroll
        for (u32 stride = 16; stride > 0; stride /= 2) step(keys[0], stride, true);
    }

    // Each lane offers a key.
    DEVICE void offer(u64 own) {
        const u32 lane = threadIdx.x % 32;
        u32 open = __ballot_sync(~0u, own < worst);
        if (open == 0) return;
        if (SLOTS == 1 && __popc(open) > 9) merge(own), open = 0;
        for (; open != 0; open &= open - 1) {
            const u64 key = __shfl_sync(~0u, own, __ffs(open) - 1, 32);
            u64 carried = 0;
#pragma unroll
            for (int r = 0; r < SLOTS; ++r) {
                const u64 turned = __shfl_sync(~0u, keys[r], (lane + 31) % 32, 32);
                keys[r] = min(keys[r], max(key, lane == 0 ? carried : turned));
                carried = turned;
            }
        }
        worst = __shfl_sync(~0u, keys[SLOTS - 1], 31, 32);
    }

    // The lane whose key is about the lowest of those that could hold a neighbour, or NONE.
    DEVICE u32 next(u64 own) const {
        if (!__any_sync(~0u, own < worst)) return NONE;
        u32 rank = own < worst ? (u32(own >> 32) & ~31u) | threadIdx.x % 32 : NONE;
        for (int lanes = 16; lanes > 0; lanes /= 2) rank = min(rank, __shfl_xor_sync(~0u, rank, lanes));
        return rank % 32;
    }

    // Children are visited nearest first. `open` keeps the keys of the levels above, a lane to a child.
    DEVICE void search(const Tree& tree, u32 place, float3 point, u64 (*open)[32]) {
        const u32 lane = threadIdx.x % 32, own_leaf = place / 32;
        offer(tree.node(0, 32 * own_leaf + lane).key(point));
        if (tree.level == 0) return;
        u32 level = tree.level, parent = 0;
        for (u64 own = tree.node(level, lane).key(point);;) {
            const u32 chosen = next(own), child = 32 * parent + chosen;
            own = lane == chosen ? ~0ull : own;
            if (chosen == NONE) {
                if (++level > tree.level) return;
                own = open[level][lane], parent /= 32;
            } else if (level > 1) {
                open[level--][lane] = own, parent = child;
                own = tree.node(level, 32 * child + lane).key(point);
            } else if (child != own_leaf) {
                offer(tree.node(0, 32 * child + lane).key(point));
            }
        }
    }
};

DEVICE Frame shares(Frame m) {
    const float per_trace = 1.f / (m.e.x + m.f.y + m.d.z);
    return {per_trace * m.e, per_trace * m.f, per_trace * m.d};
}

// The normal and the roughness, from the sums of xx, xy, yy, xz, yz, zz, x, y, z and 1. `sight` leads to the viewpoint.
DEVICE float4 normal_of(const float (&s)[10], float3 sight) {
    const float3 mean = (1.f / s[9]) * float3{s[6], s[7], s[8]};
    const Frame scatter = {float3{s[0], s[1], s[3]} - s[6] * mean, float3{s[1], s[2], s[4]} - s[7] * mean,
                           float3{s[3], s[4], s[5]} - s[8] * mean};
    Frame m = shares(scatter);
    m = {cross(m.f, m.d), cross(m.d, m.e), cross(m.e, m.f)};
    const bool is_flat = m.e.x + m.f.y + m.d.z > 1e-6f;
    for (int k = 0; k < 8; ++k) {
        m = shares(m);
        auto row = [&](float3 v) { return float3{dot(v, m.e), dot(v, m.f), dot(v, m.d)}; };
        m = {row(m.e), row(m.f), row(m.d)};
    }
    float3 normal = leading_column(m.e, m.f, m.d);
    if (!normalise(normal) || !is_flat) return {};
    const float spread = dot(normal, {dot(scatter.e, normal), dot(scatter.f, normal), dot(scatter.d, normal)});
    return with((dot(normal, sight) < 0.f ? -1.f : 1.f) * normal, sqrtf((spread > 0.f ? spread : 0.f) / s[9]));
}
