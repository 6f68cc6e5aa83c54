// Point-pair features, and one reference point's vote. src/model/table.rs and src/locate/vote.rs explain them,
// and are the same bit for bit.
#pragma once
#include "placement.cuh"

constexpr u32 ANGLES = 13, BEARINGS = 64, BINS = BEARINGS / 2;
constexpr float DISTANCES = 20.f, NEAREST = 0.1f, FARTHEST = 0.9f;

DEVICE Frame axes_of(float3 normal) {
    const float3 e = frame_of(normal).e;
    return {e, cross(normal, e), normal};
}

DEVICE u32 angle_bin(float cosine) {
    const float x = below(fabsf(cosine), 1.f);
    const float from_level = 0.5f * float(PI) - sqrtf(1.f - x) * (1.5702f + x * (-0.2012f + x * 0.0462f));
    const u32 steps = rounded(below(from_level * (float(ANGLES) / float(PI)), ANGLES / 2));
    return cosine < 0.f ? ANGLES / 2 + steps : ANGLES / 2 - steps;
}

DEVICE u32 bearing(float x, float y) {
    const float along = fabsf(x), across = fabsf(y);
    const float ratio = across > along ? along / across : across / (along + 1e-30f);
    u32 steps = rounded(ratio * (8.f + 2.78f * (1.f - ratio))) & 15;
    steps = across > along ? 16 - steps : steps;
    steps = x < 0.f ? 32 - steps : steps;
    return (y < 0.f ? 64 - steps : steps) % BEARINGS;
}

DEVICE u32 feature(const Frame& axes, float3 offset, float3 normal) {
    const float squared = fused_dot(offset, offset), distance = sqrtf(squared);
    if (!(squared > NEAREST * NEAREST && squared < FARTHEST * FARTHEST)) return 0;
    const float3 local = axes.of(offset);
    u32 key = rounded(distance * DISTANCES) * ANGLES + angle_bin(local.z / distance);
    key = key * ANGLES + angle_bin(fused_dot(normal, offset) / distance);
    key = key * ANGLES + angle_bin(fused_dot(normal, axes.d));
    return key * BEARINGS + bearing(local.x, local.y);
}

struct Table {
    const Oriented* anchors;
    const u32* starts;
    const u16* entries;
    const float2* phases;
    u64 count;

    // Each lane has a feature, and the warp walks through their entries together. A word holds two counters.
    DEVICE void cast(u32 own, u32* votes) const {
        const u32 start = __ldg(starts + own / BEARINGS), end = __ldg(starts + own / BEARINGS + 1);
        for (u32 open = __ballot_sync(~0u, start != end); open != 0; open &= open - 1) {
            const u32 lane = __ffs(open) - 1, first = __shfl_sync(~0u, start, lane), turn = __shfl_sync(~0u, own, lane);
            stream<4>({threadIdx.x % 32, 32}, __shfl_sync(~0u, end, lane) - first,
                      [&](u32 k) { return u32(__ldg(entries + first + k)); },
                      [&](u32, u32 entry) {
                          const u32 bin = ((entry & ~63u) | ((entry - turn) & 63)) >> 1;
                          atomicAdd(votes + bin / 2, 1u << 16 * (bin % 2));
                      });
        }
    }

    // Only anchors with this `facing` stand, unless it is NONE. False if nothing voted.
    // `pairs` is in shared memory, and is added to. Every thread calls it.
    DEVICE bool vote(const Oriented& reference, const Level& level, bool is_unsigned, u32 facing, Placement& at, u32* pairs) const {
        u32* votes = reinterpret_cast<u32*>(shared_memory);
        for (u32 word = threadIdx.x; word < count * BINS / 2; word += blockDim.x) votes[word] = 0;
        __syncthreads();
        const Frame own = axes_of(reference.normal);
        Ball{level, reference.point, FARTHEST}.visit([&](const Oriented& partner, bool is_inside) {
            for (u32 side = 0; side <= is_unsigned; ++side) {
                const float3 normal = (side == 0 ? 1.f : -1.f) * partner.normal;
                const u32 pair = is_inside ? feature(own, partner.point - reference.point, normal) : 0;
                const u32 made = __ballot_sync(~0u, pair != 0);
                if (threadIdx.x % 32 == 0) atomicAdd(pairs, __popc(made));
                cast(pair, votes);
            }
        });
        __syncthreads();

        const u16* bins = reinterpret_cast<const u16*>(votes);
        u32 peak = 0;
        for (u32 bin = threadIdx.x; bin < count * BINS; bin += blockDim.x)
            if (facing == NONE || facing == facing_of(anchors[bin / BINS].normal))
                peak = max(peak, (u32(bins[bin]) + bins[bin / BINS * BINS + (bin + 1) % BINS]) << 15 | bin);
        peak = block_max(peak);
        if (peak >> 15 == 0) return false;

        const Oriented anchor = anchors[(peak & 0x7fff) / BINS];
        const float2 phase = phases[4 * (peak % BINS) + 3];
        const Frame theirs = axes_of(anchor.normal);
        const float3 e = phase.x * own.e - phase.y * own.f, f = phase.y * own.e + phase.x * own.f;
        auto row = [&](float a, float b, float c) { return a * e + b * f + c * own.d; };
        const float4 turn = normalised(quaternion_of_rows(row(theirs.e.x, theirs.f.x, theirs.d.x),
                                                          row(theirs.e.y, theirs.f.y, theirs.d.y),
                                                          row(theirs.e.z, theirs.f.z, theirs.d.z)));
        at = {xyz(turn), turn.w, reference.point - matrix_of(conjugate(turn)).of(anchor.point)};
        return true;
    }
};
