// Layer normalisation. Each warp processes one row.

// The mean of term(0), …, term(count − 1), computed by a warp.
template <typename Term>
__device__ float warp_mean(size_t count, Term term) {
    float sum = 0.0f;
#pragma unroll 8
    for (size_t k = lane(); k < count; k += WARP) sum += term(k);
    return warp_sum(sum) / count;
}

// A row of x, which gives the values of z.
struct Standardised {
    const float* x;
    float mean, inverse_std;

    __device__ Standardised(const float* row, size_t width, float epsilon) : x(row) {
        mean = warp_mean(width, [&](size_t k) { return x[k]; });
        const float variance = warp_mean(width, [&](size_t k) { return (x[k] - mean) * (x[k] - mean); });
        inverse_std = 1.0f / sqrtf(variance + epsilon);
    }

    __device__ float operator[](size_t k) const {
        return (x[k] - mean) * inverse_std;
    }
};

KERNEL layer_norm(const float* x, size_t rows, size_t width, const float* scale, float epsilon, const float* shift,
                  float* __restrict__ y) {
    const size_t row = thread_index() / WARP, start = row * width;
    if (row >= rows) return;
    const Standardised z(x + start, width, epsilon);
    for (size_t k = lane(); k < width; k += WARP) y[start + k] = z[k] * scale[k] + shift[k];
}

// The sum of the rows of `scale_terms` is the gradient of the scale.
KERNEL layer_norm_backward(const float* x, size_t rows, size_t width, const float* scale, float epsilon,
                           const float* dy, float* __restrict__ dx, float* __restrict__ scale_terms) {
    const size_t row = thread_index() / WARP, start = row * width;
    if (row >= rows) return;
    const Standardised z(x + start, width, epsilon);
    const auto dz = [&](size_t k) { return scale[k] * dy[start + k]; };
    const float mean_dz = warp_mean(width, dz);
    const float mean_dz_z = warp_mean(width, [&](size_t k) { return dz(k) * z[k]; });
    for (size_t k = lane(); k < width; k += WARP) {
        dx[start + k] = z.inverse_std * (dz(k) - mean_dz - z[k] * mean_dz_z);
        scale_terms[start + k] = z[k] * dy[start + k];
    }
}
