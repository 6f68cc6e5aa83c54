// A pose from object coordinates. src/align explains it, and is the same bit for bit. Grid row y serves
// object y.
//
// The matches are stored once, in random order. In each round `propose` gives a warp to each proposal,
// `refine_similarities` fits the best, and `measure` takes the box of all inliers.
#include "triangles.cuh"

// It is all zero between jobs.
struct __align__(16) Ledger {
    WeightedTally tally;
    // The bits of positive floats.
    u32 extent[3];
    u32 finished;
};
static_assert(sizeof(Ledger) == 48, "see src/align/cuda.rs");

struct Given {
    u32 index;
    double3 point, coord;
    double weight;

    // False if it is to be skipped.
    DEVICE bool from(const double3* origins, Match& match) const {
        const float3 p = narrow(point - origins[0]), c = narrow(coord - origins[1]);
        match = {with(p, 0.f), with(c, 0.f)};
        return dot(p, p) + dot(c, c) < 1e18f;
    }
};

struct Object {
    Ballot ballot;
    Matrix coords[2];
    Permutation order;
    Match* matches;
    Proposal* proposals;
    double3* origins;
    Ledger* ledger;

    // False if it is to be skipped. `inspect` reports a bad index.
    DEVICE bool read(u32 vote, Given& given) const {
        const bool paired = ballot.pairs.data != nullptr, second = paired && vote % 2 != 0;
        const u32 row = paired ? vote / 2 : vote;
        const ulonglong2 pair = paired ? pair_at(ballot.pairs, row) : ulonglong2{row, row};
        if (max(pair.x, pair.y) >= ballot.index_bound) return false;
        const u32 index = second ? pair.y : pair.x;
        given = {index, point_at(ballot.points, index), point_at(coords[second], row),
                 ballot.weights.data == nullptr ? 1 : real_at(ballot.weights, row)};
        return given.weight > 0 && isfinite(given.weight);
    }
};
static_assert(sizeof(Object) == 280, "see src/align/cuda.rs");

struct Stage {
    Batch<Object> objects;
    Fitting fitting;
    // Objects are `mail_stride` letters apart.
    Mail* summaries;
    u32 mail_stride;
    float units;
};
static_assert(sizeof(Stage) == 368, "see src/align/cuda.rs");

DEVICE const Object& own_object(const Stage& job) {
    __shared__ Object object;
    fetch(job.objects, blockIdx.y, object);
    return object;
}

DEVICE Similarities matches_of(const Stage& job, const Object& object) {
    return {object.matches, object.ballot.drawn, job.units != 0.f};
}

KERNEL draw(Stage job) {
    __shared__ double3 origins[2];
    const Object& object = own_object(job);
    // Two warps, so that neither waits for the other's loads.
    if (threadIdx.x == 0 || threadIdx.x == 32) {
        const u32 side = threadIdx.x / 32;
        origins[side] = middle_of(object.order.key, side == 0 ? object.ballot.points : object.coords[0]);
        if (blockIdx.x == 0) object.origins[side] = origins[side];
    }
    __syncthreads();
    const bool weighted = object.ballot.weights.data != nullptr;
    draw_all(object.ballot, weighted, &object.ledger->tally, [&](u32 i) {
        Given given;
        Match match;
        if (object.read(permuted(object.order, i), given) && given.from(origins, match))
            match.point.w = weighted ? weight_key(given.weight) : 1.f;
        else match = {};
        object.matches[i] = match;
        return match.point.w;
    });
}

KERNEL weigh(Stage job) {
    const Object& object = own_object(job);
    const u32 i = whole_row().rank;
    if (i < object.ballot.drawn && object.ballot.weights.data != nullptr)
        normalise_weight(object.matches[i].point.w, &object.ledger->tally);
}

DEVICE bool is_inlier(const Fit& fit, Match match) {
    return squared_gap(xyz(match.coord), Map(fit).apply(xyz(match.point))) < fit.scale * fit.scale;
}

