// Definitions that all kernels share. A kernel's formulas are in the file of the same name in compute/ops.
//
// Matrices are row-major. A result never depends on the order in which threads run: a sum of floats has a fixed order,
// and atomic sums are integers.

typedef unsigned int u32;
typedef unsigned long long u64;
// A fixed-point number with 32 fractional bits.
typedef long long fixed;

// A test checks that the host has the same value for each constant that it shares with the kernels.
#define WARP 32
#define MAX_BLOCK_SIZE 512
// An index that refers to no row.
#define NO_ROW 4294967295

#define KERNEL extern "C" __global__ void __launch_bounds__(MAX_BLOCK_SIZE)
// A kernel whose block may take all the registers of a multiprocessor.
#define WIDE_KERNEL extern "C" __global__ void __launch_bounds__(MAX_BLOCK_SIZE, 1)
#define ALL_LANES 0xffffffffu
#define FIXED_ONE 4294967296.0f

// This thread's index in the whole grid.
__device__ size_t thread_index() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ u32 lane() {
    return threadIdx.x % WARP;
}

// This warp's index in its block.
__device__ u32 warp() {
    return threadIdx.x / WARP;
}

// The sum over a warp. All threads of the warp must call this, and they all get exactly the same result.
__device__ float warp_sum(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    }
    return value;
}

__device__ float warp_max(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

// The sum over a block. All its threads must call this, and only once.
__device__ float block_sum(float value) {
    __shared__ float sums[MAX_BLOCK_SIZE / WARP];
    value = warp_sum(value);
    if (lane() == 0) sums[warp()] = value;
    __syncthreads();
    return warp_sum(lane() < blockDim.x / WARP ? sums[lane()] : 0.0f);
}

// Adds to a sum that other threads add to at the same time.
__device__ void add_atomically(fixed* sum, float value) {
    if (value != 0.0f) atomicAdd((u64*)sum, (u64)__float2ll_rn(value * FIXED_ONE));
}

__device__ float to_float(fixed value) {
    return (float)value / FIXED_ONE;
}

__device__ void add_dot(float& sum, float4 a, float4 b) {
    sum = fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, fmaf(a.w, b.w, sum))));
}

__device__ float sigmoid(float x) {
    return 1.0f / (1.0f + expf(-x));
}

// The same pseudo-random numbers as in ops/elementwise.rs.
__device__ u32 hash(u32 seed, u32 counter) {
    u32 bits = (counter * 0x9e3779b9u) ^ seed;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

// What dropout multiplies the value at an index by.
__device__ float dropout_factor(u32 seed, u32 index, u32 threshold, float scale) {
    return hash(seed, index) < threshold ? 0.0f : scale;
}
