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

    // `direction` must have length 1, and `at` is its `first_entry`.
    DEVICE void add(float3 direction, u32 at) const {
        for (bool more = at != 0; more; ++at) {
            Entry near = entry(at);
            float3 chord = direction - near.point;
            if (dot(chord, chord) < source.chord_squared) bump(near.index & ~LAST_ENTRY);
            more = near.index < LAST_ENTRY;
        }
    }

    DEVICE void flush() const {
        for (u32 slot = threadIdx.x; slot < slots(); slot += blockDim.x) {
            if (counts[slot] == 0) continue;
            atomicAdd(totals + (KEPT == Kept::SomeCounts ? owners()[slot] - 1 : slot), counts[slot]);
        }
    }
};
