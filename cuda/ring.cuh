// The circle of candidates that one vote allows. src/direction/ring.rs is the same, bit for bit.
#pragma once
#include "votes.cuh"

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

struct Ring {
    float3 centre, first, second;

    // `phase` is a cosine and a sine.
    DEVICE float3 at(float2 phase) const { return centre + (phase.x * first + phase.y * second); }
};

DEVICE Ring ring_of(Vote vote) {
    float3 u = vote.axis;
    float side = sqrtf(u.y * u.y + u.z * u.z);
    float3 e = side < TINY ? float3{-u.y, u.x, 0.f} : float3{0.f, -u.z / side, u.y / side};
    float2 cone = cone_cos_sin(vote.angle);
    return {cone.x * u, cone.y * e, cone.y * cross(e, u)};
}
