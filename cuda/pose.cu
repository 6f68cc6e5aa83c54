// A pose from pair predictions. src/pose explains it, and is the same bit for bit. Grid row y serves
// object y, and src/pose/cuda/mod.rs has the order of the kernels.
#include "object.cuh"

// What a stage that is called alone gets from its caller, in place of an earlier kernel's result.
struct Given {
    double3 centre;
    float3 axes[2];
    float band;
    // 0 in a chain.
    u16 alone;
    // `summarise` takes all rows, and not those that were listed.
    u16 unlisted;
    // Any of them may be null.
    float* values;
    u32 *rows, *pairs;
    u8* mask;
};

struct Stage {
    Batch<Object> objects;
    Fitting fitting;
    Given given;
    Settings directed, axial;
    const float2* spiral;
    const Fit* centres;
    const float3* sphere;
    const u32* winners;
    // Objects are `mail_stride` letters apart.
    Mail* summaries;
    Key key;
    // `steps` is 0 in the default chain.
    u32 mail_stride, steps;
    // The cells that fit in shared memory, and the logarithm of the side of a cube of them.
    u32 shared_cells, window_bits;
};
static_assert(sizeof(Stage) == 856, "see src/pose/cuda/stage.rs");

DEVICE const Object& own_object(const Stage& job) {
    __shared__ Object object;
    fetch(job.objects, blockIdx.y, object);
    return object;
}

DEVICE double3 origin_of(const Stage& job, const Object& object) {
    return job.steps != 0 ? object.survey->bounds.corner() : object.survey->middle;
}

// The centre and its band, which is 0 if there is none.
DEVICE float4 target_of(const Stage& job, const Object& object) {
    if (job.given.alone) return with(narrow(job.given.centre - object.survey->middle), job.given.band);
    const Fit* best = best_of(job.centres + blockIdx.y * SLOTS);
    return best == nullptr ? float4{} : with(best->vector, best->scale);
}

// ---- Both chains

KERNEL survey(Stage job) {
    const Object& object = own_object(job);
    const Predictions& given = object.given;
    const Crew crew = whole_row();
    Survey* survey = object.survey;
    if (job.steps != 0) survey->bounds.cover(given.ballot.points, crew);
    else if (crew.rank == crew.size - 1) survey->middle = middle_of(job.key, given.ballot.points);
    inspect(given.ballot, crew, &survey->tally);
    const bool has_angles = given.rules.bins[0] == 1 && given.last.weights == nullptr;
    for (u32 axis = 0; has_angles && axis < given.rules.axes; ++axis)
        inspect_angles(given.outputs.from_column(2 + axis), crew, &survey->tally);

    u64 heaviest = 0;
    for (u32 row = crew.rank; row < given.ballot.weights.rows; row += crew.size) {
        const double weight = real_at(given.ballot.weights, row);
        if (weight > 0 && isfinite(weight)) heaviest = max(heaviest, u64(__double_as_longlong(weight)));
    }
    heaviest = warp_max(heaviest);
    if (heaviest != 0 && threadIdx.x % 32 == 0) atomicMax(&survey->heaviest, heaviest);
}

// LANES threads pick the bins of as many rows in turn, and then each finishes one of them.
KERNEL draw_circles(Stage job) {
    const Object& object = own_object(job);
    const Predictions& given = object.given;
    const Crew crew = whole_row();
    const u32 lane = threadIdx.x % LANES, last = given.rows() - 1;
    u32 skipped = 0;
    for (u32 row = crew.rank; row / 32 <= last / 32; row += crew.size) {
        const uint2 pair = given.pair(min(row, last));
        auto row_of = [&](u32 turn) { return min(row - lane + turn % LANES, last); };
        Logits next[2] = {given.load(row_of(0), 0), given.load(row_of(0), 1)};
        Pick picks[2] = {};
#pragma unroll 1
        for (u32 turn = 0; turn < LANES; ++turn) {
            const Logits own[2] = {next[0], next[1]};
            next[0] = given.load(row_of(turn + 1), 0), next[1] = given.load(row_of(turn + 1), 1);
            const Pick first = given.pick(job.key, row_of(turn), 0, own[0]);
            const Pick second = given.pick(job.key, row_of(turn), 1, own[1]);
            if (turn == lane) picks[0] = first, picks[1] = second;
        }
        if (row > last) continue;
        const bool fine = job.steps == 0;
        const Drawn along = given.value(row, 0, fine, picks[0]), radius = given.value(row, 1, fine, picks[1]);
        const double heaviest = __longlong_as_double(object.survey->heaviest);
        const Circle circle = given.circle(pair, along, radius, fine, origin_of(job, object), heaviest);
        object.circles.store(row, circle);
        skipped += circle.weight == 0.f;
    }
    skipped = warp_sum(skipped);
    if (skipped != 0 && threadIdx.x % 32 == 0) atomicAdd(&object.survey->tally.skipped, skipped);
}

