// CPPF's network. src/network explains it, and is the same bit for bit.
//
// Warps work alone, each on tiles of its own: a point's neighbours 32 at a time, or 32 pairs.
#include "tile.cuh"
#include "votes.cuh"

#define NETWORK_KERNEL extern "C" __global__ void __launch_bounds__(512, 1)

struct Residual {
    Dense first, second, skip;
};

struct Layers {
    Dense kernel[8];
    Residual residuals[8];
    Dense local, whole, last;
    u32 kernel_layers, residual_layers, point_width, pair_width;
};
static_assert(sizeof(Layers) == 576, "see src/network/layers.rs");

struct Pass {
    Ballot ballot;
    Matrix normals;
    const float* weights;
    const u32* neighbours;
    // Each point's own.
    float* features;
    // The largest offers, as keys that order as their floats do. Zero is none.
    u32* whole;
    float *hidden, *out;
    Tally* tally;
    Mail* mailbox;
    // Each warp has `lines` lines of shared memory.
    u32 k, lines;

    DEVICE const Layers& layers() const { return *reinterpret_cast<const Layers*>(weights); }

    DEVICE Tile tile(u32 first_line) const {
        return {reinterpret_cast<float*>(shared_memory) + (threadIdx.x / 32 * lines + first_line) * PITCH};
    }
};
static_assert(sizeof(Pass) == 264, "see src/network/cuda.rs");

// The most outputs of the point encoder's kernel, over 32.
constexpr int RANK_SLOTS = 4;

DEVICE u32 key_of(float x) { return x < 0.f ? ~__float_as_uint(x) : __float_as_uint(x + 0.f) | 1u << 31; }
DEVICE float float_of(u32 key) { return __uint_as_float(key == 0 ? 0xff7fffffu : key >> 31 ? key ^ 1u << 31 : ~key); }

// Fills in the sides and the cosines of the triangle of a point, a neighbour and the neighbours' middle.
DEVICE float describe(float3 way, float3 middle, Tile x) {
    const float3 sides[3] = {middle - way, way, -1.f * middle};
    float lengths[3];
    for (int k = 0; k < 3; ++k) x.own(k) = lengths[k] = sqrtf(dot(sides[k], sides[k]));
    for (int k = 0; k < 3; ++k)
        x.own(3 + k) = dot(sides[k], sides[(k + 1) % 3]) / (lengths[k] * lengths[(k + 1) % 3] + TINY);
    return lengths[1];
}

DEVICE void encode_point(const Pass& job, u32 row) {
    const Layers& layers = job.layers();
    const u32 lane = threadIdx.x % 32, *near = job.neighbours + u64(row) * job.k, rank = layers.local.inputs / 2;
    const Dense local = layers.local, whole = layers.whole;
    float* features = job.features + u64(row) * local.outputs;
    float3 middle = {};
    u32 count = 0;
    for (u32 place = lane; place < job.k && near[place] != NONE; place += 32)
        middle = middle + difference(job.ballot.points, near[place], row), count += 1;
    count = warp_sum(count);
    middle = (1.f / count) * float3{warp_sum(middle.x), warp_sum(middle.y), warp_sum(middle.z)};

    Tile x = job.tile(0), y = job.tile(job.lines / 2);
    float2 mixed[RANK_SLOTS] = {};
    for (u32 first = 0; first < count; first += 32) {
        const u32 other = near[min(first + lane, count - 1)];
        __syncwarp();
        const float length = describe(difference(job.ballot.points, other, row), middle, x);
        const float cosine = dot(normal_at(job.normals, other), normal_at(job.normals, row));
        for (u32 number = 0; number < layers.kernel_layers; ++number) {
            const Dense layer = layers.kernel[number];
            y.apply<false>(job.weights, layer, x);
            if (layer.norm != 0) y.layer_norm<true>(job.weights, layer);
            const Tile next = y;
            y = x, x = next;
        }
        for (u32 place = 0; place < min(count - first, 32u); ++place) {
            const float2 signal = {__shfl_sync(~0u, length, place, 32), __shfl_sync(~0u, cosine, place, 32)};
#pragma unroll
            for (u32 r = 0; r < RANK_SLOTS; ++r) {
                if (32 * r + lane >= rank) break;
                const float kernel = x.at(32 * r + lane, place);
                mixed[r] = {fmaf(kernel, signal.x, mixed[r].x), fmaf(kernel, signal.y, mixed[r].y)};
            }
        }
    }
    // Only row 0 counts from here on.
    __syncwarp();
#pragma unroll
    for (u32 r = 0; r < RANK_SLOTS; ++r)
        if (const u32 line = 32 * r + lane; line < rank)
            x.at(2 * line, 0) = mixed[r].x, x.at(2 * line + 1, 0) = mixed[r].y;
    y.apply<false>(job.weights, local, x);
    y.layer_norm<false>(job.weights, local);
    x.apply<false>(job.weights, whole, y);
    for (u32 line = lane; line < local.outputs; line += 32) features[line] = only_if(count != 0, y.at(line, 0));
    for (u32 line = lane; line < whole.outputs && count != 0; line += 32)
        if (isfinite(x.at(line, 0))) atomicMax(job.whole + line, key_of(x.at(line, 0)));
}

