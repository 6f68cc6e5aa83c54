// Classic direction voting: the fused job, and the candidates alone.
//
// A launch costs more than the arithmetic, so the fused job is one kernel. Grid row y serves
// ballot y, and each of its blocks takes an equal run of the drawn votes, a tile at a time:
//   1. The lower half of the block turns the tile's votes into rings, a long chain of dependent
//      loads. Meanwhile the upper half fills shared memory and checks all rows for errors.
//   2. All threads walk the rings, several to a ring, and count in shared memory.
//   3. The block adds its counts to the totals. The last block to do so finds the winner, clears
//      the totals for the next launch, and writes the answer straight to the host.
#include "ring.cuh"
#include "sphere.cuh"

struct Item {
    Ballot ballot;
    u64 blocks;
};

struct Answer {
    Audit audit;
    u32 winner, count, ambiguous, unused;
};
static_assert(sizeof(Answer) == 40, "see src/classic/mod.rs");

struct Election {
    Batch<Item> items;
    Table table;
    const float3* sphere;
    const float2* phases;
    // One of each, or one run of `table.bins`, for every ballot. The last two may be null.
    Tally* tallies;
    u32* totals;
    Mail* mailbox;
    u32* saved_counts;
    u32* winners;
    u32 steps, axial;
    // A rival of the winner has a smaller cosine to it than this, and this share of its count.
    float rival_cosine;
    u32 rival_percent;
};
static_assert(sizeof(Election) == 280, "see src/classic/cuda.rs");

// Stands in for the ring of a skipped vote. Its candidates are safe to look up.
DEVICE Ring no_ring() { return {{2.f, 0.f, 0.f}, {}, {}}; }
DEVICE bool is_ring(const Ring& ring) { return ring.centre.x != 2.f; }

DEVICE Ring draw_ring(const Ballot& ballot, u32 draw) {
    Vote vote;
    return draw_vote(ballot, draw, vote) ? ring_of(vote) : no_ring();
}

// Neighbouring threads take different rings at the same step, so a warp shares its phase.
template <Kept KEPT>
DEVICE void walk_rings(const Ring* rings, u32 count, const Election& job, const Counter<KEPT>& counter) {
    const u32 walkers = blockDim.x / count, walker = threadIdx.x / count;
    const Ring ring = rings[threadIdx.x % count];
    const bool walks = walker < min(walkers, job.steps) && is_ring(ring);
    if (!__any_sync(~0u, walks)) return;

    struct Candidate {
        float3 direction;
        u32 first_entry;
    };
    auto look_up = [&](u32 round_start) {
        u32 step = round_start + walker;
        float3 direction = ring.at(__ldg(job.phases + min(step, job.steps - 1)));
        u32 first_entry = counter.first_entry(direction);
        return Candidate{direction, walks & (step < job.steps) ? first_entry : 0};
    };
    // Adding in groups leaves no registers for looking ahead.
    constexpr int AHEAD = KEPT == Kept::TableAndCounts ? 3 : 1;
    auto add = [&](u32, Candidate candidate) { counter.add(candidate.direction, candidate.first_entry); };
    stream<AHEAD>({0, walkers}, job.steps, look_up, add);
}

DEVICE bool are_distinct(const Election& job, u32 a, u32 b) {
    float cosine = dot(job.sphere[a], job.sphere[b]);
    return (job.axial ? fabsf(cosine) : cosine) < job.rival_cosine;
}

// Fills in the winner. `total` gives a bin's count.
template <class Total> DEVICE void find_winner(const Election& job, Total total, Answer& answer) {
    const u32 bins = job.table.bins;
    // A rank orders bins by count, then by lower index.
    u64 first = 0, second = 0;
    stream<6>(whole_block(), bins, total, [&](u32 bin, u32 count) {
        u64 rank = u64(count) << 32 | ~bin;
        second = max(second, min(first, rank));
        first = max(first, rank);
    });
    u64 top = block_max(first);
    u32 winner = ~u32(top), count = top >> 32;

    auto is_close = [&](u64 other) { return other * 100 >= u64(count) * job.rival_percent; };
    bool rival = false;
    if (count != 0 && is_close((first == top ? second : first) >> 32)) {
        stream<6>(whole_block(), bins, total, [&](u32 bin, u32 other) {
            rival = rival || (is_close(other) && are_distinct(job, bin, winner));
        });
    }
    for (u32 bin = threadIdx.x; bin < bins && job.saved_counts != nullptr; bin += blockDim.x)
        job.saved_counts[u64(blockIdx.y) * bins + bin] = total(bin);
    u32 ambiguous = __syncthreads_or(rival) != 0;
    if (threadIdx.x == 0) {
        answer.winner = winner, answer.count = count, answer.ambiguous = ambiguous, answer.unused = 0;
        if (job.winners != nullptr) job.winners[blockIdx.y] = winner;
    }
}

