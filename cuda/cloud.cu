// From a sensor to what voting needs. src/cloud explains it, and gives the same bits.
#include "sift.cuh"
#include "tree.cuh"

// ---- Back-projection and thinning

KERNEL claim_voxels(Sieve job) {
    const u32 row = whole_row().rank;
    if (row >= job.rows || !job.is_masked(row)) return;
    const double3 point = job.point(row);
    if (!job.is_wanted(point)) return;
    for (u32 level = 0; level < job.levels; ++level)
        if (atomicMax(job.slot_of<true>(row, point, level), ~row) > ~row) return;
}

// Posts the blocks that saw a masked pixel, and then how many rows each level keeps.
KERNEL list_points(Sieve job) {
    __shared__ u32 letter[4];
    u32 masked = 0;
    auto is_first = [&](u32 row, double3 point, u32 level) { return *job.slot_of<false>(row, point, level) == ~row; };
    u32 length = job.runs().list([&](u32 row) {
        if (!job.is_masked(row)) return false;
        masked = 1;
        const double3 point = job.point(row);
        return job.is_wanted(point) && (job.voxel == 0 || is_first(row, point, 0));
    });
    if (__syncthreads_or(masked) && threadIdx.x == 0) atomicAdd(job.counters, 1u);
    for (u32 level = 1; level < job.levels; ++level) {
        length = job.runs(level).list_among(length, [&](u32 k) { return job.runs(level - 1).own()[k]; },
                                            [&](u32 row) { return is_first(row, job.point(row), level); });
        __syncthreads();
    }
    if (!is_last_block(job.counters + 1, RUNS)) return;
    for (u32 level = 0; level < 3; ++level) {
        const u32 kept = level < job.levels ? Shortlist(job.runs(level)).length() : 0;
        if (threadIdx.x == 0) letter[1 + level] = kept;
        __syncthreads();
    }
    if (threadIdx.x == 0) letter[0] = __ldcg(job.counters), job.counters[0] = job.counters[1] = 0;
    post(job.mailbox, 0, letter);
}

KERNEL write_points(Sieve job) {
    const Shortlist kept(job.runs());
    const u32 place = whole_row().rank;
    if (place >= job.kept) return;
    const u32 row = kept.row(place);
    if (job.out_rows != nullptr) job.out_rows[place] = row;
    if (job.out_points == nullptr) return;
    if (job.wide) static_cast<double3*>(job.out_points)[place] = job.point(row);
    else static_cast<float3*>(job.out_points)[place] = narrow(job.point(row));
}

struct Pairs {
    uint2* out;
    Key key;
    u32 points, count;
};
static_assert(sizeof(Pairs) == 24, "see src/cloud/cuda/mod.rs");

KERNEL random_pairs(Pairs job) {
    const u32 row = whole_row().rank, first = below(job.key, 96, row, job.points);
    if (row < job.count) job.out[row] = {first, (first + 1 + below(job.key, 97, row, job.points - 1)) % job.points};
}

// ---- Morton order, by a bitonic sort. Its first step in each merge mirrors the upper half, so all steps
// sort upwards and rows beyond the end can simply be left out.

constexpr u32 TILE = 2048, SAMPLE = 256;

// The cube is many times as wide as most of a sample, so that strays do not set its scale.
KERNEL find_cube(Tree job) {
    __shared__ float values[3][SAMPLE], ends[3][2];
    const float4 own = job.leaf_of(random_point(job.key, threadIdx.x, job.points), job.origin());
    const bool usable = __float_as_uint(own.w) != NONE;
    values[0][threadIdx.x] = usable ? own.x : NAN, values[1][threadIdx.x] = usable ? own.y : NAN;
    values[2][threadIdx.x] = usable ? own.z : NAN;
    if (threadIdx.x < 6) ends[threadIdx.x / 2][threadIdx.x % 2] = 0.f;
    const u32 count = __syncthreads_count(usable);
    for (int k = 0; k < 3 && usable; ++k) {
        const float x = values[k][threadIdx.x];
        u32 rank = 0;
        for (u32 i = 0; i < SAMPLE; ++i) rank += values[k][i] < x || (values[k][i] == x && i < threadIdx.x);
        if (rank == count / 64) ends[k][0] = x;
        if (rank == count - 1 - count / 64) ends[k][1] = x;
    }
    __syncthreads();
    auto side = [&](int k) { return fmaxf(ends[k][1] - ends[k][0], 1e-20f); };
    const float widest = fmaxf(side(0), fmaxf(side(1), side(2)));
    if (threadIdx.x == 0) *job.cube = {ends[0][0], ends[1][0], ends[2][0], 65536.f / widest};
}

