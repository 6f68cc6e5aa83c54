// Rotation from matched vectors. src/rotation explains it, and is the same bit for bit.
//
// The matches are stored once, in random order. In each round `prepare` pairs each with a stranger,
// `draw_lines` fills the grid, `find_peaks` searches it, and `refine_rotations` takes over.
#include "turns.cuh"

struct Stage {
    Ballot ballot;
    Matrix given_targets;
    Fitting fitting;
    // With the weight, with nothing, and with 1 if the stranger is alike.
    float4 *sources, *targets, *strangers;
    u32* counts;
    ulonglong2* peaks;
    WeightedTally* tally;
    // Null unless this launch posts the audit.
    Mail* audit;
    Grid grid;
    Scales scales;
    // Each cube is drawn in this many parts, so that one fits in shared memory.
    u32 slabs, slab_height;
};
static_assert(sizeof(Stage) == 344, "see src/rotation/cuda.rs");

constexpr u32 LOOK_AHEAD = 64;

DEVICE bool read_match(const Ballot& ballot, const Matrix& targets, u32 draw, Vote& vote, float3& target) {
    return draw_vote(ballot, draw, vote) && normalise(target = narrow(point_at(targets, vote.row)));
}

KERNEL draw(Stage job) {
    const bool weighted = job.ballot.weights.data != nullptr;
    draw_all(job.ballot, weighted, job.tally, [&](u32 i) {
        Vote vote;
        float3 target;
        const bool usable = read_match(job.ballot, job.given_targets, i, vote, target);
        const float weight = !usable ? 0.f : weighted ? weight_key(vote.weight) : 1.f;
        job.sources[i] = with(usable ? vote.axis : float3{}, weight);
        job.targets[i] = with(usable ? target : float3{}, 0.f);
        return weight;
    });
}

KERNEL weigh(Stage job) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.ballot.drawn) normalise_weight(job.sources[i].w, job.tally);
}

KERNEL peel(Stage job) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    const Fit* best = best_of(job.fitting.fits);
    if (i >= job.ballot.drawn || best == nullptr) return;
    const float4 source = job.sources[i];
    if (squared_gap(matrix_of(*best).of(xyz(source)), xyz(job.targets[i])) < best->scale * best->scale)
        job.sources[i].w = -fabsf(source.w);
}

// It also clears the grid.
KERNEL prepare(Stage job) {
    const u32 own = blockIdx.x * blockDim.x + threadIdx.x, count = job.ballot.drawn;
    for (u32 i = own; i < CUBES / 4 * job.grid.cells(); i += gridDim.x * blockDim.x)
        reinterpret_cast<uint4*>(job.counts)[i] = {};
    if (own < count) {
        const float4 source = job.sources[own];
        float3 x = {}, y = {};
        for (u32 ahead = 1; source.w > 0.f && ahead < min(count, LOOK_AHEAD); ++ahead) {
            const u32 other = own + ahead < count ? own + ahead : own + ahead - count;
            if (!(job.sources[other].w > 0.f)) continue;
            x = xyz(job.sources[other]), y = xyz(job.targets[other]);
            break;
        }
        const float gap = fminf(squared_gap(xyz(source), x), squared_gap(xyz(job.targets[own]), y));
        job.strangers[own] = with(y, only_if(gap < 0.0027f, 1.f));
    }
    if (blockIdx.x == 0 && job.audit != nullptr) post_audit(job.ballot, job.tally, job.audit);
}

// Grid row y serves one slab of one cube, and its blocks share the matches.
template <u32 BITS> DEVICE void draw_slab(const Stage& job) {
    const Grid grid = {BITS, job.grid.units};
    const u32 cube = blockIdx.y / job.slabs, first = blockIdx.y % job.slabs * job.slab_height, count = job.ballot.drawn;
    const Slab slab = {reinterpret_cast<u32*>(shared_memory), first, min(first + job.slab_height, grid.side())};
    const u32 size = (slab.end - first) << 2 * grid.bits;
    for (u32 cell = threadIdx.x; cell < size; cell += blockDim.x) slab.counts[cell] = 0;
    __syncthreads();
    const float4* targets = cube < 4 ? job.targets : job.strangers;
    for (u32 start = blockIdx.x * blockDim.x; start < count; start += gridDim.x * blockDim.x) {
        const u32 i = start + threadIdx.x;
        const float4 source = __ldg(job.sources + min(i, count - 1));
        const float3 target = xyz(__ldg(targets + min(i, count - 1)));
        const bool votes = i < count && source.w > 0.f && dot(target, target) != 0.f;
        const Line line = votes ? grid.line_of(half_turned(xyz(source), cube % 4), target, slab) : Line{};
        grid.draw(line, u32(ceilf(fabsf(source.w) * grid.units)), slab);
    }
    __syncthreads();
    u32* totals = job.counts + cube * grid.cells() + (first << 2 * grid.bits);
    for (u32 cell = threadIdx.x; cell < size; cell += blockDim.x)
        if (slab.counts[cell] != 0) atomicAdd(totals + cell, slab.counts[cell]);
}

KERNEL draw_lines(Stage job) { job.grid.bits == 5 ? draw_slab<5>(job) : draw_slab<6>(job); }

KERNEL find_peaks(Stage job) {
    const u32 region = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    const ulonglong2 peak = job.grid.peak_of(region, job.counts);
    if (threadIdx.x % 32 == 0) job.peaks[region] = peak;
}

