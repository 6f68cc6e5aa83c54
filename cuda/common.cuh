// Vectors, block-wide helpers and the mailbox through which answers reach the host.
//
// Whatever decides a count is written as single IEEE operations in a fixed order, and src/math.rs
// repeats that order. Contraction is off, so multiply-adds are fused only where `fmaf` says so.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define DEVICE __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(1024, 1)

// The shared memory whose size the launch chooses.
extern __shared__ uint4 shared_memory[];

// Stands for a row that there is not.
constexpr u32 NONE = ~0u;

// Vectors shorter than this have no direction.
constexpr float TINY = 1e-7f;

DEVICE float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DEVICE float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }
DEVICE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

DEVICE float3 cross(float3 a, float3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// Scales `v` to length 1. False if it is too short or not finite.
DEVICE bool normalise(float3& v) {
    if (isinf(dot(v, v))) v = 0x1p-66f * v;
    float length = sqrtf(dot(v, v));
    v = {v.x / length, v.y / length, v.z / length};
    return length >= TINY && isfinite(length);
}

// The threads of a block that share a loop, and this thread's place among them.
struct Crew {
    u32 rank, size;
};

DEVICE Crew whole_block() { return {threadIdx.x, blockDim.x}; }
DEVICE Crew whole_row() { return {blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x}; }

// Calls use(i, load(i)) for this thread's share of 0..count, with DEPTH loads in flight. A merely
// unrolled loop would test its bound between the loads, and wait for each one in turn.
// `count + DEPTH * crew.size` must fit in 32 bits.
template <int DEPTH, class Load, class Use> DEVICE void stream(Crew crew, u32 count, Load load, Use use) {
    for (u32 start = crew.rank; start < count; start += DEPTH * crew.size) {
        decltype(load(0u)) values[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) values[k] = load(min(start + k * crew.size, count - 1));
#pragma unroll
        for (int k = 0; k < DEPTH; ++k)
            if (start + k * crew.size < count) use(start + k * crew.size, values[k]);
    }
}

// A read of shared memory that the compiler may not hoist out of a loop.
DEVICE float4 read_again(const float4* shared) {
    float4 v;
    asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "r"(u32(__cvta_generic_to_shared(shared))));
    return v;
}

DEVICE u64 warp_max(u64 value) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value = max(value, __shfl_xor_sync(~0u, value, lanes));
    return value;
}

// The largest `value` in the block. Every thread calls it, with a barrier between two calls.
DEVICE u64 block_max(u64 value) {
    __shared__ u64 of_warp[32];
    u32 lane = threadIdx.x % 32;
    value = warp_max(value);
    if (lane == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_max(lane < blockDim.x / 32 ? of_warp[lane] : 0);
}

template <class T> DEVICE T warp_sum(T value) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
    return value;
}

// The sum of `value` over this lane and those before it, in groups of WIDTH.
template <int WIDTH> DEVICE u32 running_sum(u32 value) {
#pragma unroll
    for (int lanes = 1; lanes < WIDTH; lanes *= 2) {
        const u32 earlier = __shfl_up_sync(~0u, value, lanes, WIDTH);
        value += threadIdx.x % WIDTH >= lanes ? earlier : 0;
    }
    return value;
}

// Where this thread's entry goes in a list of those that are `kept`, in the threads' order. `length` is
// the list's, and grows. Every thread calls it.
DEVICE u32 append(bool kept, u32& length) {
    __shared__ u32 of_warp[32];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, flags = __ballot_sync(~0u, kept);
    if (lane == 0) of_warp[warp] = __popc(flags);
    __syncthreads();
    const u32 ends = running_sum<32>(lane < blockDim.x / 32 ? of_warp[lane] : 0);
    const u32 place = length + __shfl_sync(~0u, ends, warp, 32) - __popc(flags >> lane);
    length += __shfl_sync(~0u, ends, 31, 32);
    __syncthreads();
    return place;
}

// True in the last of `blocks` blocks to get here. It sees what the others wrote if it reads past
// its own cache, with __ldcg.
DEVICE bool is_last_block(u32* finished, u32 blocks) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicAdd(finished, 1u) == blocks - 1;
    }
    return __syncthreads_or(last);
}

// The same without the fence, for blocks that need nothing from each other. It leaves `arrivals` zero.
DEVICE bool is_last_member(u32* arrivals, u32 members) {
    return __syncthreads_or(threadIdx.x == 0 && atomicInc(arrivals, members - 1) == members - 1);
}

// A word of pinned host memory: 32 bits of payload and a bit that says it has arrived. The host
// waits for every word's bit, so no system-wide fence is needed to put the words in order.
using Mail = u64;

// Sends `letter`, which is in shared memory, as the `slot`th of its kind. Every thread calls it.
// The host may reuse the workspace once it has the letter, so the block's writes go first. That takes half a
// microsecond, which a block can save if it has read back all that it wrote, or used its atomics' results.
template <class Letter> DEVICE void post(Mail* mailbox, u32 slot, const Letter& letter, bool has_written = true) {
    constexpr u32 WORDS = sizeof(Letter) / 4;
    __syncthreads();
    if (threadIdx.x < WORDS) {
        u32 word = reinterpret_cast<const u32*>(&letter)[threadIdx.x];
        if (has_written) __threadfence();
        static_cast<volatile Mail*>(mailbox)[u64(slot) * WORDS + threadIdx.x] = 1ull << 32 | word;
    }
}

// The inputs of a launch. A single item travels with the parameters, which saves a copy.
template <class Item> struct Batch {
    Item only;
    const Item* all;
};

// Copies an item to shared memory. Every thread calls it.
template <class Item> DEVICE void fetch(const Batch<Item>& batch, u32 index, Item& item) {
    if (batch.all == nullptr) {
        // Each 64 bytes of the parameters are a miss in the constant cache, so each go to another warp.
#pragma unroll
        for (u32 word = 0; word < sizeof(Item) / 8; word += 8) {
            if (threadIdx.x != min(4 * word, blockDim.x - 32)) continue;
#pragma unroll
            for (u32 k = word; k < min(word + 8, u32(sizeof(Item) / 8)); ++k)
                reinterpret_cast<u64*>(&item)[k] = reinterpret_cast<const u64*>(&batch.only)[k];
        }
    } else if (threadIdx.x < sizeof(Item) / 8) {
        reinterpret_cast<u64*>(&item)[threadIdx.x] = reinterpret_cast<const u64*>(batch.all + index)[threadIdx.x];
    }
    __syncthreads();
}