// Warps are numbered across the blocks first, which spreads a short last turn over all of them.
DEVICE Crew all_warps() { return {threadIdx.x / 32 * gridDim.x + blockIdx.x, blockDim.x / 32 * gridDim.x}; }

NETWORK_KERNEL encode_points(Pass job) {
    const Crew warps = all_warps();
    for (u32 row = warps.rank; row < job.ballot.points.rows; row += warps.size) encode_point(job, row);
}

// A bad index is reported elsewhere; here it only must not be used.
DEVICE void gather_pair(const Pass& job, u32 row, Tile x) {
    const u32 local = job.layers().local.outputs, width = local + job.layers().whole.outputs, lane = threadIdx.x % 32;
    const ulonglong2 given = pair_at(job.ballot.pairs, row);
    const uint2 pair = max(given.x, given.y) < job.ballot.index_bound ? uint2{u32(given.x), u32(given.y)} : uint2{};
    float3 axis = difference(job.ballot.points, pair.x, pair.y);
    float length = sqrtf(dot(axis, axis));
    if (!normalise(axis)) axis = {}, length = 0.f;
    const float3 a = normal_at(job.normals, pair.x), b = normal_at(job.normals, pair.y);
    x.own(2 * width) = dot(a, axis), x.own(2 * width + 1) = dot(b, axis);
    x.own(2 * width + 2) = dot(a, b), x.own(2 * width + 3) = length;
    for (u32 line = local; line < width; ++line) x.own(line) = x.own(width + line) = float_of(job.whole[line - local]);
    // The warp reads one point's features at a time, which lie together.
#pragma unroll 8
    for (u32 place = 0; place < 32; ++place) {
        const float* first = job.features + u64(__shfl_sync(~0u, pair.x, place, 32)) * local;
        const float* second = job.features + u64(__shfl_sync(~0u, pair.y, place, 32)) * local;
        for (u32 line = lane; line < local; line += 32)
            x.at(line, place) = __ldg(first + line), x.at(width + line, place) = __ldg(second + line);
    }
}

NETWORK_KERNEL encode_pairs(Pass job) {
    const Layers& layers = job.layers();
    const Crew warps = all_warps();
    const u32 rows = job.ballot.drawn, inner_lines = (layers.pair_width + 31) / 32 * 32, columns = layers.last.inputs;
    for (u32 first = 32 * warps.rank; first < rows; first += 32 * warps.size) {
        Tile inner = job.tile(0), other = job.tile(inner_lines), x = job.tile(2 * inner_lines);
        __syncwarp();
        gather_pair(job, min(first + threadIdx.x % 32, rows - 1), x);
        for (u32 number = 0; number < layers.residual_layers; ++number) {
            const Residual layer = layers.residuals[number];
            inner.apply<false, true>(job.weights, layer.first, x);
            if (layer.skip.inputs != 0) {
                other.apply<false>(job.weights, layer.skip, x);
                const Tile next = other;
                other = x, x = next;
            }
            x.apply<true>(job.weights, layer.second, inner);
        }
        for (u32 i = threadIdx.x % 32; i < min(rows - first, 32u) * columns; i += 32)
            job.hidden[u64(first) * columns + i] = x.at(i % columns, i / columns);
    }
}

KERNEL write_outputs(Pass job) {
    __shared__ Audit audit;
    const Dense last = job.layers().last;
    const LastLayer layer = {job.weights + last.start, last.inputs, last.stride()};
    const Crew crew = whole_row();
    for (u32 i = crew.rank; i < job.ballot.drawn * last.outputs; i += crew.size)
        job.out[i] = layer.output(job.hidden + u64(i / last.outputs) * last.inputs, i % last.outputs);
    inspect(job.ballot, crew, job.tally);
    if (!is_last_block(&job.tally->finished, gridDim.x)) return;
    if (threadIdx.x == 0) audit = close_tally(job.ballot, job.tally);
    post(job.mailbox, 0, audit);
}
