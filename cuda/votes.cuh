// One object's votes: drawing them, reading them, and finding the first row that is an error.
// src/votes is the same on the CPU.
#pragma once
#include "geometry.cuh"
#include "random.cuh"

// Without `pairs`, each of `points` is a vote's axis; or, if `index_bound` is 0, random pairs of them
// vote with right angles.
struct Ballot {
    Matrix points, pairs, angles, weights;
    Permutation order;
    u32 drawn, index_bound;
};
static_assert(sizeof(Ballot) == 160, "see src/votes/cuda.rs");

struct Vote {
    float3 axis;
    double angle, weight;
    u32 row;
};

// The bounds are rounded to float, outwards as it happens, so that a float of -pi or 2 pi passes.
template <class Real> DEVICE bool is_angle(Real angle) { return (angle >= float(-PI)) & (angle <= float(2 * PI)); }

// Zero if it is not finite.
DEVICE float3 normal_at(const Matrix& normals, u32 row) {
    const float3 normal = narrow(point_at(normals, row));
    return isfinite(dot(normal, normal)) ? normal : float3{};
}

// Reads the `draw`th vote. False if it is to be skipped.
DEVICE bool draw_vote(const Ballot& ballot, u32 draw, Vote& vote) {
    ulonglong2 pair;
    vote.weight = 1;
    if (ballot.index_bound == 0) {
        pair.x = random_point(ballot.order.key, 2 * draw, ballot.points);
        pair.y = random_point(ballot.order.key, 2 * draw + 1, ballot.points);
        vote.angle = PI / 2;
    } else {
        const u32 row = vote.row = permuted(ballot.order, draw);
        pair = ballot.pairs.data == nullptr ? ulonglong2{} : pair_at(ballot.pairs, row);
        vote.angle = ballot.angles.data == nullptr ? 0 : real_at(ballot.angles, row);
        if (ballot.weights.data != nullptr) vote.weight = real_at(ballot.weights, row);
        // `inspect` reports a bad index, angle or weight; here it only must not be used.
        if (max(pair.x, pair.y) >= ballot.index_bound || !is_angle(vote.angle)) return false;
        if (!(vote.weight > 0 && isfinite(vote.weight))) return false;
        if (ballot.pairs.data == nullptr) return normalise(vote.axis = narrow(point_at(ballot.points, row)));
    }
    vote.axis = difference(ballot.points, u32(pair.x), u32(pair.y));
    return normalise(vote.axis);
}

enum FaultKind : u32 { NO_FAULT, BAD_INDEX, BAD_ANGLE, BAD_WEIGHT };

// `value` holds the bits of the index, or of the angle or weight as a double.
struct Fault {
    u32 kind, row;
    u64 value;
};

// What the blocks of one ballot share. It is all zero between launches.
struct Tally {
    // The complement of (kind, row), so that the first fault is the maximum.
    u64 first_fault;
    u32 skipped, finished;
};
static_assert(sizeof(Tally) == 16, "see src/votes/cuda.rs");

template <class IsBad> DEVICE void search(u32 rows, Crew crew, FaultKind kind, Tally* tally, IsBad is_bad) {
    u32 first = ~0u;
    stream<8>(crew, rows, is_bad, [&](u32 row, bool bad) { first = bad ? min(first, row) : first; });
    if (first != ~0u) atomicMax(&tally->first_fault, ~(u64(kind) << 32 | first));
}

DEVICE void inspect_angles(const Matrix angles, Crew crew, Tally* tally) {
    with_real(angles, [&](auto type) {
        search(angles.rows, crew, BAD_ANGLE, tally, [&](u32 row) {
            auto angle = widen(angles.at<decltype(type)>(row));
            return isfinite(angle) & !is_angle(angle);
        });
    });
}

// Looks at every row, drawn or not, so that errors never depend on the seed. `crew` spans blocks.
DEVICE void inspect(const Ballot& ballot, Crew crew, Tally* tally) {
    const Matrix pairs = ballot.pairs, weights = ballot.weights;
    const u32 bound = ballot.index_bound;
    // An absent array has no rows.
    with_unsigned(pairs.element_size, [&](auto type) {
        using T = decltype(type);
        search(pairs.rows, crew, BAD_INDEX, tally,
               [&](u32 row) { return (pairs.at<T>(row, 0) >= bound) | (pairs.at<T>(row, 1) >= bound); });
    });
    inspect_angles(ballot.angles, crew, tally);
    if (weights.data == nullptr) return;
    with_real(weights, [&](auto type) {
        search(weights.rows, crew, BAD_WEIGHT, tally, [&](u32 row) {
            auto weight = widen(weights.at<decltype(type)>(row));
            return isfinite(weight) & (weight < 0.f);
        });
    });
}

struct Audit {
    Fault fault;
    u32 skipped, unused;
};
static_assert(sizeof(Audit) == 24, "see src/votes/mod.rs");

// Reads the tally and clears it. One thread of the last block calls it.
DEVICE Audit close_tally(const Ballot& ballot, Tally* tally) {
    const u64 first = atomicExch(&tally->first_fault, 0), counts = atomicExch(reinterpret_cast<u64*>(&tally->skipped), 0);
    Audit audit = {{}, u32(counts), 0};
    if (first == 0) return audit;
    Fault& fault = audit.fault = {u32(~first >> 32), u32(~first), 0};
    if (fault.kind == BAD_INDEX) {
        ulonglong2 pair = pair_at(ballot.pairs, fault.row);
        fault.value = pair.x >= ballot.index_bound ? pair.x : pair.y;
    } else {
        const Matrix& values = fault.kind == BAD_ANGLE ? ballot.angles : ballot.weights;
        fault.value = __double_as_longlong(real_at(values, fault.row));
    }
    return audit;
}
