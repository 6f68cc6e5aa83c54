// Robust least squares. src/fit explains it, and is the same bit for bit.
//
// A team of blocks serves one slot of one item, and each of its blocks takes every step. A lone block does
// so too if the item's votes fit in a segment. Otherwise a launch is one step: each block sums a segment,
// and the last to finish moves on.
#pragma once
#include "sum.cuh"
#include "votes.cuh"

constexpr u32 SLOTS = 8;

DEVICE void add_vector(float3 v, float* sums) { sums[0] += v.x, sums[1] += v.y, sums[2] += v.z; }

// Adds the symmetric part of a b^T, twice over.
DEVICE void add_product(float3 a, float3 b, float* sums) {
    auto add = [&](int at, float ai, float bj, float aj, float bi) {
        sums[at] = fmaf(ai, bj, fmaf(aj, bi, sums[at]));
    };
    add(0, a.x, b.x, a.x, b.x);
    add(1, a.x, b.y, a.y, b.x);
    add(2, a.y, b.y, a.y, b.y);
    add(3, a.x, b.z, a.z, b.x);
    add(4, a.y, b.z, a.z, b.y);
    add(5, a.z, b.z, a.z, b.z);
}

// Orders positive values, and equal ones by the lower index.
DEVICE u64 rank_of(u32 value, u32 index) { return u64(value) << 32 | ~index; }
DEVICE u32 index_of(u64 rank) { return ~u32(rank); }

// `block_max`, with the barrier that must come before the next.
DEVICE u64 best_rank(u64 rank) {
    rank = block_max(rank);
    __syncthreads();
    return rank;
}

// The first fit with the highest merit, or null.
DEVICE const Fit* best_of(const Fit* round) {
    const Fit* best = nullptr;
    for (const Fit* fit = round; fit < round + SLOTS; ++fit)
        if (fit->phase != EMPTY && (best == nullptr || fit->merit > best->merit)) best = fit;
    return best;
}

// See src/fit/weight.rs.
DEVICE float weight_key(double weight) { return __uint_as_float(max(u32(__double2hiint(weight)), 1u)); }

// A tally, and the largest key. It is all zero between jobs.
struct __align__(16) WeightedTally {
    Tally tally;
    u32 heaviest;
};
static_assert(sizeof(WeightedTally) == 32, "see src/fit/cuda.rs");

DEVICE void normalise_weight(float& key, const WeightedTally* tally) {
    auto value = [](u32 bits) { return __hiloint2double(bits, 0); };
    if (__float_as_uint(key) != 0) key = fmaxf(float(value(__float_as_uint(key)) / value(tally->heaviest)), 1e-12f);
}

// Calls `read` for each drawn vote in the first half of a grid row, and looks for errors in the other.
// `read` returns the vote's weight or key, which is 0 if the vote is skipped.
template <class Read> DEVICE void draw_all(const Ballot& ballot, bool weighted, WeightedTally* tally, Read read) {
    const u32 half = gridDim.x / 2, threads = half * blockDim.x, rank = blockIdx.x % half * blockDim.x + threadIdx.x;
    if (blockIdx.x >= half) return inspect(ballot, {rank, threads}, &tally->tally);
    u32 skipped = 0, heaviest = 0;
    for (u32 draw = rank; draw < ballot.drawn; draw += threads) {
        u32 key = __float_as_uint(read(draw));
        skipped += key == 0;
        heaviest = max(heaviest, key);
    }
    if (skipped != 0) atomicAdd(&tally->tally.skipped, skipped);
    if (!weighted) return;
    heaviest = warp_max(heaviest);
    if (threadIdx.x % 32 == 0) atomicMax(&tally->heaviest, heaviest);
}

// Posts and clears what `draw_all` found. One block of a later launch calls it.
DEVICE void post_audit(const Ballot& ballot, WeightedTally* tally, Mail* mailbox) {
    __shared__ Audit audit;
    if (threadIdx.x == 0) audit = close_tally(ballot, &tally->tally), tally->heaviest = 0;
    post(mailbox, blockIdx.y, audit);
}

