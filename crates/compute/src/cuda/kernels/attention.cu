// Self-attention in tiles, with a running softmax (Dao et al. 2022), so that p is never stored.
//
// Each block owns TILE consecutive tokens of one text, for one head, and visits the other tokens one tile at a time.
// A warp owns OWN_ROWS of the block's tokens. In the scores, each lane stands for one of the visited tokens.

#define TILE 32
#define MAX_HEAD_SIZE 64
#define OWN_ROWS 8
#define MASKED -1e30f

// tiles: for each tile, its text's number, first token and length, and the tile's position in that text.
#define ATTENTION_SETTINGS \
    const u32 *tiles, size_t heads, size_t size, size_t reach, size_t seed, size_t threshold, float dropout_scale

// The vectors of TILE tokens, filled up with zeros. The padding puts the rows in different memory banks.
struct __align__(16) Tile {
    float rows[TILE][MAX_HEAD_SIZE + 4];
};

// A thread's share of the vectors of its warp's tokens: every WARP-th dimension.
typedef float OwnVectors[OWN_ROWS][MAX_HEAD_SIZE / WARP];

// The work of one block.
struct Head {
    u32 number, size, width;
    u32 start, length, first_own;
    u32 reach, seed, threshold;
    float dropout_scale, score_scale;

    __device__ Head(ATTENTION_SETTINGS) : size(size), threshold(threshold), dropout_scale(dropout_scale) {
        const u32* tile = tiles + blockIdx.x / heads * 4;
        number = blockIdx.x % heads;
        width = heads * size;
        start = tile[1];
        length = tile[2];
        first_own = tile[3];
        this->reach = min(reach, (size_t)length);
        this->seed = hash(seed, tile[0] * heads + number);
        score_scale = 1.0f / sqrtf(size);
    }

    __device__ u32 own(u32 row) const {
        return first_own + warp() * OWN_ROWS + row;
    }

    __device__ bool sees(u32 query, u32 key) const {
        return query < length && key < length && max(query, key) - min(query, key) <= reach;
    }

    __device__ float dropout(u32 query, u32 key) const {
        return dropout_factor(seed, query * length + key, threshold, dropout_scale);
    }

    // Where a token's vector starts, in a matrix whose rows have `parts` vectors for each head.
    __device__ size_t offset(u32 position, u32 parts, u32 part) const {
        return ((size_t)(start + position) * parts + part) * width + number * size;
    }

    // Where a token's statistics are, in a matrix with a column for each head.
    __device__ size_t statistics_offset(u32 position) const {
        return (size_t)(start + position) * (width / size) + number;
    }

    __device__ void load(Tile& tile, u32 first, const float* matrix, u32 parts, u32 part) const {
#pragma unroll 8
        for (u32 index = threadIdx.x; index < TILE * MAX_HEAD_SIZE; index += blockDim.x) {
            const u32 row = index / MAX_HEAD_SIZE, d = index % MAX_HEAD_SIZE;
            tile.rows[row][d] = first + row < length && d < size ? matrix[offset(first + row, parts, part) + d] : 0.0f;
        }
    }

    __device__ __forceinline__ void store(const OwnVectors& vectors, float* matrix, u32 parts, u32 part) const {
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) {
#pragma unroll
            for (u32 k = 0; k < MAX_HEAD_SIZE / WARP; k++) {
                const u32 d = k * WARP + lane();
                if (own(row) < length && d < size) matrix[offset(own(row), parts, part) + d] = vectors[row][k];
            }
        }
    }

    // For each tile within reach, calls `load` with its first position, and then `visit` with this lane's position.
    template <typename Load, typename Visit>
    __device__ __forceinline__ void each_tile(Load load, Visit visit) const {
        const u32 end = min(first_own + TILE + reach, length);
        for (u32 first = first_own - min(reach, first_own); first < end; first += TILE) {
            __syncthreads();
            load(first);
            __syncthreads();
            visit(first + lane());
        }
    }

    // The dot product of each of the warp's rows of `own` with this lane's row of `visited`.
    __device__ __forceinline__ void dots(float (&products)[OWN_ROWS], const Tile& own, const Tile& visited) const {
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) products[row] = 0.0f;
        for (u32 d = 0; d < size; d += 4) {
            const float4 b = *(const float4*)&visited.rows[lane()][d];
#pragma unroll
            for (u32 row = 0; row < OWN_ROWS; row++) {
                add_dot(products[row], *(const float4*)&own.rows[warp() * OWN_ROWS + row][d], b);
            }
        }
    }
};

// Adds to each of the warp's vectors the rows of `visited`, each times the weight that its lane holds.
__device__ __forceinline__ void add_weighted(OwnVectors& sums, const float (&weights)[OWN_ROWS], const Tile& visited) {
    __shared__ __align__(16) float shared_weights[TILE][TILE];
    __syncwarp();
#pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row++) shared_weights[warp() * OWN_ROWS + row][lane()] = weights[row];
    __syncwarp();
#pragma unroll 1
    for (u32 j = 0; j < TILE; j += 4) {
#pragma unroll
        for (u32 k = 0; k < MAX_HEAD_SIZE / WARP; k++) {
            const u32 d = k * WARP + lane();
            const float4 column =
                make_float4(visited.rows[j][d], visited.rows[j + 1][d], visited.rows[j + 2][d], visited.rows[j + 3][d]);
#pragma unroll
            for (u32 row = 0; row < OWN_ROWS; row++) {
                add_dot(sums[row][k], *(const float4*)&shared_weights[warp() * OWN_ROWS + row][j], column);
            }
        }
    }
}

// The softmax of one query's scores, which arrive one tile at a time.
struct RunningSoftmax {
    float largest = MASKED;
    // This lane's part of the denominator.
    float sum = 0.0f;

