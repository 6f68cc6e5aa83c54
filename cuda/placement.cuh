// Point-to-plane steps, by a whole gang. src/model/fit.rs explains them, and is the same bit for bit.
#pragma once
#include "level.cuh"
#include "quaternion.cuh"

constexpr float SLOPE = 4096.f, HEIGHT = 65536.f;
constexpr int EQUATIONS = 29;

DEVICE constexpr int entry(int row, int column) { return row * (row + 1) / 2 + column; }

struct Schedule {
    u32 steps;
    float widest, shrink, floor, narrowest, rest;
    u32 edges;
};

struct Placement {
    float3 vector;
    float last;
    float3 centre;

    DEVICE float4 turn() const { return with(vector, last); }

    // The squared length of the step.
    DEVICE float step(const float* equations) {
        const float damping = 1e-4f * equations[28];
        float lower[6][6], inverse[6], x[6];
#pragma unroll
        for (int row = 0; row < 6; ++row) {
#pragma unroll
            for (int column = 0; column <= row; ++column) {
                float sum = equations[entry(row, column)] + only_if(row == column, damping);
#pragma unroll
                for (int k = 0; k < column; ++k) sum -= lower[row][k] * lower[column][k];
                if (row == column) inverse[row] = 1.f / sqrtf(above(sum, damping));
                else lower[row][column] = sum * inverse[column];
            }
            x[row] = equations[entry(6, row)] * (-SLOPE / HEIGHT);
#pragma unroll
            for (int k = 0; k < row; ++k) x[row] -= lower[row][k] * x[k];
            x[row] *= inverse[row];
        }
#pragma unroll
        for (int row = 5; row >= 0; --row) {
#pragma unroll
            for (int k = row + 1; k < 6; ++k) x[row] -= lower[k][row] * x[k];
            x[row] *= inverse[row];
        }
        const float3 spin = {x[0], x[1], x[2]}, shift = {x[3], x[4], x[5]};
        turn_by(*this, spin);
        const Frame rows = matrix_of(*this);
        centre = centre - shift.x * rows.e - shift.y * rows.f - shift.z * rows.d;
        return 0.25f * dot(spin, spin) + dot(shift, shift);
    }
};

// A warp's terms, a row for each of the eight and a column for each point. Rows start in different banks.
struct __align__(16) Terms {
    int of[8][36];
};

// They stand at the start of the launch's shared memory.
DEVICE Terms& terms_of(u32 warp) { return reinterpret_cast<Terms*>(shared_memory)[warp]; }
DEVICE u32 terms_bytes() { return blockDim.x / 32 * sizeof(Terms); }

// Lane k adds up the kth equation for its warp. All 29 wide sums in each thread would take most of its registers.
struct Sums {
    i64 own = 0;
    u32 row, column;

    DEVICE Sums() {
        const u32 lane = threadIdx.x % 32;
        row = (sqrtf(8 * lane + 2) - 1.f) / 2.f, column = row == 7 ? 7 : lane - entry(row, 0);
    }

    // The whole warp calls it.
    DEVICE void add(bool counts, float3 point, float3 normal, float height, float weight) {
        const u32 lane = threadIdx.x % 32, flags = __ballot_sync(~0u, counts);
        if (flags == 0) return;
        // The points that count go first, and the others fill up with zeros.
        const u32 place = counts ? __popc(flags >> lane) - 1 : 32 - __popc(~flags >> lane);
        const float3 moment = cross(point, normal);
        const float terms[8] = {moment.x, moment.y, moment.z, normal.x, normal.y, normal.z, height * (HEIGHT / SLOPE), 1.f};
        auto& shared = terms_of(threadIdx.x / 32).of;
#pragma unroll
        for (int k = 0; k < 8; ++k) shared[k][place] = counts ? rounded(terms[k] * (weight * SLOPE)) : 0;
        __syncwarp();
#pragma unroll
        for (u32 first = 0; first < 32; first += 8) {
            if (first >= __popc(flags)) break;
#pragma unroll
            for (u32 k = first; k < first + 8; k += 4) {
                const int4 a = reinterpret_cast<const int4&>(shared[row][k]), b = reinterpret_cast<const int4&>(shared[column][k]);
                own += i64(a.x) * b.x + i64(a.y) * b.y + i64(a.z) * b.z + i64(a.w) * b.w;
            }
        }
        __syncwarp();
    }
};

// The warp's part of this lane's equation.
DEVICE i64 add_up(const Shape& shape, const Placement& at, Ball& points, float gate, bool has_edges) {
    const Frame rows = matrix_of(at);
    const float per_gate = 1.f / gate;
    auto fading = [&](float distance) { return above(1.f - (distance * per_gate) * (distance * per_gate), 0.f); };
    Sums sums;
    points.visit([&](const Oriented& own, bool is_inside) {
        const Contact contact = shape.contact(rows, at.centre, own);
        const float aside = sqrtf(contact.spread), beyond = above(aside - ASIDE, 0.f);
        const float weight = only_if(is_inside && contact.facing > 0.6f, fading(contact.height) * fading(beyond));
        const float4 edge = has_edges && weight > 0.f ? shape.edges[contact.index] : float4{};
        sums.add(weight > 0.f, contact.point, contact.normal, contact.height, weight);
        const float past = fused_dot(xyz(edge), contact.point) - edge.w;
        const bool draws = weight > 0.f && above(past, beyond) > 0.f;
        float3 way = xyz(edge);
        if (draws && !(past > beyond)) way = {contact.aside.x / aside, contact.aside.y / aside, contact.aside.z / aside};
        sums.add(draws, contact.point, way, above(past, beyond), 0.5f * weight);
    });
    return sums.own;
}

struct Progress {
    Placement at;
    float gate;
    bool has_ended;

    DEVICE void step(const float* equations, const Schedule& schedule) {
        has_ended = equations[28] / (SLOPE * SLOPE) < 3.f;
        if (has_ended) return;
        const float moved = at.step(equations), noise = sqrtf(equations[27] / equations[28]) * (SLOPE / HEIGHT);
        const float wanted = above(5.f * noise, schedule.narrowest);
        const float next = below(above(wanted, 0.6f * gate), above(schedule.shrink * gate, schedule.floor));
        has_ended = moved < schedule.rest * schedule.rest && next > 0.9f * gate;
        gate = next;
    }
};

// Leaves the last equations in shared memory. Every thread calls it, and the first warp takes the steps.
DEVICE void settle(const Shape& shape, Placement& at, Ball& points, Gang& gang, const Schedule& schedule, float* equations) {
    __shared__ Progress shared;
    auto sums_of = [](u32 warp) { return reinterpret_cast<i64*>(&terms_of(warp)); };
    Progress own = {at, schedule.widest};
#pragma unroll 1
    for (u32 step = 0; step < schedule.steps && !own.has_ended; ++step) {
        sums_of(threadIdx.x / 32)[threadIdx.x % 32] = add_up(shape, own.at, points, own.gate, schedule.edges);
        __syncthreads();
        if (threadIdx.x < 32) {
            i64 sum = 0;
#pragma unroll 4
            for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += sums_of(warp)[threadIdx.x];
            sum = gang.total(sum);
            if (threadIdx.x < EQUATIONS) equations[threadIdx.x] = sum;
            __syncwarp();
            own.step(equations, schedule);
            if (threadIdx.x == 0) shared = own;
        }
        __syncthreads();
        own = shared;
    }
    at = own.at;
}
