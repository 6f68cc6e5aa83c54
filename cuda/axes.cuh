// The default chain's axes. src/pose/axes.rs and orientation.rs explain them, and are the same bit for bit.
#pragma once
#include "predictions.cuh"
#include "spiral.cuh"

// One axis's cones, with a normal and a sign logit for each.
struct Cast {
    float4 *axes_and_cosines, *signs, *map;
    float2* sines_and_weights;

    DEVICE Field field(u32 count) const {
        Field field = {{}, axes_and_cosines, sines_and_weights, map};
        field.ballot.drawn = max(count, 1u);
        return field;
    }

    // A `weight` of 0 leaves it empty.
    DEVICE void store(u32 i, float3 axis, Drawn angle, float weight, bool symmetric, float4 sign) const {
        const float2 own = cone_cos_sin(angle.value);
        const float sin = fabsf(own.y), mass = fmaxf(weight * angle.probability * (0.1f / fmaxf(sin, 0.1f)), LIGHTEST);
        field(0).store(i, weight == 0.f ? Cone{} : Cone{axis, symmetric ? fabsf(own.x) : own.x, sin, mass});
        signs[i] = weight == 0.f ? float4{} : sign;
    }
};

struct Axes {
    static constexpr int HESSIAN = 0, SCATTER = 6, MERIT = 12, COUNT = 13, INSIDE = 14, SHUFFLED = 16, BEYOND = 18,
                         SIGN = 20, WHOLE_SIGN = 22;
    static constexpr float APART = 0.9063f, PROMINENCE = 0.7f, ACROSS = 0.06f, RIGHT_SAY = 0.2f;
    static constexpr u32 MIRROR = 6;
    const Rules& rules;
    const Cast (&casts)[2];
    u32 count;
    // Of the spiral: for a directed axis, and for a symmetric one.
    uint2 points;

    DEVICE u32 votes() const { return max(count, 1u); }
    DEVICE Law law() const { return line_law(3.f); }
    DEVICE void conclude(u32, Fit& fit) const { fit.merit = fit.sums[MERIT]; }

    // The peak that is `place`th among the points that are `allowed`. The whole block calls this.
    template <class Allowed> DEVICE bool find_peak(u32 axis, u32 place, Allowed allowed, float3& peak) const {
        const bool axial = rules.symmetric[axis];
        auto load = [&](u32 index) {
            const float4 point = index < (axial ? points.y : points.x) ? casts[axis].map[index] : float4{};
            return allowed(xyz(point)) ? point : float4{};
        };
        float4 own[2] = {load(threadIdx.x), load(threadIdx.x + 1024)};
        for (float floor = 0.f;; --place) {
            auto rank = [&](u32 k) {
                return own[k].w > floor ? rank_of(__float_as_uint(own[k].w), threadIdx.x + 1024 * k) : 0;
            };
            const u64 best = best_rank(max(rank(0), rank(1)));
            if (best == 0) return false;
            peak = xyz(casts[axis].map[index_of(best)]);
            if (place == 0) return true;
            floor = fmaxf(floor, PROMINENCE * __uint_as_float(best >> 32));
            for (float4& point : own) {
                const float cos = dot(peak, xyz(point));
                point.w = only_if(!((axial ? fabsf(cos) : cos) > APART), point.w);
            }
        }
    }

    static DEVICE void set_axes(Fit& fit, float3 up, float3 right) {
        normalise(up);
        right = right - dot(right, up) * up;
        normalise(right);
        fit.vector = up, fit.weakest = right;
    }

    DEVICE void start(u32 slot, Fit& fit) const {
        if (slot > MIRROR) return;
        const float3 normal = slot == MIRROR ? casts[0].field(count).flat_normal(fit.sums) : float3{};
        if (slot == MIRROR && dot(normal, normal) == 0.f) return;
        float3 up, right;
        if (!find_peak(0, slot % MIRROR / 2, [](float3) { return true; }, up)) return;
        auto is_across = [&](float3 point) { return fabsf(dot(up, point)) < ACROSS; };
        if (!(rules.axes == 2 && find_peak(1, slot % 2, is_across, right))) {
            if (slot % 2 != 0) return;
            right = frame_of(up).e;
        }
        if (threadIdx.x != 0) return;
        fit.start({}, 0.f, rules.axis_scales.most);
        set_axes(fit, up, right);
        auto mirrored = [&](float3 v) { return v - (2.f * dot(v, normal)) * normal; };
        if (slot == MIRROR) set_axes(fit, mirrored(fit.vector), mirrored(fit.weakest));
    }

