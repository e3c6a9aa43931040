// Operations that combine or rearrange rows. Except in `sum_rows`, each thread computes one value of the output.

// out = sparse · x. The sparse matrix is one list in CSR format: `rows` + 1 offsets, then all entries, each as its
// column and the bits of its value.
KERNEL sparse_matmul(const u32* sparse, size_t rows, const float* x, size_t width, float* out) {
    const size_t index = thread_index(), row = index / width, column = index % width;
    if (row >= rows) return;
    const u32* entries = sparse + rows + 1;
    const size_t end = sparse[row + 1];
    float sum = 0.0f;
#pragma unroll 8
    for (size_t entry = sparse[row]; entry < end; entry++) {
        sum += __uint_as_float(entries[2 * entry + 1]) * x[entries[2 * entry] * width + column];
    }
    out[index] = sum;
}

// Each block sums WARP columns. Its warps take the rows in turn.
KERNEL sum_rows(const float* x, size_t rows, size_t width, float* out) {
    const u32 warps = MAX_BLOCK_SIZE / WARP;
    __shared__ float sums[warps][WARP];
    const size_t column = (size_t)blockIdx.x * WARP + lane();
    float sum = 0.0f;
    if (column < width) {
#pragma unroll 16
        for (size_t row = warp(); row < rows; row += warps) sum += x[row * width + column];
    }
    sums[warp()][lane()] = sum;
    __syncthreads();
    if (warp() > 0 || column >= width) return;
    for (u32 other = 1; other < warps; other++) sum += sums[other][lane()];
    out[column] = sum;
}

// For each segment of rows starts[i] .. starts[i + 1] and each column, the first row with the largest value.
KERNEL segment_argmax(const u32* starts, size_t segments, const float* x, size_t width, u32* out) {
    const size_t index = thread_index(), segment = index / width, column = index % width;
    if (segment >= segments) return;
    const u32 end = starts[segment + 1];
    u32 best = starts[segment];
    float largest = x[best * width + column];
#pragma unroll 8
    for (u32 row = best + 1; row < end; row++) {
        const float value = x[row * width + column];
        if (value > largest || isnan(value)) {
            largest = value;
            best = row;
        }
    }
    out[index] = best;
}

// out[i][j] = x[rows[i][j]][j]. The host does not see `rows`, so they are checked here.
KERNEL gather(const u32* rows, size_t count, size_t height, size_t width, const float* x, float* out) {
    const size_t index = thread_index();
    if (index < count) out[index] = rows[index] < height ? x[rows[index] * width + index % width] : 0.0f;
}

// out[rows[i][j]][j] = x[i][j].
KERNEL scatter(const u32* rows, size_t count, size_t height, size_t width, const float* x, float* out) {
    const size_t index = thread_index();
    if (index < count && rows[index] < height) out[rows[index] * width + index % width] = x[index];
}

// Copies a matrix with any strides into the columns of `out` that start at `first_column`.
KERNEL copy_matrix(const float* x, size_t rows, size_t width, size_t row_stride, size_t column_stride, float* out,
                   size_t out_width, size_t first_column) {
    const size_t index = thread_index(), row = index / width, column = index % width;
    if (row < rows) out[row * out_width + first_column + column] = x[row * row_stride + column * column_stride];
}
