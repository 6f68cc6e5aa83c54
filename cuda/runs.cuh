// Compaction in order, with no scan across blocks. Each of RUNS blocks lists the rows that it keeps of its
// share, at the start of that share; a later kernel reads the runs as one list.
#pragma once
#include "common.cuh"

constexpr u32 RUNS = 128;

struct Runs {
    u32 *listed, *lengths;
    u32 rows;

    DEVICE u32 room() const { return (rows + RUNS - 1) / RUNS; }

    DEVICE u32* own() const { return listed + blockIdx.x * room(); }

    // Block x lists run x, and gets its length. Every thread calls it.
    template <class Keeps> DEVICE u32 list(Keeps keeps) const {
        const u32 first = min(blockIdx.x * room(), rows);
        return list_among(min(room(), rows - first), [&](u32 k) { return first + k; }, keeps);
    }

    // The same, of only `count` rows of its share.
    template <class Row, class Keeps> DEVICE u32 list_among(u32 count, Row row_at, Keeps keeps) const {
        u32 length = 0;
        for (u32 start = 0; start < count; start += blockDim.x) {
            const u32 row = start + threadIdx.x < count ? row_at(start + threadIdx.x) : NONE;
            const bool kept = row != NONE && keeps(row);
            const u32 place = append(kept, length);
            if (kept) own()[place] = row;
        }
        if (threadIdx.x == 0) lengths[blockIdx.x] = length;
        return length;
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
