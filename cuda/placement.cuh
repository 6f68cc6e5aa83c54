// Point-to-plane steps, by a whole block. src/model/fit.rs explains them, and is the same bit for bit.
#pragma once
#include "field.cuh"
#include "quaternion.cuh"

constexpr float SLOPE = 4096.f, HEIGHT = 65536.f;
constexpr int EQUATIONS = 29, MOST_WARPS = 16;

DEVICE constexpr int entry(int row, int column) { return row * (row + 1) / 2 + column; }

struct Schedule {
    u32 steps;
    float widest, shrink, floor, narrowest, rest;
    u32 edges;
};

// Every thread holds a copy, and takes the same steps.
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

struct Sums {
    i64 of[32] = {};

    DEVICE void add(float3 point, float3 normal, float height, float weight) {
        const float3 moment = cross(point, normal);
        const float terms[8] = {moment.x, moment.y, moment.z, normal.x, normal.y, normal.z, height * (HEIGHT / SLOPE), 1.f};
        int whole[8];
#pragma unroll
        for (int row = 0; row < 8; ++row) {
            whole[row] = rounded(terms[row] * (weight * SLOPE));
#pragma unroll
            for (int column = 0; column <= row && row < 7; ++column) of[entry(row, column)] += i64(whole[row]) * whole[column];
        }
        of[28] += i64(whole[7]) * whole[7];
    }

    // Lanes swap halves of their sums until each holds the warp's total of one.
    template <int HALF> DEVICE void fold() {
        const bool is_upper = threadIdx.x & HALF;
#pragma unroll
        for (int k = 0; k < HALF; ++k)
            of[k] = (is_upper ? of[k + HALF] : of[k]) + __shfl_xor_sync(~0u, is_upper ? of[k] : of[k + HALF], HALF);
        if constexpr (HALF > 1) fold<HALF / 2>();
    }

    // `equations` is in shared memory. Every thread calls it.
    DEVICE void total(float* equations) {
        __shared__ i64 of_warp[MOST_WARPS][EQUATIONS];
        fold<16>();
        if (threadIdx.x % 32 < EQUATIONS) of_warp[threadIdx.x / 32][threadIdx.x % 32] = of[0];
        __syncthreads();
        if (threadIdx.x < EQUATIONS) {
            i64 sum = 0;
            for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sum += of_warp[warp][threadIdx.x];
            equations[threadIdx.x] = sum;
        }
        __syncthreads();
    }
};

DEVICE void add_up(const Shape& shape, const Placement& at, const Ball& points, float gate, bool has_edges, float* equations) {
    const Frame rows = matrix_of(at);
    const float per_gate = 1.f / gate;
    auto fading = [&](float distance) { return above(1.f - (distance * per_gate) * (distance * per_gate), 0.f); };
    Sums sums;
    points.visit([&](const Oriented& own, bool is_inside) {
        if (!is_inside) return;
        const Contact contact = shape.contact(rows, at.centre, own);
        const float aside = sqrtf(contact.spread), beyond = above(aside - ASIDE, 0.f);
        const float weight = only_if(contact.facing > 0.6f, fading(contact.height) * fading(beyond));
        if (!(weight > 0.f)) return;
        sums.add(contact.point, contact.normal, contact.height, weight);
        const float4 edge = has_edges ? shape.edges[contact.index] : float4{};
        const float past = fused_dot(xyz(edge), contact.point) - edge.w;
        if (!(above(past, beyond) > 0.f)) return;
        const float3 away = {contact.aside.x / aside, contact.aside.y / aside, contact.aside.z / aside};
        sums.add(contact.point, past > beyond ? xyz(edge) : away, above(past, beyond), 0.5f * weight);
    });
    sums.total(equations);
}

// Leaves the last equations in shared memory. Every thread calls it.
DEVICE void settle(const Shape& shape, Placement& at, const Ball& points, const Schedule& schedule, float* equations) {
    float gate = schedule.widest;
#pragma unroll 1
    for (u32 step = 0; step < schedule.steps; ++step) {
        add_up(shape, at, points, gate, schedule.edges, equations);
        if (equations[28] / (SLOPE * SLOPE) < 3.f) break;
        const float moved = at.step(equations), noise = sqrtf(equations[27] / equations[28]) * (SLOPE / HEIGHT);
        const float wanted = above(5.f * noise, schedule.narrowest);
        const float next = below(above(wanted, 0.6f * gate), above(schedule.shrink * gate, schedule.floor));
        if (moved < schedule.rest * schedule.rest && next > 0.9f * gate) break;
        gate = next;
    }
}