struct Summary {
    Audit audit;
    double3 origin;
    u64 peak, sums[9];
    Chance chance;
    u32 kept;
    uint3 shape;
    u32 unused;
};
static_assert(sizeof(Summary) == 160, "see src/pose/summary.rs");

DEVICE void add_row(const Predictions& given, u32 row, float3 up, float3 right, u64 (&sums)[9]) {
    auto fixed = [](float value) { return u64(i64(value * 1048576.f)); };
    auto log_size = [&](u32 k) { return given.output(row, given.rules.tail() + 2 + k); };
    const uint2 pair = given.pair(row);
    const float3 logs = {log_size(0), log_size(1), log_size(2)}, normal = normal_at(given.normals, pair.x);
    float3 axis = difference(given.ballot.points, pair.x, pair.y);
    if (!normalise(axis)) return;
    if (fabsf(logs.x) < 30.f && fabsf(logs.y) < 30.f && fabsf(logs.z) < 30.f)
        sums[0] += fixed(logs.x), sums[1] += fixed(logs.y), sums[2] += fixed(logs.z), sums[3] += 1;
    auto part = [&](float x) { return fixed(clamp(x, -1.f, 1.f)); };
    sums[4] += part(normal.x), sums[5] += part(normal.y), sums[6] += part(normal.z);
    const Signs signs = given.signs(row, normal, axis);
    sums[7] += fixed(dot(signs.normal, up) > 0.f ? signs.logits[0] : -signs.logits[0]);
    sums[8] += fixed(dot(signs.normal, right) > 0.f ? signs.logits[1] : -signs.logits[1]);
}

// Reads and clears the tally. A bad angle is in whichever column has one in that row.
DEVICE Audit audit_of(const Object& object) {
    Ballot ballot = object.given.ballot;
    const u64 fault = ~object.survey->tally.first_fault;
    if (fault >> 32 == BAD_ANGLE) {
        const double up = real_at(object.given.outputs.from_column(2), u32(fault));
        ballot.angles = object.given.outputs.from_column(isfinite(up) && !is_angle(up) ? 2 : 3);
    }
    return close_tally(ballot, &object.survey->tally);
}

// Block x adds up run x, and the last to finish posts the round's summary.
KERNEL summarise(Stage job) {
    __shared__ Summary summary;
    const Object& object = own_object(job);
    Ledger* ledger = object.ledger;
    auto won = [&](u32 axis) {
        return job.sphere[job.winners[object.first_winner + min(axis, object.given.rules.axes - 1)]];
    };
    const float3 up = job.winners != nullptr ? won(0) : job.given.axes[0];
    const float3 right = job.winners != nullptr ? won(1) : job.given.axes[1];

    const u32 first = blockIdx.x * object.runs().room();
    const u32 length = job.given.unlisted ? object.runs().room() : ledger->lengths[blockIdx.x];
    const u32 end = min(first + length, object.given.rows());
    u64 sums[9] = {};
    for (u32 place = first + threadIdx.x; place < end; place += blockDim.x)
        add_row(object.given, job.given.unlisted ? place : object.listed[place], up, right, sums);
    add_to(ledger->sums, sums);

    if (!is_last_block(&ledger->finished, RUNS)) return;
    const u32 kept = Shortlist(object.runs()).length();
    if (threadIdx.x < 9) summary.sums[threadIdx.x] = __ldcg(ledger->sums + threadIdx.x);
    if (threadIdx.x == 32) {
        summary.audit = audit_of(object), summary.origin = origin_of(job, object), summary.peak = ledger->peak;
        summary.chance = ledger->chance, summary.kept = kept, summary.shape = object.grid(0).shape;
        summary.unused = ledger->finished = 0;
    }
    post(job.summaries, blockIdx.y * job.mail_stride, summary);
}

// ---- The default chain

