// Random numbers that any thread can evaluate alone. src/random explains them.
#pragma once
#include "array.cuh"

struct Key {
    u32 first, second;
};

DEVICE u32 below(Key key, u32 round, u32 counter, u32 bound) {
    u32 h = counter + key.first + round * 0x9e3779b9u;
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13 ^ key.second) * 0xc2b2ae35u;
    return __umulhi(h ^ h >> 16, bound);
}

// With no rounds it is the identity.
struct Permutation {
    Key key;
    u32 length, low_bits, high_bound, rounds;
};
static_assert(sizeof(Permutation) == 24, "see src/random/permutation.rs");

DEVICE Permutation permutation_of(u32 length, Key key) {
    const u32 low_bits = max((31 - __clz(max(length, 1u))) / 2, 3);
    return {key, length, low_bits, max((length + (1 << low_bits) - 1) >> low_bits, 8u), low_bits < 6 ? 16u : 8u};
}

DEVICE u32 permuted(Permutation p, u32 index) {
    u32 low_bound = 1u << p.low_bits;
    do {
        u32 low = index & (low_bound - 1), high = index >> p.low_bits;
        for (u32 round = 0; round < p.rounds; round += 2) {
            low = (low + below(p.key, round, high, low_bound)) & (low_bound - 1);
            high += below(p.key, round + 1, low, p.high_bound);
            high = min(high, high - p.high_bound);
        }
        index = high << p.low_bits | low;
    } while (index >= p.length);
    return index;
}

constexpr u32 ATTEMPTS = 32;

DEVICE bool all_finite(double3 p) { return isfinite(p.x) && isfinite(p.y) && isfinite(p.z); }

// The `counter`th random row of a cloud, drawn again a few times if it is a hole.
DEVICE u32 random_point(Key key, u32 counter, const Matrix& points) {
    u32 row, attempt = 0;
    do row = below(key, attempt, counter, points.rows);
    while (++attempt < ATTEMPTS && !all_finite(point_at(points, row)));
    return row;
}

DEVICE double3 middle_of(Key key, const Matrix& points) {
    auto point = [&](u32 counter) { return point_at(points, random_point(key, counter, points)); };
    auto median = [](double a, double b, double c) {
        const double middle = fmax(fmin(a, b), fmin(fmax(a, b), c));
        return isfinite(middle) ? middle + 0. : 0.;
    };
    const double3 a = point(0), b = point(1), c = point(2);
    return {median(a.x, b.x, c.x), median(a.y, b.y, c.y), median(a.z, b.z, c.z)};
}