    // Returns this lane's numerator. All earlier numerators must be multiplied by `correction`.
    __device__ float add(float score, bool is_visible, float& correction) {
        const float new_largest = fmaxf(largest, warp_max(is_visible ? score : MASKED));
        const float numerator = is_visible ? expf(score - new_largest) : 0.0f;
        correction = expf(largest - new_largest);
        largest = new_largest;
        sum = sum * correction + numerator;
        return numerator;
    }
};

KERNEL attention(ATTENTION_SETTINGS, const float* input, float* output) {
    __shared__ Tile queries, keys, values;
    const Head head(tiles, heads, size, reach, seed, threshold, dropout_scale);
    head.load(queries, head.first_own, input, 3, 0);
    const auto load = [&](u32 first) {
        head.load(keys, first, input, 3, 1);
        head.load(values, first, input, 3, 2);
    };
    RunningSoftmax softmax[OWN_ROWS];
    OwnVectors y = {};
    head.each_tile(load, [&](u32 key) {
        float p[OWN_ROWS];
        head.dots(p, queries, keys);
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) {
            float correction;
            p[row] = softmax[row].add(p[row] * head.score_scale, head.sees(head.own(row), key), correction);
            p[row] *= head.dropout(head.own(row), key);
            for (float& value : y[row]) value *= correction;
        }
        add_weighted(y, p, values);
    });
#pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row++) {
        const float denominator = warp_sum(softmax[row].sum);
        for (float& value : y[row]) value /= denominator;
    }
    head.store(y, output, 1, 0);
}

// The gradient of the queries. For each token and head, `statistics` gets log Σ exp(score) and Σ p ∘ dp.
KERNEL attention_backward_queries(ATTENTION_SETTINGS, const float* input, const float* dy, float2* statistics,
                                  float* d_input) {
    __shared__ Tile queries, d_outputs, keys, values;
    const Head head(tiles, heads, size, reach, seed, threshold, dropout_scale);
    head.load(queries, head.first_own, input, 3, 0);
    head.load(d_outputs, head.first_own, dy, 1, 0);
    const auto load = [&](u32 first) {
        head.load(keys, first, input, 3, 1);
        head.load(values, first, input, 3, 2);
    };
    float scores[OWN_ROWS], dp[OWN_ROWS];
    RunningSoftmax softmax[OWN_ROWS];
    float mean_dp[OWN_ROWS] = {};
    head.each_tile(load, [&](u32 key) {
        head.dots(scores, queries, keys);
        head.dots(dp, d_outputs, values);
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) {
            float correction;
            const float p = softmax[row].add(scores[row] * head.score_scale, head.sees(head.own(row), key), correction);
            mean_dp[row] = mean_dp[row] * correction + p * dp[row] * head.dropout(head.own(row), key);
        }
    });

    float log_denominators[OWN_ROWS];
#pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row++) {
        const float denominator = warp_sum(softmax[row].sum);
        log_denominators[row] = softmax[row].largest + logf(denominator);
        mean_dp[row] = warp_sum(mean_dp[row]) / denominator;
        if (lane() == 0 && head.own(row) < head.length) {
            statistics[head.statistics_offset(head.own(row))] = make_float2(log_denominators[row], mean_dp[row]);
        }
    }

    OwnVectors dq = {};
    head.each_tile(load, [&](u32 key) {
        head.dots(scores, queries, keys);
        head.dots(dp, d_outputs, values);
        float ds[OWN_ROWS];
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) {
            const float p = expf(scores[row] * head.score_scale - log_denominators[row]);
            const float centred_dp = dp[row] * head.dropout(head.own(row), key) - mean_dp[row];
            ds[row] = head.sees(head.own(row), key) ? p * centred_dp * head.score_scale : 0.0f;
        }
        add_weighted(dq, ds, keys);
    });
    head.store(dq, d_input, 3, 0);
}

// The gradients of the keys and of the values. Here a block owns keys, and visits queries.
KERNEL attention_backward_keys(ATTENTION_SETTINGS, const float* input, const float* dy, const float2* statistics,
                               float* d_input) {
    __shared__ Tile queries, d_outputs, keys, values;
    const Head head(tiles, heads, size, reach, seed, threshold, dropout_scale);
    head.load(keys, head.first_own, input, 3, 1);
    head.load(values, head.first_own, input, 3, 2);
    const auto load = [&](u32 first) {
        head.load(queries, first, input, 3, 0);
        head.load(d_outputs, first, dy, 1, 0);
    };
    OwnVectors dk = {}, dv = {};
    head.each_tile(load, [&](u32 query) {
        const float2 of_query = statistics[head.statistics_offset(min(query, head.length - 1))];
        const float log_denominator = of_query.x, mean_dp = of_query.y;
        float scores[OWN_ROWS], dp[OWN_ROWS], ds[OWN_ROWS], kept_p[OWN_ROWS];
        head.dots(scores, keys, queries);
        head.dots(dp, values, d_outputs);
#pragma unroll
        for (u32 row = 0; row < OWN_ROWS; row++) {
            const bool is_visible = head.sees(query, head.own(row));
            const float p = is_visible ? expf(scores[row] * head.score_scale - log_denominator) : 0.0f;
            const float dropout = head.dropout(query, head.own(row));
            kept_p[row] = p * dropout;
            ds[row] = p * (dp[row] * dropout - mean_dp) * head.score_scale;
        }
        add_weighted(dk, ds, queries);
        add_weighted(dv, kept_p, d_outputs);
    });
    head.store(dk, d_input, 3, 1);
    head.store(dv, d_input, 3, 2);
}