// Most candidates fall near the origin, where atomics in global memory would queue up. So each block
// counts a cube of cells there in shared memory.
KERNEL vote_in_fold(Stage job) {
    const Object& object = own_object(job);
    const Crew crew = whole_row();
    const u32 bits = job.window_bits, side = 1 << bits, half = side / 2, cells = side << 2 * bits;
    u32* window = reinterpret_cast<u32*>(shared_memory);
    u32* counts = object.cells;
    for (u32 cell = threadIdx.x; cell < cells / 4; cell += blockDim.x) shared_memory[cell] = {};
    __syncthreads();
    for (u32 row = crew.rank; row < object.given.rows(); row += crew.size) {
        const Circle circle = object.circles.load(row);
        if (!(circle.weight > 0.f)) continue;
        const u32 amount = ceilf(circle.weight * object.units);
        Fold(object.given.rules.grain).walk(circle, [&](u32 x, u32 y, u32 z) {
            const u32 a = x + half, b = y + half, c = z + half;
            if ((a | b | c) < side) atomicAdd(window + ((a << bits | b) << bits | c), amount);
            else atomicAdd(counts + Fold::index(x, y, z), amount);
        });
    }
    __syncthreads();
    for (u32 cell = threadIdx.x; cell < cells; cell += blockDim.x) {
        auto part = [&](u32 axis) { return (cell >> axis * bits) % side - half; };
        if (window[cell] != 0) atomicAdd(counts + Fold::index(part(2), part(1), part(0)), window[cell]);
    }
}

KERNEL find_peak(Stage job) {
    const Object& object = own_object(job);
    u64 peak = 0;
    auto rank_at = [&](u32 cell) { return Fold::rank_at(object.cells, cell); };
    stream<4>(whole_row(), Fold::CELLS, rank_at, [&](u32, u64 rank) { peak = max(peak, rank); });
    peak = block_max(peak);
    if (threadIdx.x == 0) atomicMax(&object.ledger->peak, peak);
}

KERNEL list_near_peak(Stage job) {
    const Object& object = own_object(job);
    const Fold fold(object.given.rules.grain);
    const u64 peak = object.ledger->peak;
    list_rows(object, [&](u32, const Circle& circle) {
        return peak != 0 && circle.passes(fold.unfold(fold.peak_at(peak), circle), fold.reach());
    });
}

KERNEL sample_circles(Stage job) {
    const Object& object = own_object(job);
    const Kept near(object);
    const u32 draw = whole_row().rank;
    if (draw < near.sampled()) object.sample.store(draw, object.circles.load(near.sampled_row(draw, job.key)));
    if (draw == 0) object.ledger->sampled = near.sampled();
}

KERNEL refine_centres(Stage job) {
    const Object& object = own_object(job);
    refine(Centres{object.given.rules, object.sample, object.ledger->peak, object.ledger->sampled}, job.fitting);
}

KERNEL list_near_centre(Stage job) {
    const Object& object = own_object(job);
    const float4 target = target_of(job, object);
    const u32 rows = object.given.rows();
    u32 chance[3] = {};
    list_rows(object, [&](u32 row, const Circle& circle) {
        const Circle stranger = object.circles.load((row + 3 * rows / 8) % rows);
        const Circle shuffled = {circle.start, stranger.along, circle.axis, stranger.radius, circle.weight};
        chance[0] += circle.weight > 0.f;
        chance[1] += (circle.weight > 0.f) & (stranger.weight != 0.f);
        chance[2] += shuffled.passes(xyz(target), target.w) & (stranger.weight != 0.f);
        return circle.passes(xyz(target), target.w);
    });
    add_to(&object.ledger->chance.live, chance);
}

KERNEL cast_cones(Stage job) {
    const Object& object = own_object(job);
    const Predictions& given = object.given;
    const Kept kept(object);
    const bool both = given.rules.axes == 2;
    if (whole_row().rank == 0) object.ledger->sampled = kept.sampled();
    for_each_row(max(kept.sampled(), 1u), [&](u32 draw, bool leads) {
        const u32 row = kept.sampled_row(draw, job.key);
        const Logits first = given.load(row, 2), second = given.load(row, 3);
        const Circle circle = object.circles.load(row);
        const Signs signs = given.signs(row, normal_at(given.normals, given.pair(row).x), circle.axis);
        const Drawn up = given.draw(job.key, row, 2, true, first);
        const Drawn right = both ? given.draw(job.key, row, 3, true, second) : Drawn{};
        if (!leads) return;
        const bool usable = draw < kept.sampled() && is_angle(up.value) && is_angle(right.value);
        const float weight = only_if(usable, circle.weight);
        const u32* symmetric = given.rules.symmetric;
        object.casts[0].store(draw, circle.axis, up, weight, symmetric[0], with(signs.normal, signs.logits[0]));
        object.casts[1].store(draw, circle.axis, right, only_if(both, weight), symmetric[1],
                              with(signs.normal, signs.logits[1]));
    });
}

