// The pose of a CAD model. src/locate explains it, and gives the same bits.
//
// A block takes one reference point through its vote, or one guess through its rating, and a gang takes one chosen guess
// through its full fit. All sums are integers, so how the points are shared out does not matter.
#include "evidence.cuh"
#include "features.cuh"

struct __align__(16) Guess {
    Placement at;
    u32 merit;
};

struct Fitted {
    Placement at;
    float band, equations[EQUATIONS];
    Tally tally;
    Sight sight;
};
static_assert(sizeof(Fitted) == 272, "see src/locate/judge.rs");

struct Turnout {
    double3 origin;
    u64 pairs, skipped;
};

struct Search {
    // Of the first level. Its crop is centred on the start of a refinement.
    Sieve sieve;
    // The first level's points and normals, as the cloud's kernels wrote them.
    Matrix points;
    const float4* normals;
    Level levels[3];
    Shape shape;
    Table table;
    const float4* turns;
    Turnout* turnout;
    Guess *guesses, *chosen;
    Mail *turnout_mail, *fitted_mail;
    double3 viewpoint;
    double per_span;
    Key key;
    Schedule rough, fine;
    // A refinement's turn; all zero for a vote.
    float start[4];
    float radius, reach;
    u32 turn_count, level, guess_count, chosen_count;
    // For the gangs of the full fits.
    u64* boards;
    u32* arrivals;
    u64 first_tag;

    DEVICE float3 local(double3 point, double3 origin) const {
        const double3 way = point - origin;
        return narrow({per_span * way.x, per_span * way.y, per_span * way.z});
    }
};
static_assert(sizeof(Search) == 712, "see src/locate/cuda.rs");

// Row y of the grid writes level y. Its points are the first level's, and are found there by their rows.
KERNEL gather_levels(Search job) {
    const Level level = blockIdx.y == 0 ? job.levels[0] : blockIdx.y == 1 ? job.levels[1] : job.levels[2];
    if (whole_row().rank / 32 * 32 >= level.count) return;
    const u32 index = min(whole_row().rank, u32(level.count) - 1);
    u32 low = index;
    for (u32 high = blockIdx.y == 0 ? low : job.points.rows - 1, row = level.rows[index]; low < high;) {
        const u32 middle = (low + high) / 2;
        if (job.levels[0].rows[middle] < row) low = middle + 1;
        else high = middle;
    }
    const double3 origin = job.points.format == F64 ? middle_of(job.key, job.points) : double3{};
    if (whole_row().rank == 0 && blockIdx.y == 0) *job.turnout = {origin};
    const float3 point = job.local(point_at(job.points, low), origin);
    const float4 normal = job.normals[low];
    if (index == whole_row().rank) level.points[index] = {point, normal.w * float(job.per_span), xyz(normal)};

    float ends[6] = {point.x, point.y, point.z, -point.x, -point.y, -point.z};
    for (int lanes = 16; lanes > 0; lanes /= 2)
        for (float& end : ends) end = fminf(end, __shfl_xor_sync(~0u, end, lanes));
    if (threadIdx.x % 32 == 0) level.bounds[index / 32] = {{ends[0], ends[1], ends[2]}, {-ends[3], -ends[4], -ends[5]}};
}

DEVICE Placement shifted_start(const Search& job, u32 number) {
    auto step = [&](u32 first, float size) {
        auto along = [&](u32 k) { return only_if((number + 1) / 2 == first + k, number % 2 == 1 ? size : -size); };
        return float3{along(0), along(1), along(2)};
    };
    Placement at = {{job.start[0], job.start[1], job.start[2]}, job.start[3],
                    job.local(job.sieve.crop.centre, job.turnout->origin) - step(1, 0.1f)};
    turn_by(at, step(4, 0.25f));
    return at;
}

// Leaves each guess with a merit of 1 if it has a placement, and otherwise of 0.
KERNEL cast_votes(Search job) {
    __shared__ u32 pairs;
    if (threadIdx.x == 0) pairs = 0;
    const Level references = job.level == 1 ? job.levels[1] : job.levels[2];
    Oriented own = references.points[blockIdx.x * references.count / job.guess_count];
    own.normal = (job.shape.is_unsigned && blockIdx.x % 2 == 1 ? -1.f : 1.f) * own.normal;
    const u32 facing = job.level == 1 && blockIdx.x % 4 >= 2 ? blockIdx.x / 4 % 6 : NONE;
    Placement at = {};
    const bool is_placed = dot(own.normal, own.normal) != 0.f &&
                           job.table.vote(own, job.levels[1], job.shape.is_unsigned, facing, at, &pairs);
    if (threadIdx.x != 0) return;
    job.guesses[blockIdx.x] = {at, is_placed};
    atomicAdd(&job.turnout->pairs, u64(pairs));
    if (!is_placed) atomicAdd(&job.turnout->skipped, 1ull);
}

