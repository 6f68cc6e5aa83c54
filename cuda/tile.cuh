// Layers of a network on one warp's 32 rows, in shared memory. src/network/cpu.rs is the same, bit for bit.
#pragma once
#include "common.cuh"

struct Dense {
    u32 start, inputs, outputs, norm;

    DEVICE u32 stride() const { return (outputs + 31) / 32 * 32; }
};

// A line holds one input or output of every row. The padding keeps lanes that read down a row off one bank.
constexpr u32 PITCH = 36;

struct Tile {
    float* lines;

    DEVICE float& at(u32 line, u32 row) const { return lines[line * PITCH + row]; }
    DEVICE float& own(u32 line) const { return at(line, threadIdx.x % 32); }

    // Sets this to the layer's outputs for `x`, or with ADD adds them. A lane takes four rows and eight
    // outputs, so three loads feed 32 multiply-adds.
    template <bool ADD, bool RECTIFY = false> DEVICE void apply(const float* weights, Dense layer, Tile x) const {
        const u32 row = threadIdx.x % 8 * 4, quads = layer.stride() / 4;
        __syncwarp();
        for (u32 first = threadIdx.x % 32 / 8 * 8; first < layer.outputs; first += 32) {
            const float4* column = reinterpret_cast<const float4*>(weights + layer.start + first);
            auto for_each_output = [&](u32 line, auto use) {
                const float4 a = __ldg(column + line * quads), b = __ldg(column + line * quads + 1);
                use(0, a.x), use(1, a.y), use(2, a.z), use(3, a.w), use(4, b.x), use(5, b.y), use(6, b.z), use(7, b.w);
            };
            float4 sums[8];
            for_each_output(0, [&](int k, float bias) { sums[k] = {bias, bias, bias, bias}; });
#pragma unroll 4
            for (u32 input = 0; input < layer.inputs; ++input) {
                const float4 v = reinterpret_cast<const float4&>(x.at(input, row));
                for_each_output(input + 1, [&](int k, float w) {
                    float4& s = sums[k];
                    s = {fmaf(w, v.x, s.x), fmaf(w, v.y, s.y), fmaf(w, v.z, s.z), fmaf(w, v.w, s.w)};
                });
            }
#pragma unroll
            for (int k = 0; k < 8; ++k) {
                float4 &out = reinterpret_cast<float4&>(at(first + k, row)), s = sums[k];
                if (RECTIFY) s = {rectified(s.x), rectified(s.y), rectified(s.z), rectified(s.w)};
                if (first + k >= layer.outputs) break;
                out = ADD ? float4{out.x + s.x, out.y + s.y, out.z + s.z, out.w + s.w} : s;
            }
        }
        __syncwarp();
    }

    static DEVICE float rectified(float x) { return x > 0.f ? x : 0.f; }

    // A lane takes a row.
    template <bool RECTIFY> DEVICE void layer_norm(const float* weights, Dense layer) const {
        const float per_output = 1.f / layer.outputs;
        float mean = 0.f, spread = 0.f;
#pragma unroll 8
        for (u32 line = 0; line < layer.outputs; ++line) mean += own(line);
        mean *= per_output;
#pragma unroll 8
        for (u32 line = 0; line < layer.outputs; ++line) spread = fmaf(own(line) - mean, own(line) - mean, spread);
        spread = 1.f / sqrtf(spread * per_output + 1e-5f);
        const float *gains = weights + layer.norm, *biases = gains + layer.stride();
#pragma unroll 8
        for (u32 line = 0; line < layer.outputs; ++line) {
            const float y = fmaf((own(line) - mean) * spread, __ldg(gains + line), __ldg(biases + line));
            own(line) = RECTIFY ? rectified(y) : y;
        }
        __syncwarp();
    }
};

// A network's last layer, for single outputs of single rows.
struct LastLayer {
    // Null if there is none.
    const float* weights;
    u32 inputs, stride;

    // Works out the N outputs that `column` names.
    template <int N, class Column> DEVICE void apply(const float* hidden, Column column, float (&sums)[N]) const {
#pragma unroll
        for (int k = 0; k < N; ++k) sums[k] = __ldg(weights + column(k));
#pragma unroll 4
        for (u32 input = 0; input < inputs; ++input) {
            const float x = hidden[input];
#pragma unroll
            for (int k = 0; k < N; ++k) sums[k] = fmaf(__ldg(weights + (input + 1) * stride + column(k)), x, sums[k]);
        }
    }

    DEVICE float output(const float* hidden, u32 column) const {
        float sum[1];
        apply(hidden, [&](int) { return column; }, sum);
        return sum[0];
    }
};