template <bool AXIAL> DEVICE void score_run(const Stage& job, const Settings& settings, const Field& field, u32 run) {
    if (run * POINTS < settings.points)
        score_points<AXIAL>(field, settings, run, spiral_point(settings, job.spiral, run));
}

// Even blocks serve up, and odd ones right.
KERNEL score_axes(Stage job) {
    const Object& object = own_object(job);
    const u32 axis = blockIdx.x % 2, run = blockIdx.x / 2;
    if (axis >= object.given.rules.axes) return;
    const Field field = object.casts[axis].field(object.ledger->sampled);
    if (object.given.rules.symmetric[axis]) score_run<true>(job, job.axial, field, run);
    else score_run<false>(job, job.directed, field, run);
}

KERNEL refine_axes(Stage job) {
    const Object& object = own_object(job);
    const uint2 points = {job.directed.points, job.axial.points};
    refine(Axes{object.given.rules, object.casts, object.ledger->sampled, points}, job.fitting);
}

// ---- Claims; see src/pose/claims.rs

DEVICE u64 rate_of(u64 record) { return rounded(65536.f * (float(u32(record)) / float(max(u32(record >> 32), 1u)))); }

DEVICE bool is_claimed(const Object& object, u32 point) {
    return 10 * rate_of(object.records[point]) * object.ledger->passes > 3 * object.ledger->rates;
}

KERNEL record_passes(Stage job) {
    const Object& object = own_object(job);
    const float4 target = target_of(job, object);
    const Crew crew = whole_row();
    for (u32 row = crew.rank; row < object.given.rows(); row += crew.size) {
        const Circle circle = object.circles.load(row);
        if (circle.weight > 0.f)
            atomicAdd(object.records + object.given.pair(row).x, 1ull << 32 | circle.passes(xyz(target), target.w));
    }
}

KERNEL add_rates(Stage job) {
    const Object& object = own_object(job);
    const Crew crew = whole_row();
    u64 sums[2] = {};
    for (u32 point = crew.rank; point < object.given.ballot.points.rows; point += crew.size) {
        const u64 record = object.records[point];
        sums[0] += u32(record) * rate_of(record), sums[1] += u32(record);
    }
    add_to(&object.ledger->rates, sums);
}

KERNEL peel(Stage job) {
    const Object& object = own_object(job);
    const float3 centre = xyz(target_of(job, object));
    const Crew crew = whole_row();
    for (u32 row = crew.rank; row < object.given.rows(); row += crew.size) {
        const Circle circle = object.circles.load(row);
        const uint2 pair = object.given.pair(row);
        const bool near = circle.passes(centre, 2.f * object.given.rules.centre_scales.most);
        if (circle.weight > 0.f && (is_claimed(object, pair.x) || is_claimed(object, pair.y) || near))
            object.circles.weights[row] = -circle.weight;
    }
}

KERNEL write_mask(Stage job) {
    const Object& object = own_object(job);
    const Crew crew = whole_row();
    for (u32 point = crew.rank; point < object.given.ballot.points.rows; point += crew.size)
        job.given.mask[point] = is_claimed(object, point);
}

// ---- The classic chain

