// Rotations as x, y, z and w. src/quaternion.rs explains these, and is the same bit for bit.
#pragma once
#include "geometry.cuh"

DEVICE float4 normalised(float4 q) {
    float inverse = 1.f / sqrtf(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w);
    return {q.x * inverse, q.y * inverse, q.z * inverse, q.w * inverse};
}

DEVICE float4 conjugate(float4 q) { return {-q.x, -q.y, -q.z, q.w}; }

DEVICE float4 product(float4 a, float4 b) {
    return with(a.w * xyz(b) + b.w * xyz(a) + cross(xyz(a), xyz(b)), a.w * b.w - dot(xyz(a), xyz(b)));
}

DEVICE Frame matrix_of(float4 q) {
    const float x = q.x, y = q.y, z = q.z, w = q.w;
    auto twice = [](float value) { return value + value; };
    return {{(w * w + x * x) - (y * y + z * z), twice(x * y - z * w), twice(x * z + y * w)},
            {twice(x * y + z * w), (w * w + y * y) - (x * x + z * z), twice(y * z - x * w)},
            {twice(x * z - y * w), twice(y * z + x * w), (w * w + z * z) - (x * x + y * y)}};
}

// These two are for whatever holds its quaternion as `vector` and `last`.
template <class Turned> DEVICE Frame matrix_of(const Turned& fit) { return matrix_of(with(fit.vector, fit.last)); }

template <class Turned> DEVICE void turn_by(Turned& fit, float3 step) {
    const float3 half = 0.5f * step, v = fit.vector;
    const float4 q = normalised(with(v + fit.last * half + cross(half, v), fit.last - dot(half, v)));
    fit.vector = xyz(q), fit.last = q.w;
}

DEVICE float4 quaternion_of_rows(float3 a, float3 b, float3 c) {
    const float xy = a.y + b.x, xz = a.z + c.x, yz = b.z + c.y, xw = c.y - b.z, yw = a.z - c.x, zw = b.x - a.y;
    if (c.z < 0.f && a.x > b.y) return {1.f + a.x - b.y - c.z, xy, xz, xw};
    if (c.z < 0.f) return {xy, 1.f - a.x + b.y - c.z, yz, yw};
    if (a.x + b.y < 0.f) return {xz, yz, 1.f - a.x - b.y + c.z, zw};
    return {xw, yw, zw, 1.f + a.x + b.y + c.z};
}
