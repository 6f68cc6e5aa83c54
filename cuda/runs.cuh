// Compaction in order, with no scan across blocks. Each of RUNS blocks lists the rows that it keeps of its
// share, at the start of that share; a later kernel reads the runs as one list.
#pragma once
#include "common.cuh"

constexpr u32 RUNS = 128;

struct Runs {
    u32 *listed, *lengths;
    u32 rows;

    DEVICE u32 room() const { return (rows + RUNS - 1) / RUNS; }

    // Block x lists run x. Every thread calls it.
    template <class Keeps> DEVICE void list(Keeps keeps) const {
        const u32 first = blockIdx.x * room(), end = min(first + room(), rows);
        u32 length = 0;
        for (u32 start = first; start < end; start += blockDim.x) {
            const u32 row = start + threadIdx.x;
            const bool kept = row < end && keeps(row);
            const u32 place = append(kept, length);
            if (kept) listed[first + place] = row;
        }
        if (threadIdx.x == 0) lengths[blockIdx.x] = length;
    }
};

// Every thread of a block makes it.
struct Shortlist {
    Runs runs;
    const u32* ends;

    DEVICE explicit Shortlist(Runs runs) : runs(runs) {
        __shared__ uint4 shared[RUNS / 4];
        if (threadIdx.x < RUNS / 4) {
            const uint4 own = __ldcg(reinterpret_cast<const uint4*>(runs.lengths) + threadIdx.x);
            const u32 end = running_sum<32>(own.x + own.y + own.z + own.w);
            shared[threadIdx.x] = {end - own.w - own.z - own.y, end - own.w - own.z, end - own.w, end};
        }
        __syncthreads();
        ends = reinterpret_cast<const u32*>(shared);
    }

    DEVICE u32 length() const { return ends[RUNS - 1]; }

    DEVICE u32 row(u32 place) const {
        u32 run = 0;
        for (u32 half = RUNS / 2; half > 0; half /= 2) run += ends[run + half - 1] <= place ? half : 0;
        return runs.listed[run * runs.room() + place - (run == 0 ? 0 : ends[run - 1])];
    }
};
