// Sums of floats over votes, in the one order that src/fit/sum.rs explains.
//
// That order is a block's: 32 warps each add up their votes, and their sums are folded. One multiprocessor
// takes microseconds over that. So a team of blocks can each do the work of a few warps, and swap the sums.
#pragma once
#include "step.cuh"

constexpr u32 SEGMENT = 16384;

// Leaves in the first HALF of `v` one half of it, summed over two lanes that keep different halves.
template <int HALF> DEVICE void fold_lanes(float (&v)[16]) {
    const bool upper = threadIdx.x & 2 * HALF;
#pragma unroll
    for (int k = 0; k < HALF; ++k) {
        const float low = v[k], high = v[k + HALF];
        v[k] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, 2 * HALF);
    }
}

// Adds each of `values` up over a warp, and calls use(k, sum) in one lane. Lanes swap halves of their
// values as they fold, so sixteen sums take sixteen shuffles and not eighty.
template <int N, class Use> DEVICE void fold_warp(const float (&values)[N], Use use) {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int first = 0; first < N; first += 16) {
        float v[16];
#pragma unroll
        for (int k = 0; k < 16; ++k) v[k] = first + k < N ? values[first + k] : 0.f;
        fold_lanes<8>(v), fold_lanes<4>(v), fold_lanes<2>(v), fold_lanes<1>(v);
        v[0] += __shfl_xor_sync(~0u, v[0], 1);
        if (lane % 2 == 0 && first + lane / 2 < N) use(first + lane / 2, v[0]);
    }
}

// Row k holds each warp's kth sum.
__shared__ float sums_of_warps[SUMS][33];

DEVICE void fold_warps(u32 count, float* out) {
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    __syncthreads();
    if (warp < count) {
        const float sum = warp_sum(sums_of_warps[warp][lane]);
        if (lane == 0) out[warp] = sum;
    }
    __syncthreads();
}

// Adds each of `values` up over a block of 1,024 threads, into `out` in shared memory.
template <int N> DEVICE void block_sum(const float (&values)[N], float* out) {
    fold_warp(values, [](u32 k, float sum) { sums_of_warps[k][threadIdx.x / 32] = sum; });
    fold_warps(N, out);
}

// The words of the board that one segment fills in one pass.
constexpr u32 PAGE = SUMS * 32;

// A block's part in its team. The launch is cooperative, so all members run at once and may wait for each other.
//
// A word of the board is a sum and the tag of its pass, so it needs no fence. Passes take turns on two sets
// of pages, which is enough because no member gets two passes ahead of another.
struct Team {
    // Null for a lone block.
    volatile u64* board;
    u32 tag, segment, segments, first_warp, warps;

    DEVICE bool has_work() const { return threadIdx.x / 32 - first_warp < warps; }

    DEVICE volatile u64& word(u32 segment, u32 k, u32 warp) const {
        volatile u64* word = board + (2 * segment + tag % 2) * PAGE + 32 * k + warp;
        __builtin_assume(__isGlobal(const_cast<u64*>(word)));
        return *word;
    }

    DEVICE void publish(u32 k, u32 bits) const { word(segment, k, threadIdx.x / 32) = u64(tag) << 32 | bits; }

    // The bits that each warp of a segment published, one to a lane. `own` is a first reading of them.
    DEVICE u32 await(u32 segment, u32 k, u64 own) const {
        while (__any_sync(~0u, own >> 32 != tag)) own = word(segment, k, threadIdx.x % 32);
        return own;
    }

    // Every thread calls it, and a barrier must follow.
    DEVICE void end_pass() {
        __syncthreads();
        if (threadIdx.x == 32) tag += 1;
    }

    // Adds up the first `count` sums that the team published. It ends the pass.
    DEVICE void collect(u32 count, float* out) {
        const u32 lane = threadIdx.x % 32, k = threadIdx.x / 32;
        // The team's other warps are no further on than this block's.
        __syncthreads();
        if (k < count) {
            float total = segments == 1 ? -0.f : 0.f;
            auto load = [&](u32 segment) { return u64(word(segment, k, lane)); };
            auto add = [&](u32 segment, u64 own) { total += warp_sum(__uint_as_float(await(segment, k, own))); };
            if (segments == 1) add(0, load(0));
            else stream<8>({0, 1}, segments, load, add);
            if (lane == 0) out[k] = total;
        }
        end_pass();
    }

    // The largest `value` of all threads that have work. Every thread calls it, before any other pass.
    DEVICE u32 most(u32 value) {
        if (board != nullptr) {
            value = warp_max(value);
            if (has_work() && threadIdx.x % 32 == 0) publish(0, value);
            __syncthreads();
            value = threadIdx.x < 32 ? await(segment, 0, 0) : 0;
        }
        value = block_max(value);
        end_pass();
        __syncthreads();
        return value;
    }
};

// `refine` sets it.
__shared__ Team team;

// A run of an item's votes.
struct Span {
    u32 first, count;
};

// `add` gets what `load` returned for a vote, and this thread's sums. It works on DEPTH votes at once, as a
// warp of a team has no others to hide its latencies.
template <int N, int DEPTH, class Load, class Add> DEVICE void add_up(Span span, float* out, Load load, Add add) {
    if (team.has_work()) {
        float sums[N] = {};
        u32 i = threadIdx.x;
#pragma unroll 1
        for (; i + (DEPTH - 1) * 1024 < span.count; i += DEPTH * 1024) {
            decltype(load(0u)) votes[DEPTH];
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) votes[k] = load(span.first + i + k * 1024);
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) add(votes[k], sums);
        }
#pragma unroll 1
        for (; DEPTH > 1 && i < span.count; i += 1024) add(load(span.first + i), sums);
        fold_warp(sums, [](u32 k, float sum) {
            if (team.board == nullptr) sums_of_warps[k][threadIdx.x / 32] = sum;
            else team.publish(k, __float_as_uint(sum));
        });
    }
    if (team.board == nullptr) fold_warps(N, out);
    else team.collect(N, out);
}