KERNEL rate_guesses(Search job) {
    __shared__ float equations[EQUATIONS];
    __shared__ Tally tally;
    if (threadIdx.x == 0) tally = {};
    Guess guess = job.sieve.crop.radius != 0.f ? Guess{shifted_start(job, blockIdx.x), 1} : job.guesses[blockIdx.x];
    if (guess.merit == 0) return;
    Gang alone;
    Ball near(job.levels[1], guess.at.centre, job.reach, alone, terms_bytes());
    settle(job.shape, guess.at, near, alone, job.rough, equations);
    tally.count(job.shape, guess.at, near, alone, 0.03f);
    if (threadIdx.x == 0) job.guesses[blockIdx.x] = {guess.at, tally.merit()};
}

// A choice lowers the merits of the guesses whose centres are this near.
constexpr float CROWDED = 0.4f;

// What is left of a guess's merit once `best` has been chosen.
DEVICE u32 merit_after(const Search& job, const Guess& guess, const Placement& best) {
    const float gap = squared_gap(guess.at.centre, best.centre);
    if (guess.merit == 0 || !(gap < CROWDED * CROWDED)) return guess.merit;
    const float4 apart = product(guess.at.turn(), conjugate(best.turn()));
    for (u32 k = 0; k < job.turn_count && gap < 0.06f * 0.06f; ++k) {
        const float4 q = job.turns[k];
        if (fabsf(apart.x * q.x + apart.y * q.y + apart.z * q.z + apart.w * q.w) > 0.99f) return 0;
    }
    return guess.merit - guess.merit / 8;
}

// One block. Each round lowers the merits for the last choice, and finds the next. A thread has consecutive
// guesses, which lie close together, so most rounds leave its best as it was.
KERNEL choose_guesses(Search job) {
    __shared__ Turnout letter;
    const u32 share = (job.guess_count - 1) / blockDim.x + 1, first = min(threadIdx.x * share, job.guess_count);
    const u32 count = min(share, job.guess_count - first);
    Guess *own = job.guesses + first, best = {};
    Bounds box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    u64 own_top = 0;
    for (u32 round = 0; round < job.chosen_count; ++round) {
        if (round == 0 || box.is_within(best.at.centre, CROWDED)) {
            own_top = 0;
            stream<4>({0, 1}, count, [&](u32 k) { return own[k]; }, [&](u32 k, const Guess& guess) {
                const u32 merit = best.merit == 0 ? guess.merit : merit_after(job, guess, best.at);
                if (merit != guess.merit) own[k].merit = merit;
                if (round == 0 && merit != 0) box.cover(guess.at.centre);
                own_top = max(own_top, u64(merit) << 32 | first + k);
            });
        }
        const u64 top = block_max(own_top);
        best = job.guesses[u32(top)];
        if (threadIdx.x == 0) job.chosen[round] = best;
        __syncthreads();
    }
    if (threadIdx.x == 0) letter = *job.turnout;
    post(job.turnout_mail, 0, letter);
}

// Each row of the grid is a gang.
KERNEL fit_guesses(Search job) {
    __shared__ Fitted letter;
    __shared__ Tally loose;
    if (threadIdx.x == 0) letter = {}, loose = {};
    __syncthreads();
    const Guess guess = job.chosen[blockIdx.y];
    Placement at = guess.at;
    float band = 0.f;
    if (guess.merit != 0) {
        Gang gang = {job.boards + blockIdx.y * Gang::WORDS, u32(job.first_tag), blockIdx.x, gridDim.x};
        Ball near(job.levels[0], at.centre, job.reach, gang, terms_bytes());
        settle(job.shape, at, near, gang, job.fine, letter.equations);
        loose.count(job.shape, at, near, gang, 0.04f);
        band = loose.band();
        letter.tally.count(job.shape, at, near, gang, band);
    }
    // The workspace is free once the letter is out, so no member may still be reading it.
    if (gridDim.x > 1 && !is_last_member(job.arrivals + blockIdx.y, gridDim.x)) return;
    if (guess.merit != 0) {
        const float3 way = at.centre - job.local(job.viewpoint, job.turnout->origin);
        if (float3 forward = way; !job.shape.is_unsigned && normalise(forward) && dot(way, forward) > CLOSEST * job.radius) {
            // These take the place of the fit's terms and lists.
            u64* nearest = reinterpret_cast<u64*>(shared_memory);
            u32* own = reinterpret_cast<u32*>(nearest + SIDE * SIDE);
            const Lookout lookout = {job.sieve, job.levels[0], float(job.per_span), band, at.centre, frame_of(forward),
                                     dot(way, forward), 0.42f * SIDE / job.radius, own, nearest};
            lookout.look(job.shape, matrix_of(conjugate(at.turn())), letter.sight);
        }
        if (threadIdx.x == 0) letter.at = at, letter.band = band;
    }
    post(job.fitted_mail, blockIdx.y, letter);
}
