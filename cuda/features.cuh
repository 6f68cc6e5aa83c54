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

    // Each lane has a feature. Their lists differ in length, so they are cut into the aligned pieces of eight
    // entries that one load reads, and those are dealt out to the lanes. A word holds two counters.
    DEVICE void cast(u32 own, u32* votes) const {
        const u32 start = __ldg(starts + own / BEARINGS), end = __ldg(starts + own / BEARINGS + 1);
        const u32 dealt = running_sum<32>(start == end ? 0 : (end + 7) / 8 - start / 8);
        const u32 pieces = __shfl_sync(~0u, dealt, 31);

        // Its list takes the entries from `first` on, which may be negative, and `length` of them.
        struct Piece {
            uint4 entries;
            u32 first, length, turn;
        };
        auto load = [&](u32 number) {
            u32 lane = 0;
            for (u32 half = 16; half > 0; half /= 2) lane += __shfl_sync(~0u, dealt, lane + half - 1) <= number ? half : 0;
            auto of_owner = [&](u32 value) { return __shfl_sync(~0u, value, lane); };
            const u32 index = of_owner((end + 7) / 8 - dealt) + number;
            Piece piece = {{}, of_owner(start) - 8 * index, of_owner(end - start), of_owner(own)};
            if (number < pieces) piece.entries = __ldg(reinterpret_cast<const uint4*>(entries) + index);
            else piece.length = 0;
            return piece;
        };
        Piece next = load(threadIdx.x % 32);
        for (u32 done = 0; done < pieces; done += 32) {
            const Piece piece = next;
            if (done + 32 < pieces) next = load(done + 32 + threadIdx.x % 32);
            const u32 words[4] = {piece.entries.x, piece.entries.y, piece.entries.z, piece.entries.w};
#pragma unroll
            for (u32 k = 0; k < 8; ++k) {
                const u32 entry = words[k / 2] >> k % 2 * 16, turn = entry - piece.turn;
                u32* word = reinterpret_cast<u32*>(reinterpret_cast<u8*>(votes) + (entry & 0xffc0 | turn & 60));
                if (k - piece.first < piece.length) atomicAdd(word, turn & 2 ? 1u << 16 : 1u);
            }
        }
    }

    // The highest count of two neighbouring bins, times 2^15, plus the first of the two. Every thread calls it.
    DEVICE u32 peak_of(const u32* votes, u32 facing) const {
        u32 peak = 0;
        for (u32 quad = threadIdx.x; quad < count * BINS / 8; quad += blockDim.x) {
            if (facing != NONE && facing != facing_of(anchors[quad / (BINS / 8)].normal)) continue;
            const uint4 own = reinterpret_cast<const uint4*>(votes)[quad];
            const u32 after = votes[4 * (quad % (BINS / 8) == BINS / 8 - 1 ? quad + 1 - BINS / 8 : quad + 1)];
            const u32 words[5] = {own.x, own.y, own.z, own.w, after};
            auto bin = [&](u32 k) { return words[k / 2] >> k % 2 * 16 & 0xffff; };
#pragma unroll
            for (u32 k = 0; k < 8; ++k) peak = max(peak, (bin(k) + bin(k + 1)) << 15 | 8 * quad + k);
        }
        return block_max(peak);
    }

    // Only anchors with this `facing` stand, unless it is NONE. True in thread 0 if anything voted.
    // `pairs` is in shared memory, and is added to. Every thread calls it.
    DEVICE bool vote(const Oriented& reference, const Level& level, bool is_unsigned, u32 facing, Placement& at, u32* pairs) const {
        u32* votes = reinterpret_cast<u32*>(shared_memory);
        for (u32 quad = threadIdx.x; quad < count * BINS / 8; quad += blockDim.x) shared_memory[quad] = {};
        __syncthreads();
        const Frame own = axes_of(reference.normal);
        Ball(level, reference.point, FARTHEST, Gang{}, count * BEARINGS).visit([&](const Oriented& partner, bool is_inside) {
            for (u32 side = 0; side <= is_unsigned; ++side) {
                const float3 normal = (side == 0 ? 1.f : -1.f) * partner.normal;
                const u32 pair = is_inside ? feature(own, partner.point - reference.point, normal) : 0;
                const u32 made = __ballot_sync(~0u, pair != 0);
                if (threadIdx.x % 32 == 0) atomicAdd(pairs, __popc(made));
                cast(pair, votes);
            }
        });
        __syncthreads();

        const u32 peak = peak_of(votes, facing);
        if (peak >> 15 == 0 || threadIdx.x != 0) return false;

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
