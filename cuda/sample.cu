// Random permutations, and packed copies of an array's rows in permuted order.
// Each thread evaluates the permutation for itself, so there is no sort and no scratch memory.
#include "random.cuh"

struct Shuffle {
    Permutation order;
    u32* out;
    u64 kept;
};
static_assert(sizeof(Shuffle) == 40, "see src/sample/cuda.rs");

KERNEL randperm(Shuffle job) {
    u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < job.kept) job.out[index] = permuted(job.order, index);
}

// `shape` is the output's; `strides` are the input's, in bytes.
struct Gather {
    Permutation order;
    const char* data;
    void* out;
    i64 strides[4];
    u32 shape[4];
    u32 elements, element_size;
};
static_assert(sizeof(Gather) == 96, "see src/sample/cuda.rs");

KERNEL gather(Gather job) {
    u32 element = blockIdx.x * blockDim.x + threadIdx.x;
    if (element >= job.elements) return;
    const char* from = job.data;
    u32 row = element;
#pragma unroll
    for (int axis = 3; axis > 0; --axis) {
        from += row % job.shape[axis] * job.strides[axis];
        row /= job.shape[axis];
    }
    from += permuted(job.order, row) * job.strides[0];
    with_unsigned(job.element_size, [&](auto type) {
        using T = decltype(type);
        static_cast<T*>(job.out)[element] = *reinterpret_cast<const T*>(from);
    });
}
