// Blocks that share one fit of a CAD model. Its scattered reads would queue up in a single multiprocessor's cache.
#pragma once
#include "common.cuh"

// The launch is cooperative if there are several members, so they may wait for each other. They swap sums as the
// teams of sum.cuh do, in tagged words on two pages; but these are integers, and need no order.
struct Gang {
    static constexpr u32 MOST_MEMBERS = 8, PAGE = 64 * MOST_MEMBERS, WORDS = 2 * PAGE;

    volatile u64* board = nullptr;
    u32 tag = 0, member = 0, members = 1;

    DEVICE Crew warps() const { return {threadIdx.x / 32 * members + member, blockDim.x / 32 * members}; }

    // Each lane's value, summed over the members. The first warp of each calls it.
    DEVICE i64 total(i64 own) {
        if (members == 1) return own;
        volatile u64* words = board + tag % 2 * PAGE + threadIdx.x;
        __builtin_assume(__isGlobal(const_cast<u64*>(words)));
        words[64 * member] = u64(tag) << 32 | u32(own), words[64 * member + 32] = u64(tag) << 32 | u32(own >> 32);
        u64 sum;
        for (bool is_early = true; is_early; is_early = __any_sync(~0u, is_early)) {
            sum = 0, is_early = false;
            auto load = [&](u32 k) { return ulonglong2{words[64 * k], words[64 * k + 32]}; };
            stream<4>({0, 1}, members, load, [&](u32, ulonglong2 halves) {
                is_early |= halves.x >> 32 != tag || halves.y >> 32 != tag;
                sum += halves.y << 32 | u32(halves.x);
            });
        }
        tag += 1;
        return sum;
    }
};