namespace tally {
constexpr int HESSIAN = 0, SCATTER = 6, ALIKE = 12, LEVER = 13, LEVER_SQUARES = 14, TOTAL = 15, TOTAL_SQUARES = 16,
              INSIDE = 17, INSIDE_SQUARES = 18, BEYOND = 19, HOLLOW = 20, SHUFFLED = 21, SHUFFLED_WIDE = 22, COUNT = 23;
}

// Adds a match's Hessian, and returns its gradient.
DEVICE float3 curve(float3 turned, float3 target, float mass, float q, float narrowness, float* hessian) {
    const float3 torque = cross(turned, target);
    const float core = mass * q;
    add_product((-0.5f * core) * turned, target, hessian);
    add_product((-2.f * mass * narrowness) * torque, torque, hessian);
    const float diagonal = core * fused_dot(turned, target);
    hessian[0] += diagonal, hessian[2] += diagonal, hessian[5] += diagonal;
    return core * torque;
}

struct Vectors {
    static constexpr float WIDE = 0.21f;
    const Stage& job;

    struct Match {
        float4 source, target, stranger;
    };

    DEVICE u32 votes() const { return job.ballot.drawn; }
    DEVICE Law law() const { return disc_law(1.5f); }
    DEVICE void start(u32 slot, Fit& fit) const { job.grid.start(job.peaks, slot, job.scales.least, fit); }

    DEVICE Match load(u32 i) const {
        return {__ldg(job.sources + i), __ldg(job.targets + i), __ldg(job.strangers + i)};
    }

    DEVICE void conclude(u32, Fit& fit) const {
        fit.merit = fit.sums[tally::INSIDE] - fmaxf(fit.sums[tally::BEYOND], 0.5f * fit.sums[tally::SHUFFLED]);
        fork_if_due<3>(*this, fit);
    }

    DEVICE Scales advance(Fit& fit, float3 step) const {
        fit.weakest = xyz(weakest_axis(fit.sums + at::HESSIAN));
        turn_by(fit, step);
        return job.scales;
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const Frame rows = matrix_of(fit);
        const float narrowness = 1.f / (fit.scale * fit.scale);
        add_up<at::END, 2>(span, out, [&](u32 i) { return load(i); }, [&](Match match, float* sums) {
            const float3 turned = rows.of(xyz(match.source)), target = xyz(match.target);
            const float t = squared_gap(turned, target) * narrowness, weight = fmaxf(match.source.w, 0.f);
            const float q = __saturatef(1.f - t), mass = weight * q;
            const float3 pull = curve(turned, target, mass, q, narrowness, sums + at::HESSIAN);
            add_vector(pull, sums + at::GRADIENT);
            add_window(weight, q, sums);
            sums[at::RING] += only_if(is_in_ring(t), weight);
        });
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        using namespace tally;
        const Frame rows = matrix_of(fit);
        const float3 weakest = fit.weakest;
        const float narrowness = 1.f / (fit.scale * fit.scale);
        add_up<COUNT + 1, 1>(span, out, [&](u32 i) { return load(i); }, [&](Match match, float* sums) {
            const float3 turned = rows.of(xyz(match.source)), target = xyz(match.target);
            const float t = squared_gap(turned, target) * narrowness, weight = fmaxf(match.source.w, 0.f);
            const float q = __saturatef(1.f - t);
            const float3 pull = curve(turned, target, weight * q, q, narrowness, sums + HESSIAN);
            add_product(0.5f * pull, pull, sums + SCATTER);
            sums[ALIKE] += weight * match.stranger.w;
            const float along = fused_dot(turned, weakest), lever = weight * q * (1.f - along * along);
            sums[LEVER] += lever;
            sums[LEVER_SQUARES] += lever * lever;

            const float inside = only_if(t < 1.f, 1.f), beyond = only_if(is_in_ring(t), 0.8f);
            sums[TOTAL] += weight;
            sums[TOTAL_SQUARES] += weight * weight;
            sums[INSIDE] += inside * weight;
            sums[INSIDE_SQUARES] += inside * weight * weight;
            sums[BEYOND] += beyond * weight;
            sums[HOLLOW] += (beyond - inside) * (weight - match.source.w);
            const float gap = squared_gap(turned, xyz(match.stranger));
            sums[SHUFFLED] += only_if(gap * narrowness < 1.f, weight);
            sums[SHUFFLED_WIDE] += only_if(gap < WIDE * WIDE, weight);
            sums[COUNT] += only_if(match.source.w != 0.f, inside);
        });
    }
};

KERNEL refine_rotations(Stage job) { refine(Vectors{job}, job.fitting); }

struct Inliers {
    Ballot ballot;
    Matrix targets;
    u8* out;
    Tally* tally;
    Mail* mailbox;
    Frame rows;
    float band;
};
static_assert(sizeof(Inliers) == 256, "see src/rotation/cuda.rs");

KERNEL inliers(Inliers job) {
    __shared__ Audit audit;
    const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
    Vote vote;
    float3 target;
    if (row < job.ballot.drawn)
        job.out[row] = read_match(job.ballot, job.targets, row, vote, target) &&
                       squared_gap(job.rows.of(vote.axis), target) < job.band * job.band;
    inspect(job.ballot, {row, gridDim.x * blockDim.x}, job.tally);
    if (!is_last_block(&job.tally->finished, gridDim.x)) return;
    if (threadIdx.x == 0) audit = close_tally(job.ballot, job.tally);
    post(job.mailbox, 0, audit);
}
