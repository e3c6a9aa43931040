// A round of skip-gram. The table has the input vectors of all words, followed by their output vectors.

// The number of targets that are processed together.
#define TARGETS 6
#define MAX_WINDOW 100
#define SKIPGRAM_WARPS 4

// The first word whose threshold is above `number`, or else the last word.
__device__ u32 sample_word(const u32* thresholds, u32 vocabulary, u32 number) {
    u32 low = 0, high = vocabulary - 1;
    while (low < high) {
        const u32 middle = (low + high) / 2;
        if (thresholds[middle] <= number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// Each warp processes one centre word. It adds to the `changes` of the rows that it uses, and marks them in `touched`.
KERNEL skipgram_changes(const u32* __restrict__ words, size_t word_count, const u32* __restrict__ thresholds,
                        size_t vocabulary, size_t window, size_t negative, size_t seed, const float* __restrict__ table,
                        size_t dim, fixed* changes, u32* touched) {
    __shared__ float errors_of_warps[SKIPGRAM_WARPS][2 * MAX_WINDOW + 1][TARGETS];
    const auto errors = errors_of_warps[warp()];
    const u32 centre = thread_index() / WARP;
    if (centre >= word_count || words[centre] == NO_ROW) return;
    const u32 first_counter = centre * (negative + 1);
    const u32 radius = 1 + hash(seed, first_counter) % (u32)window;
    u32 first = centre, last = centre;
    while (centre - first < radius && first > 0 && words[first - 1] != NO_ROW) first--;
    while (last - centre < radius && last + 1 < word_count && words[last + 1] != NO_ROW) last++;
    if (first == last) return;
    // Every context word has a neighbour, so it gets here as a centre word too.
    if (lane() == 0) touched[words[centre]] = 1;

    for (u32 first_target = 0; first_target <= negative; first_target += TARGETS) {
        // Each of the first lanes draws one target. Target 0 is the centre word.
        const u32 number = first_target + lane();
        u32 target = words[centre];
        if (number > 0 && number <= negative && lane() < TARGETS) {
            target = sample_word(thresholds, vocabulary, hash(seed, first_counter + number));
        }
        const bool is_used = number == 0 || target != words[centre];
        if (is_used) touched[vocabulary + target] = 1;
        const u32 used_targets = __ballot_sync(ALL_LANES, is_used);
        size_t ys[TARGETS];
#pragma unroll
        for (u32 k = 0; k < TARGETS; k++) ys[k] = (vocabulary + __shfl_sync(ALL_LANES, target, k)) * dim;

        for (u32 position = first; position <= last; position++) {
            if (position == centre) continue;
            const float* x = table + words[position] * dim;
            float scores[TARGETS] = {};
#pragma unroll 2
            for (u32 d = lane(); d < dim; d += WARP) {
#pragma unroll
                for (u32 k = 0; k < TARGETS; k++) scores[k] += x[d] * table[ys[k] + d];
            }
            float own_score = 0.0f;
#pragma unroll
            for (u32 k = 0; k < TARGETS; k++) {
                const float score = warp_sum(scores[k]);
                if (k == lane()) own_score = score;
            }
            if (lane() < TARGETS) {
                errors[position - first][lane()] = is_used ? (number == 0) - sigmoid(own_score) : 0.0f;
            }
        }
        __syncwarp();

        for (u32 d = lane(); d < dim; d += WARP) {
            float y[TARGETS], dy[TARGETS] = {};
#pragma unroll
            for (u32 k = 0; k < TARGETS; k++) y[k] = table[ys[k] + d];
            for (u32 position = first; position <= last; position++) {
                if (position == centre) continue;
                const size_t at = words[position] * dim + d;
                float dx = 0.0f;
#pragma unroll
                for (u32 k = 0; k < TARGETS; k++) {
                    dx += errors[position - first][k] * y[k];
                    dy[k] += errors[position - first][k] * table[at];
                }
                add_atomically(&changes[at], dx);
            }
#pragma unroll
            for (u32 k = 0; k < TARGETS; k++) {
                if (used_targets >> k & 1) add_atomically(&changes[ys[k] + d], dy[k]);
            }
        }
        __syncwarp();
    }
}

// Adds the clipped changes to the table, and resets them. Each warp processes one row.
KERNEL skipgram_apply(float* __restrict__ table, size_t rows, size_t dim, fixed* __restrict__ changes, u32* touched,
                      float rate, float max_step) {
    const size_t row = thread_index() / WARP;
    if (row >= rows || !touched[row]) return;
    const size_t first = row * dim + lane(), end = (row + 1) * dim;
    float squares = 0.0f;
#pragma unroll 4
    for (size_t at = first; at < end; at += WARP) squares += to_float(changes[at]) * to_float(changes[at]);
    const float scale = fminf(rate, max_step / sqrtf(warp_sum(squares)));
    if (lane() == 0) touched[row] = 0;
#pragma unroll 4
    for (size_t at = first; at < end; at += WARP) {
        table[at] += scale * to_float(changes[at]);
        changes[at] = 0;
    }
}
