// The points of a scene that are near a place. src/locate/level.rs finds the same.
#pragma once
#include "field.cuh"
#include "gang.cuh"

struct Bounds {
    float4 low, high;

    DEVICE void cover(float3 p) {
        low = {fminf(low.x, p.x), fminf(low.y, p.y), fminf(low.z, p.z)};
        high = {fmaxf(high.x, p.x), fmaxf(high.y, p.y), fmaxf(high.z, p.z)};
    }

    // True if `squared_gap` would put any point of the box within `radius` of `p`.
    DEVICE bool is_within(float3 p, float radius) const {
        auto gap = [](float low, float high, float x) { return above(above(low - x, x - high), 0.f); };
        const float3 way = {gap(low.x, high.x, p.x), gap(low.y, high.y, p.y), gap(low.z, high.z, p.z)};
        return fused_dot(way, way) < radius * radius;
    }
};

// One level of a scene, with the bounds of each 32 points in turn.
struct Level {
    Oriented* points;
    Bounds* bounds;
    // Where each point stood before the thinning.
    const u32* rows;
    u64 count;
};

// The points of a level that are within `radius` of `centre` and have a normal. Few of a run's points may be, so each
// warp first lists those of its runs. The list serves later visits too, unless it had no room for all.
struct Ball {
    static constexpr u32 DEPTH = 2;

    Level level;
    float3 centre;
    float radius;
    // The gang's warps.
    Crew warps;
    // This warp's, in shared memory.
    u32 *list, room, length = 0;
    bool is_listed = false;

    // The lists get what is left of the launch's shared memory after `taken` bytes: at least 32 * DEPTH words each.
    DEVICE Ball(const Level& level, float3 centre, float radius, const Gang& gang, u32 taken)
        : level(level), centre(centre), radius(radius), warps(gang.warps()) {
        u32 bytes;
        asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
        room = (bytes - taken) / (blockDim.x / 8);
        list = reinterpret_cast<u32*>(shared_memory) + taken / 4 + threadIdx.x / 32 * room;
    }

    // The warp's runs from `next` on are still to be listed, and so are those of the 32 before that are `open`.
    struct Cursor {
        u32 next, open;
    };

    // False if it ran out of room.
    DEVICE bool fill(Cursor& cursor) {
        const u32 lane = threadIdx.x % 32, count = level.count, runs = (count + 31) / 32;
        auto& [next, open] = cursor;
        for (length = 0;;) {
            for (; open == 0; next += 32 * warps.size) {
                if (next >= runs) return true;
                const Bounds box = level.bounds[min(next + lane * warps.size, runs - 1)];
                open = __ballot_sync(~0u, next + lane * warps.size < runs && box.is_within(centre, radius));
            }
            if (length + 32 * DEPTH > room) return false;
            u32 indices[DEPTH];
            Oriented points[DEPTH];
#pragma unroll
            for (u32 k = 0; k < DEPTH; ++k, open &= open - 1) {
                indices[k] = open == 0 ? NONE : 32 * (next - (33 - __ffs(open)) * warps.size) + lane;
                points[k] = level.points[min(indices[k], count - 1)];
            }
#pragma unroll
            for (u32 k = 0; k < DEPTH; ++k) {
                const bool is_inside = indices[k] < count && squared_gap(points[k].point, centre) < radius * radius &&
                                       dot(points[k].normal, points[k].normal) != 0.f;
                const u32 flags = __ballot_sync(~0u, is_inside);
                length += __popc(flags);
                if (is_inside) list[length - __popc(flags >> lane)] = indices[k];
            }
        }
    }

    // A whole warp calls use(point, is_inside) for each 32 of its points.
    template <class Use> DEVICE void visit(Use use) {
        Cursor cursor = {warps.rank};
        for (bool is_first = true, is_last = false; !is_last; is_first = false) {
            __syncwarp();
            is_last = is_listed || fill(cursor);
            is_listed = is_first && is_last;
            __syncwarp();
#pragma unroll 1
            for (u32 done = 0; done < length; done += 32) {
                const u32 place = done + threadIdx.x % 32;
                const Oriented own = level.points[list[min(place, length - 1)]];
                use(own, place < length);
            }
        }
    }
};