KERNEL peel(Stage job) {
    const Object& object = own_object(job);
    const u32 i = whole_row().rank;
    const Fit* best = best_of(job.fitting.fits + blockIdx.y * SLOTS);
    if (i < object.ballot.drawn && best != nullptr && is_inlier(*best, object.matches[i]))
        object.matches[i].point.w = -fabsf(object.matches[i].point.w);
}

KERNEL propose(Stage job) {
    __shared__ Pool pool;
    const Object& object = own_object(job);
    const u32 length = pool.fill(matches_of(job, object)), number = whole_row().rank / 32;
    const Proposal proposal = pool.propose(length, object.order.key, number, job.units);
    if (threadIdx.x % 32 == 0) object.proposals[number] = proposal;
}

KERNEL refine_similarities(Stage job) {
    const Object& object = own_object(job);
    refine(Proposed{matches_of(job, object), object.proposals, job.units}, job.fitting);
}

struct Summary {
    Audit audit;
    double3 origins[2];
    u32 extent[3], unused;
};
static_assert(sizeof(Summary) == 88, "see src/align/judge.rs");

KERNEL measure(Stage job) {
    __shared__ Summary summary;
    const Object& object = own_object(job);
    const Fit* best = best_of(job.fitting.fits + blockIdx.y * SLOTS);
    const Crew crew = whole_row();
    Ledger* ledger = object.ledger;
    float extent[3] = {};
    for (u32 vote = crew.rank; best != nullptr && vote < object.order.length; vote += crew.size) {
        Given given;
        Match match;
        if (!(object.read(vote, given) && given.from(object.origins, match) && is_inlier(*best, match))) continue;
        const float3 coord = narrow(given.coord);
        extent[0] = fmaxf(extent[0], fabsf(coord.x)), extent[1] = fmaxf(extent[1], fabsf(coord.y));
        extent[2] = fmaxf(extent[2], fabsf(coord.z));
    }
    for (int k = 0; k < 3; ++k) {
        const u32 widest = best_rank(__float_as_uint(extent[k]));
        if (threadIdx.x == 0 && widest != 0) atomicMax(ledger->extent + k, widest);
    }
    if (!is_last_block(&ledger->finished, gridDim.x)) return;
    if (threadIdx.x == 0) {
        summary = {close_tally(object.ballot, &ledger->tally.tally), {object.origins[0], object.origins[1]}};
        for (int k = 0; k < 3; ++k) summary.extent[k] = __ldcg(ledger->extent + k);
        *ledger = {};
    }
    post(job.summaries, blockIdx.y * job.mail_stride, summary);
}

struct Target {
    double3 rows[3], translation;
    double band;
};

struct Inliers {
    Object object;
    Target target;
    // It starts as zeros.
    u8* out;
    Mail* mailbox;
};
static_assert(sizeof(Inliers) == 400, "see src/align/cuda.rs");

KERNEL inliers(Inliers job) {
    __shared__ Audit audit;
    __shared__ Object object;
    fetch(Batch<Object>{job.object, nullptr}, 0, object);
    auto dot = [](double3 a, double3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; };
    const Crew crew = whole_row();
    Given given;
    if (crew.rank < object.order.length && object.read(crew.rank, given)) {
        const Target& pose = job.target;
        const double3 gap = given.point - double3{dot(pose.rows[0], given.coord) + pose.translation.x,
                                                  dot(pose.rows[1], given.coord) + pose.translation.y,
                                                  dot(pose.rows[2], given.coord) + pose.translation.z};
        if (dot(gap, gap) < pose.band * pose.band) job.out[given.index] = 1;
    }
    Tally* tally = &object.ledger->tally.tally;
    inspect(object.ballot, crew, tally);
    if (!is_last_block(&tally->finished, gridDim.x)) return;
    if (threadIdx.x == 0) audit = close_tally(object.ballot, tally);
    post(job.mailbox, 0, audit);
}