// A block counts one run of cells in shared memory. If the object has room for the whole grid, several
// blocks share each run's circles and add their counts there; otherwise one takes them all, and keeps
// only its best cell.
KERNEL vote_in_grid(Stage job) {
    const Object& object = own_object(job);
    const Grid grid = object.grid(job.steps);
    const u32 cells = grid.cells();
    if (cells == 0) return;
    const u32 runs = (cells - 1) / job.shared_cells + 1, size = (cells - 1) / runs + 1;
    const u32 shares = cells <= object.room ? max(gridDim.x / runs, 1u) : 1;
    u64 peak = 0;
    for (u32 task = blockIdx.x; task < runs * shares; task += gridDim.x) {
        const u32 first = min(u64(task % runs) * size, u64(cells));
        const Run run = {reinterpret_cast<u32*>(shared_memory), first, min(size, cells - first)};
        for (u32 i = threadIdx.x; i < run.size; i += blockDim.x) run.counts[i] = 0;
        __syncthreads();
        // Rows are dealt by warps, so that every share gets as many.
        const u32 own = (threadIdx.x / 32 * shares + task / runs) * 32 + threadIdx.x % 32;
        for (u32 row = own; row < object.given.rows(); row += shares * blockDim.x) {
            const Circle circle = object.circles.load(row);
            if (circle.weight > 0.f) grid.add(circle, object.units, run);
        }
        __syncthreads();
        for (u32 i = threadIdx.x; i < run.size; i += blockDim.x) {
            if (run.counts[i] == 0) continue;
            if (cells <= object.room) atomicAdd(object.cells + first + i, run.counts[i]);
            else peak = max(peak, rank_of(run.counts[i], first + i));
        }
    }
    peak = warp_max(peak);
    if (peak != 0 && threadIdx.x % 32 == 0) atomicMax(&object.ledger->peak, peak);
}

// Alone, it also turns the counts into votes.
KERNEL find_cell(Stage job) {
    const Object& object = own_object(job);
    const u32 cells = object.grid(job.steps).cells();
    u64 peak = 0;
    stream<4>(whole_row(), cells <= object.room ? cells : 0, [&](u32 cell) { return object.cells[cell]; },
              [&](u32 cell, u32 count) {
                  peak = max(peak, count == 0 ? 0 : rank_of(count, cell));
                  if (job.given.alone) job.given.values[cell] = count / object.units;
              });
    peak = block_max(peak);
    if (threadIdx.x == 0) atomicMax(&object.ledger->peak, peak);
}

KERNEL back_vote(Stage job) {
    const Object& object = own_object(job);
    const Grid grid = object.grid(job.steps);
    const u64 peak = object.ledger->peak;
    const double3 way = job.given.centre - object.survey->bounds.corner();
    const double res = object.given.rules.res;
    const float3 centre = job.given.alone ? narrow({way.x / res, way.y / res, way.z / res})
                          : peak != 0     ? grid.place_of(index_of(peak))
                                          : float3{NAN, NAN, NAN};
    list_rows(object, [&](u32, const Circle& circle) { return grid.keeps(circle, centre); });
}

// Places beyond the subsample get an axis of no length, which the election skips.
KERNEL cast_ballots(Stage job) {
    const Object& object = own_object(job);
    const Predictions& given = object.given;
    const Kept kept(object);
    const u64 most = object.most_sampled;
    for_each_row(most, [&](u32 draw, bool leads) {
        const u32 row = kept.sampled_row(draw, job.key);
        const Logits first = given.load(row, 2), second = given.load(row, 3);
        const uint2 pair = draw < kept.sampled() ? given.pair(row) : uint2{};
        const Drawn up = given.draw(job.key, row, 2, false, first), right = given.draw(job.key, row, 3, false, second);
        if (!leads) return;
        reinterpret_cast<float3*>(object.ballots)[draw] = difference(given.ballot.points, pair.x, pair.y);
        object.ballots[3 * most + draw] = is_angle(up.value) ? up.value : NAN;
        object.ballots[4 * most + draw] = is_angle(right.value) ? right.value : NAN;
    });
}

// Of the listed rows if `rows` is given, and otherwise of all.
KERNEL write_values(Stage job) {
    const Object& object = own_object(job);
    const Predictions& given = object.given;
    const Kept kept(object);
    const bool listed = job.given.rows != nullptr;
    for_each_row(listed ? kept.length() : given.rows(), [&](u32 place, bool leads) {
        const u32 row = listed ? kept.row(place) : place;
        float* values = job.given.values + 9 * u64(place);
#pragma unroll 1
        for (u32 head = 0; head < 4; ++head) {
            const float value = given.draw(job.key, row, head, false, given.load(row, head)).value;
            if (leads) values[head] = value;
        }
        if (!leads) return;
        for (u32 k = 0; k < 5; ++k) values[4 + k] = given.output(row, given.rules.tail() + k);
        if (listed) job.given.rows[place] = row, reinterpret_cast<uint2*>(job.given.pairs)[place] = given.pair(row);
    });
}
