// Elementwise operations. Each thread computes one value of the output.

// The parameters of an operation with two operands. If `other` is shorter than x, it is repeated. `out` may be x.
#define OPERANDS const float *x, size_t count, const float *other, size_t other_count, float *out

template <typename Function>
__device__ void combine(OPERANDS, Function function) {
    const size_t index = thread_index();
    if (index < count) out[index] = function(x[index], other[other_count == count ? index : index % other_count]);
}

KERNEL add(OPERANDS) {
    combine(x, count, other, other_count, out, [](float a, float b) { return a + b; });
}

KERNEL multiply(OPERANDS) {
    combine(x, count, other, other_count, out, [](float a, float b) { return a * b; });
}

KERNEL relu_backward(OPERANDS) {
    combine(x, count, other, other_count, out, [](float dy, float y) { return y > 0.0f ? dy : 0.0f; });
}

KERNEL gelu_backward(OPERANDS) {
    combine(x, count, other, other_count, out, [](float dy, float a) {
        return dy * (normcdff(a) + a * 0.39894228f * expf(-0.5f * a * a));
    });
}

KERNEL relu(const float* x, size_t count, float* out) {
    const size_t index = thread_index();
    if (index < count) out[index] = x[index] < 0.0f ? 0.0f : x[index];
}

KERNEL gelu(const float* x, size_t count, float* out) {
    const size_t index = thread_index();
    if (index < count) out[index] = x[index] * normcdff(x[index]);
}

KERNEL dropout(const float* x, size_t count, size_t seed, size_t threshold, float scale, float* out) {
    const size_t index = thread_index();
    if (index < count) out[index] = x[index] * dropout_factor(seed, index, threshold, scale);
}