struct Fitting {
    // One of each for every slot of every item; of `partial`, SUMS for each of `segments`.
    Fit* fits;
    float* partial;
    u32* arrivals;
    // Null unless this launch posts the fits. Items are `mail_stride` letters apart.
    Mail* mailbox;
    u32 mail_stride, segments;
    // The fits are to be started, and not loaded.
    u32 fresh;
    // The logarithm of the blocks to a segment. Unless `board` is null, all blocks of a slot are a team.
    u32 member_bits;
    u64* board;
    u32 first_tag;
    // This launch posts the fits, and no later one reads them.
    u32 only_posted;
};
static_assert(sizeof(Fitting) == 64, "see src/fit/cuda.rs");

DEVICE void copy_fit(Fit* to, const Fit* from) {
    if (threadIdx.x < sizeof(Fit) / 4)
        reinterpret_cast<u32*>(to)[threadIdx.x] = from == nullptr ? 0 : reinterpret_cast<const u32*>(from)[threadIdx.x];
}

// Turns this block's `sums` into those of all segments. False in every block but the last.
DEVICE bool gather_segments(const Fitting& job, u32 place, u32 segments, float* sums) {
    float* partial = job.partial + u64(place) * job.segments * SUMS + threadIdx.x;
    if (threadIdx.x < SUMS) partial[blockIdx.x / SLOTS * SUMS] = sums[threadIdx.x], __threadfence();
    if (!is_last_block(job.arrivals + place, segments)) return false;
    if (threadIdx.x < SUMS) {
        float total = 0.f;
        auto load = [&](u32 segment) { return __ldcg(partial + segment * SUMS); };
        stream<8>({0, 1}, segments, load, [&](u32, float sum) { total += sum; });
        sums[threadIdx.x] = total;
    }
    if (threadIdx.x == 0) job.arrivals[place] = 0;
    __syncthreads();
    return true;
}

// A Model has `votes`, `law`, `advance` and `conclude` for one thread, and `start`, `climbing_sums` and
// `final_sums` for the whole block. `start` finds `fit` empty.
template <class Model> DEVICE void refine(const Model& model, const Fitting& job) {
    __shared__ Fit fit;
    const u32 slot = blockIdx.x % SLOTS, place = blockIdx.y * SLOTS + slot, segment = blockIdx.x / SLOTS >> job.member_bits;
    const u32 segments = (model.votes() + SEGMENT - 1) / SEGMENT, first = segment * SEGMENT;
    if (first >= model.votes()) return;
    const Span span = {first, min(SEGMENT, model.votes() - first)};
    const bool in_team = job.board != nullptr, stepwise = segments > 1 && !in_team;
    if (threadIdx.x == 32) {
        const u32 warps = 32 >> job.member_bits;
        team = {in_team ? job.board + place * job.segments * 2 * PAGE : nullptr, job.first_tag, segment, segments,
                blockIdx.x / SLOTS * warps % 32, warps};
    }
    copy_fit(&fit, job.fresh ? nullptr : job.fits + place);
    __syncthreads();
    if (job.fresh) model.start(slot, fit);
    __syncthreads();

    bool changed = job.fresh;
    for (u32 phase = fit.phase; phase == CLIMBING || phase == SETTLED; phase = fit.phase) {
        if (phase == CLIMBING) model.climbing_sums(fit, span, fit.sums);
        else model.final_sums(fit, span, fit.sums);
        if (stepwise && !gather_segments(job, place, segments, fit.sums)) return;
        if (threadIdx.x == 0) {
            if (phase == CLIMBING) take_step(model, fit);
            else fit.phase = ASSESSED, model.conclude(slot, fit);
        }
        __syncthreads();
        changed = true;
        if (stepwise) break;
    }
    // The workspace is free once the letter is out, so no member may still be reading it.
    if (in_team && !is_last_member(job.arrivals + place, segments << job.member_bits)) return;
    const bool keeps = changed && !job.only_posted;
    if (keeps) copy_fit(job.fits + place, &fit);
    if (job.mailbox != nullptr) post(job.mailbox, blockIdx.y * job.mail_stride + slot, fit, keeps);
}
