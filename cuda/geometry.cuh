// Directions and angles. src/math.rs explains these, and is the same bit for bit.
#pragma once
#include "common.cuh"

constexpr double PI = 3.14159265358979323846;

DEVICE float fused_dot(float3 a, float3 b) { return fmaf(a.x, b.x, fmaf(a.y, b.y, a.z * b.z)); }
DEVICE float squared_gap(float3 a, float3 b) { return fused_dot(a - b, a - b); }
DEVICE float3 xyz(float4 v) { return {v.x, v.y, v.z}; }
DEVICE float4 with(float3 v, float w) { return {v.x, v.y, v.z, w}; }
DEVICE float3 narrow(double3 v) { return {float(v.x), float(v.y), float(v.z)}; }
DEVICE float only_if(bool condition, float value) { return condition ? value : 0.f; }

DEVICE double3 operator-(double3 a, double3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE float clamp(float x, float least, float most) { return fminf(fmaxf(x, least), most); }

constexpr float ROUNDER = 12582912.f;
DEVICE float nearest(float x) { return (x + ROUNDER) - ROUNDER; }
DEVICE u32 rounded(float x) { return __float_as_uint(x + ROUNDER) - __float_as_uint(ROUNDER); }

DEVICE float3 across(float3 u) {
    float side = sqrtf(u.y * u.y + u.z * u.z);
    return side < TINY ? float3{-u.y, u.x, 0.f} : float3{0.f, -u.z / side, u.y / side};
}

DEVICE float inverse_root(float x) {
    float half = -0.5f * x, guess = __uint_as_float(0x5f375a86u - (__float_as_uint(x) >> 1));
    float better = guess * fmaf(half * guess, guess, 1.5f);
    return better * fmaf(half * better, better, 1.5f);
}

// Three axes, or the rows of a matrix.
struct Frame {
    float3 e, f, d;

    DEVICE float3 of(float3 v) const { return {fused_dot(v, e), fused_dot(v, f), fused_dot(v, d)}; }
};

DEVICE Frame frame_of(float3 d) {
    float sign = d.z < 0.f ? -1.f : 1.f, k = 1.f / (1.f + sign * d.z), mixed = -k * d.x * d.y;
    return {{1.f - k * d.x * d.x, mixed, -sign * d.x}, {mixed, 1.f - k * d.y * d.y, -sign * d.y}, d};
}

DEVICE float3 shifted(float3 d, float a, float b) {
    Frame frame = frame_of(d);
    float3 moved = d + a * frame.e + b * frame.f;
    return (1.f / sqrtf(dot(moved, moved))) * moved;
}

DEVICE float3 leading_column(float3 x, float3 y, float3 z) { return z.z > fmaxf(x.x, y.y) ? z : y.y > x.x ? y : x; }

// The axis, and its eigenvalue's share of the trace.
DEVICE float4 weakest_axis(const float* m) {
    float per_trace = 1.f / (m[0] + m[2] + m[5]);
    float3 a = per_trace * float3{m[0], m[1], m[3]}, b = per_trace * float3{m[1], m[2], m[4]};
    float3 c = per_trace * float3{m[3], m[4], m[5]}, x = cross(b, c), y = cross(c, a), z = cross(a, b);
    float3 column = leading_column(x, y, z);
    return normalise(column) ? with(column, dot(a, x) / (x.x + y.y + z.z)) : float4{};
}

// The cosine of `angle`, and the sine with the cosine's sign, after folding it into 0..pi.
DEVICE float2 cone_cos_sin(double angle) {
    angle = fabs(angle);
    if (angle > PI) angle = fabs(2 * PI - angle);
    bool obtuse = angle > PI / 2;
    if (obtuse) angle = PI - angle;
    bool steep = angle > PI / 4;
    float x = float(steep ? PI / 2 - angle : angle), xx = x * x;
    float sine = x + x * xx * (-1.f / 6 + xx * (1.f / 120 + xx * (-1.f / 5040 + xx * (1.f / 362880))));
    float cosine = 1.f + xx * (-1.f / 2 + xx * (1.f / 24 + xx * (-1.f / 720 + xx * (1.f / 40320))));
    float sign = obtuse ? -1.f : 1.f;
    return {sign * (steep ? sine : cosine), sign * (steep ? cosine : sine)};
}