template <Kept KEPT> DEVICE void count_share(const Election& job, const Item& item, Tally* tally, u32* totals) {
    const Ballot& ballot = item.ballot;
    const u32 blocks = item.blocks, tile = blockDim.x / 2;
    Ring* rings = reinterpret_cast<Ring*>(shared_memory);
    Counter<KEPT> counter(job.table, totals, reinterpret_cast<uint4*>(rings + tile));
    if (threadIdx.x >= tile) {
        u32 rank = threadIdx.x - tile;
        counter.prepare({rank, tile});
        inspect(ballot, {blockIdx.x * tile + rank, blocks * tile}, tally);
    }

    u32 share = (ballot.drawn + blocks - 1) / blocks, skipped = 0;
    u32 start = blockIdx.x * share, end = min(start + share, ballot.drawn);
    for (; start < end; start += tile) {
        u32 count = min(tile, end - start);
        bool skip = false;
        if (threadIdx.x < count) skip = !is_ring(rings[threadIdx.x] = draw_ring(ballot, start + threadIdx.x));
        skipped += __syncthreads_count(skip);
        walk_rings(rings, count, job, counter);
        __syncthreads();
    }
    if (blockIdx.x * share < end) counter.flush();
    if (threadIdx.x == 0 && skipped != 0) atomicAdd(&tally->skipped, skipped);
}

template <Kept KEPT> DEVICE void elect(const Election& job) {
    __shared__ Item item;
    __shared__ Answer answer;
    fetch(job.items, blockIdx.y, item);
    Tally* tally = job.tallies + blockIdx.y;
    u32* totals = job.totals + u64(blockIdx.y) * job.table.bins;
    if (blockIdx.x < item.blocks) count_share<KEPT>(job, item, tally, totals);

    // Blocks without a share are counted too: none may read its item once the answer is out.
    if (!is_last_block(&tally->finished, gridDim.x)) return;
    if (threadIdx.x == blockDim.x - 1) answer.audit = close_tally(item.ballot, tally);
    if (KEPT == Kept::TableAndCounts) {
        u32* counts = reinterpret_cast<u32*>(shared_memory);
        for (u32 bin = threadIdx.x; bin < job.table.bins; bin += blockDim.x) counts[bin] = atomicExch(totals + bin, 0);
        __syncthreads();
        find_winner(job, [&](u32 bin) { return counts[bin]; }, answer);
        post(job.mailbox, blockIdx.y, answer, job.saved_counts != nullptr || job.winners != nullptr);
    } else {
        find_winner(job, [&](u32 bin) { return __ldcg(totals + bin); }, answer);
        for (u32 bin = threadIdx.x; bin < job.table.bins; bin += blockDim.x) totals[bin] = 0;
        post(job.mailbox, blockIdx.y, answer);
    }
}

KERNEL elect_small(Election job) { elect<Kept::TableAndCounts>(job); }
KERNEL elect_medium(Election job) { elect<Kept::Counts>(job); }
KERNEL elect_large(Election job) { elect<Kept::SomeCounts>(job); }

struct Candidates {
    Ballot ballot;
    const float2* phases;
    float* out;
    Tally* tally;
    Mail* mailbox;
    u32 steps, tile;
};
static_assert(sizeof(Candidates) == 200, "see src/classic/cuda.rs");

// A block makes the rings of `tile` votes, then writes their candidates in memory order.
KERNEL candidates(Candidates job) {
    __shared__ Audit audit;
    Ring* rings = reinterpret_cast<Ring*>(shared_memory);
    u32 start = blockIdx.x * job.tile, count = min(job.tile, job.ballot.drawn - start);
    if (threadIdx.x < count) rings[threadIdx.x] = draw_ring(job.ballot, start + threadIdx.x);
    if (threadIdx.x < job.tile) inspect(job.ballot, {start + threadIdx.x, gridDim.x * job.tile}, job.tally);
    __syncthreads();

    float3* out = reinterpret_cast<float3*>(job.out) + u64(start) * job.steps;
    for (u32 i = threadIdx.x; i < count * job.steps; i += blockDim.x) {
        const Ring& ring = rings[i / job.steps];
        out[i] = is_ring(ring) ? ring.at(__ldg(job.phases + i % job.steps)) : float3{};
    }

    if (!is_last_block(&job.tally->finished, gridDim.x)) return;
    if (threadIdx.x == 0) audit = close_tally(job.ballot, job.tally);
    post(job.mailbox, 0, audit);
}