DEVICE u64 code_of(float4 point, float4 cube) {
    auto spread = [&](float offset) {
        u64 x = clamp(offset * cube.w + 1048576.f, 0.f, 2097151.f);
        x = (x | x << 32) & 0x1f00000000ffff, x = (x | x << 16) & 0x1f0000ff0000ff;
        x = (x | x << 8) & 0x100f00f00f00f00f, x = (x | x << 4) & 0x10c30c30c30c30c3;
        return (x | x << 2) & 0x1249249249249249;
    };
    const u64 code = spread(point.x - cube.x) << 2 | spread(point.y - cube.y) << 1 | spread(point.z - cube.z);
    return __float_as_uint(point.w) == NONE ? ~0ull : code;
}

// Puts the `pair`th two entries of a step in order.
DEVICE void exchange(Sorted* entries, u32 count, u32 pair, u32 stride, u32 flip) {
    const u32 low = 2 * pair - (pair & (stride - 1)), high = low ^ flip;
    if (high >= count) return;
    const Sorted a = entries[low], b = entries[high];
    if (b.code < a.code || (b.code == a.code && b.row < a.row)) entries[low] = b, entries[high] = a;
}

// `load` gives a row's entry. The merges start with runs of `half` entries.
template <class Load> DEVICE void sort_tile(const Tree& job, u32 half, Load load) {
    __shared__ Sorted tile[TILE];
    const u32 first = blockIdx.x * TILE, count = min(TILE, job.points.rows - first), last = max(half, TILE / 2);
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) tile[i] = load(first + i);
    for (; half <= last; half *= 2) {
        for (u32 stride = min(half, TILE / 2); stride > 0; stride /= 2) {
            __syncthreads();
            exchange(tile, count, threadIdx.x, stride, stride == half ? 2 * half - 1 : stride);
        }
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) job.order[first + i] = tile[i];
}

KERNEL sort_tiles(Tree job) {
    const double3 origin = job.origin();
    sort_tile(job, 1, [&](u32 row) { return Sorted{code_of(job.leaf_of(row, origin), *job.cube), row}; });
}

KERNEL merge_across(Tree job) { exchange(job.order, job.points.rows, whole_row().rank, job.stride, job.flip); }
KERNEL merge_tiles(Tree job) { sort_tile(job, TILE, [&](u32 place) { return job.order[place]; }); }

// ---- Neighbours and normals

// Each warp makes the parent of 32 nodes. Level 0 is written here too.
KERNEL build_level(Tree job) {
    const u32 index = whole_row().rank;
    const double3 origin = job.origin();
    if (job.level == 0 && index < job.points.rows) job.leaves[index] = job.leaf_of(job.row_at(index), origin);
    const Box own = job.node(job.level, index);
    u32 row = __float_as_uint(own.low.w);
    float bounds[6] = {own.low.x, own.low.y, own.low.z, -own.high.x, -own.high.y, -own.high.z};
    for (float& bound : bounds) bound = row == NONE ? INFINITY : bound;
    for (int lanes = 16; lanes > 0; lanes /= 2) {
        for (float& bound : bounds) bound = fminf(bound, __shfl_xor_sync(~0u, bound, lanes));
        row = min(row, __shfl_xor_sync(~0u, row, lanes));
    }
    if (index % 32 != 0 || index >= job.count(job.level) || job.points.rows <= 32) return;
    job.boxes_of(job.level + 1)[index / 32] = {{bounds[0], bounds[1], bounds[2], __uint_as_float(row)},
                                               {-bounds[3], -bounds[4], -bounds[5], 0.f}};
}

template <int SLOTS> DEVICE void search_point(const Tree& job) {
    __shared__ u64 open[4][MOST_LEVELS][32];
    const u32 place = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (place >= job.points.rows) return;
    const float4 own = job.leaves[place];
    const u32 row = job.row_at(place);
    Nearest<SLOTS> nearest(job.k);
    if (__float_as_uint(own.w) != NONE) nearest.search(job, place, xyz(own), open[threadIdx.x / 32]);

    float sums[10] = {};
#pragma unroll
    for (u32 r = 0; r < SLOTS; ++r) {
        const u32 rank = 32 * r + lane + job.k - 32 * SLOTS, other = nearest.keys[r];
        if (rank >= job.k) continue;
        if (job.neighbours != nullptr) job.neighbours[u64(row) * job.k + rank] = other;
        if (job.normals == nullptr || other == NONE) continue;
        const auto [x, y, z] = difference(job.points, other, row);
        const float terms[10] = {x * x, x * y, y * y, x * z, y * z, z * z, x, y, z, 1.f};
        for (int k = 0; k < 10; ++k) sums[k] += terms[k];
    }
    if (job.normals == nullptr) return;
    for (float& sum : sums) sum = warp_sum(sum);
    const float4 normal = normal_of(sums, narrow(job.viewpoint - point_at(job.points, row)));
    const float part = lane == 0 ? normal.x : lane == 1 ? normal.y : lane == 2 ? normal.z : normal.w;
    if (lane < job.width) job.normals[row * job.width + lane] = part;
}

KERNEL search_32(Tree job) { search_point<1>(job); }
KERNEL search_64(Tree job) { search_point<2>(job); }
KERNEL search_256(Tree job) { search_point<8>(job); }