    // What each pass needs of a fit.
    struct View {
        float3 up, right, third;
        float scale, narrowness;

        DEVICE explicit View(const Fit& fit)
            : up(fit.vector), right(fit.weakest), third(cross(right, up)), scale(fit.scale),
              narrowness(1.f / (scale * scale)) {}

        template <int AXIS> DEVICE Frame frame() const {
            return AXIS == 0 ? Frame{third, right, up} : Frame{up, third, right};
        }
    };

    // Adds a cone's Hessian, and returns its gradient and its q.
    template <int AXIS> static DEVICE float4 curve(const Seen& seen, float weight, float narrowness, float* hessian) {
        const float q = __saturatef(1.f - seen.residual * seen.residual * narrowness);
        float own[3] = {};
        seen.curve(weight, q, own);
        hessian[AXIS == 0 ? 0 : 5] += own[0], hessian[AXIS == 0 ? 3 : 4] -= own[1];
        hessian[AXIS == 0 ? 5 : 2] += own[2];
        const float pull = weight * q * q * seen.residual, x = pull * seen.x, y = pull * seen.y;
        return AXIS == 0 ? float4{x, 0.f, -y, q} : float4{0.f, -y, x, q};
    }

    template <int AXIS> DEVICE void climb(const View& view, Cone cone, float* sums) const {
        const float weight = cone.weight * (AXIS == 0 ? 1.f : RIGHT_SAY);
        const Seen seen(cone, view.frame<AXIS>(), rules.symmetric[AXIS]);
        const float4 pull = curve<AXIS>(seen, weight, view.narrowness, sums + at::HESSIAN);
        add_vector(xyz(pull), sums + at::GRADIENT);
        add_window(weight, pull.w, sums);
    }

    DEVICE void climbing_sums(const Fit& fit, Span span, float* out) const {
        const View view(fit);
        const Field ups = casts[0].field(count), rights = casts[1].field(count);
        struct Both {
            Cone up, right;
        };
        // The two share their axis.
        auto load = [&](u32 i) {
            Both both = {ups.load(i), rights.load(i)};
            both.right.axis = both.up.axis;
            return both;
        };
        add_up<at::END, 2>(span, out, load, [&](Both both, float* sums) {
            climb<0>(view, both.up, sums), climb<1>(view, both.right, sums);
        });
    }

    DEVICE Scales advance(Fit& fit, float3 step) const {
        const View view(fit);
        set_axes(fit, view.up + (step.x * view.third - step.z * view.right),
                 view.right + (step.z * view.up - step.y * view.third));
        return rules.axis_scales.narrowing(law(), fit);
    }

    template <int AXIS> DEVICE void assess(const View& view, float widest, u32 i, float* sums) const {
        const Field field = casts[AXIS].field(count);
        const Cone cone = field.load(i), next = field.load(min(i + 1, votes() - 1));
        const float4 sign = __ldg(casts[AXIS].signs + i);
        const Seen seen(cone, view.frame<AXIS>(), rules.symmetric[AXIS]);
        const float weight = cone.weight * (AXIS == 0 ? 1.f : RIGHT_SAY);
        const float3 pull = xyz(curve<AXIS>(seen, weight, view.narrowness, sums + HESSIAN));
        add_product(0.5f * pull, pull, sums + SCATTER);
        const float broad = __saturatef(1.f - seen.residual * seen.residual * widest);
        sums[MERIT] += cone.weight * broad * broad * broad;

        const float one = only_if(cone.weight > 0.f, 1.f), band = 0.5f * view.scale, off = fabsf(seen.residual);
        sums[INSIDE + AXIS] += only_if(off < band, one);
        sums[SHUFFLED + AXIS] += only_if(fabsf(seen.against(next.weight > 0.f ? next : cone)) < band, one);
        sums[BEYOND + AXIS] += only_if((off >= view.scale) & (off < 3.f * band), one);
        sums[SIGN + AXIS] += fused_dot(xyz(sign), view.frame<AXIS>().d) > 0.f ? sign.w : -sign.w;
        sums[WHOLE_SIGN + AXIS] += fabsf(sign.w);
        if (AXIS == 0) sums[COUNT] += one;
    }

    DEVICE void final_sums(const Fit& fit, Span span, float* out) const {
        const View view(fit);
        const float widest = 1.f / (rules.axis_scales.most * rules.axis_scales.most);
        add_up<SUMS, 1>(span, out, [](u32 i) { return i; }, [&](u32 i, float* sums) {
            assess<0>(view, widest, i, sums), assess<1>(view, widest, i, sums);
        });
    }
};
