// Counting directions on a sphere. src/sphere/table.rs explains the lookup table.
#pragma once
#include "common.cuh"

constexpr u32 LAST_ENTRY = 1u << 31;

// A sphere point, and its index with LAST_ENTRY set where a cell's list ends.
struct __align__(16) Entry {
    float3 point;
    u32 index;
};

struct Table {
    const u32* cells;
    const Entry* entries;
    u32 entry_count, side, bins;
    float chord_squared;
};
static_assert(sizeof(Table) == 32, "see src/sphere/cuda.rs");

// The table allows for rounding here, so this need not match the CPU's arithmetic.
DEVICE u32 cell_of(float3 d, u32 side) {
    float middle = 0.5f * side, scale;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(scale) : "f"(fabsf(d.x) + fabsf(d.y) + fabsf(d.z)));
    scale *= 0.99999f * middle;
    u32 column = fmaf(d.x + d.y, scale, middle), row = fmaf(d.x - d.y, scale, middle);
    return ((d.z < 0.f ? side : 0) + row) * side + column;
}

// What a block keeps in shared memory. The host picks the first that fits.
enum class Kept {
    TableAndCounts,
    Counts,
    // Each of CACHE_SLOTS counters belongs to the first bin that asks for it, and other bins go to
    // global memory. Votes that pile up in a few bins therefore still stay in the block.
    SomeCounts,
};
constexpr u32 CACHE_SLOTS = 2048;

// The table is padded so that this many entries can be read from any one on.
constexpr int GROUP = 4;

// One block's share of the counts. Put a barrier between `prepare`, `add` and `flush`.
template <Kept KEPT> struct Counter {
    Table source;
    u32* totals;
    Entry* entries;
    u32 *cells, *counts;

    DEVICE Counter(Table table, u32* totals, uint4* shared) : source(table), totals(totals) {
        constexpr bool TABLE = KEPT == Kept::TableAndCounts;
        entries = reinterpret_cast<Entry*>(shared);
        cells = reinterpret_cast<u32*>(entries + (TABLE ? table.entry_count : 0));
        counts = cells + (TABLE ? cell_count() : 0);
    }

    DEVICE u32 cell_count() const { return 2 * source.side * source.side; }
    DEVICE u32 slots() const { return KEPT == Kept::SomeCounts ? CACHE_SLOTS : source.bins; }
    // For SomeCounts: one more than the bin that owns each counter.
    DEVICE u32* owners() const { return counts + CACHE_SLOTS; }

    DEVICE void prepare(Crew crew) const {
        if (KEPT == Kept::TableAndCounts) {
            // One loop over both arrays keeps more loads in flight than two would.
            u32 first = source.entry_count, all = first + cell_count() / 4;
            auto load = [&](u32 i) {
                return __ldg(i < first ? reinterpret_cast<const uint4*>(source.entries) + i
                                       : reinterpret_cast<const uint4*>(source.cells) + (i - first));
            };
            stream<6>(crew, all, load, [&](u32 i, uint4 word) { reinterpret_cast<uint4*>(entries)[i] = word; });
        }
        u32 words = KEPT == Kept::SomeCounts ? 2 * CACHE_SLOTS : source.bins;
        for (u32 i = crew.rank; i < words; i += crew.size) counts[i] = 0;
    }

    DEVICE u32 first_entry(float3 direction) const {
        u32 cell = cell_of(direction, source.side);
        return KEPT == Kept::TableAndCounts ? cells[cell] : __ldg(source.cells + cell);
    }

    DEVICE Entry entry(u32 at) const {
        float4 raw = KEPT == Kept::TableAndCounts ? reinterpret_cast<const float4*>(entries)[at]
                                                  : __ldg(reinterpret_cast<const float4*>(source.entries) + at);
        return {{raw.x, raw.y, raw.z}, __float_as_uint(raw.w)};
    }

    DEVICE void bump(u32 bin) const {
        if (KEPT != Kept::SomeCounts) {
            atomicAdd(counts + bin, 1u);
            return;
        }
        u32 slot = bin % CACHE_SLOTS, owner = atomicCAS(owners() + slot, 0u, bin + 1);
        if (owner == 0 || owner == bin + 1) atomicAdd(counts + slot, 1u);
        else atomicAdd(totals + bin, 1u);
    }

    DEVICE bool is_near(float3 direction, Entry entry) const {
        float3 chord = direction - entry.point;
        return dot(chord, chord) < source.chord_squared;
    }

    DEVICE void add_alone(float3 direction, u32 at) const {
        for (bool more = at != 0; more; ++at) {
            Entry listed = entry(at);
            if (is_near(direction, listed)) bump(listed.index & ~LAST_ENTRY);
            more = listed.index < LAST_ENTRY;
        }
    }

    // Global memory is slow when every lane reads its own list. So GROUP lanes share their
    // directions, and read GROUP adjacent entries of each one's list together.
    DEVICE void add_in_groups(float3 own, u32 own_at) const {
        const u32 member = threadIdx.x % GROUP, first_lane = threadIdx.x % 32 - member;
        float3 directions[GROUP];
        u32 at[GROUP];
#pragma unroll
        for (int k = 0; k < GROUP; ++k) {
            auto of_kth = [&](auto value) { return __shfl_sync(~0u, value, k, GROUP); };
            directions[k] = {of_kth(own.x), of_kth(own.y), of_kth(own.z)};
            at[k] = of_kth(own_at);
        }
        for (bool more = own_at != 0; __any_sync(~0u, more);) {
            Entry listed[GROUP];
#pragma unroll
            for (int k = 0; k < GROUP; ++k) listed[k] = entry(at[k] + member);
            more = false;
#pragma unroll
            for (int k = 0; k < GROUP; ++k) {
                u32 ends = __ballot_sync(~0u, listed[k].index >= LAST_ENTRY) >> first_lane & ((1 << GROUP) - 1);
                bool in_list = (at[k] != 0) & ((ends & ((1 << member) - 1)) == 0);
                if (in_list & is_near(directions[k], listed[k])) bump(listed[k].index & ~LAST_ENTRY);
                at[k] = at[k] == 0 || ends != 0 ? 0 : at[k] + GROUP;
                more |= at[k] != 0;
            }
        }
    }

    // Whole warps call this. `at` is the `first_entry` of `direction`, which has length 1; a lane
    // with nothing to add passes 0.
    DEVICE void add(float3 direction, u32 at) const {
        if (KEPT == Kept::TableAndCounts) add_alone(direction, at);
        else add_in_groups(direction, at);
    }

    DEVICE void flush() const {
        for (u32 slot = threadIdx.x; slot < slots(); slot += blockDim.x) {
            if (counts[slot] == 0) continue;
            atomicAdd(totals + (KEPT == Kept::SomeCounts ? owners()[slot] - 1 : slot), counts[slot]);
        }
    }
};
