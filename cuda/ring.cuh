// The circle of candidates that one vote allows. src/classic/ring.rs is the same, bit for bit.
#pragma once
#include "votes.cuh"

struct Ring {
    float3 centre, first, second;

    // `phase` is a cosine and a sine.
    DEVICE float3 at(float2 phase) const { return centre + (phase.x * first + phase.y * second); }
};

DEVICE Ring ring_of(Vote vote) {
    float3 u = vote.axis, e = across(u);
    float2 cone = cone_cos_sin(vote.angle);
    return {cone.x * u, cone.y * e, cone.y * cross(e, u)};
}
