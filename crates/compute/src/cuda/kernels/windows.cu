// SSWE's hidden layer and loss, forward and backward.

__device__ float hard_tanh(float x) {
    return fminf(fmaxf(x, -1.0f), 1.0f);
}

// Each warp processes one window.
//
// batch: for each window, its start in the tokens, and twice its corrupt centre word plus 1 if its text is positive.
// Then come the tokens. projected: words × size × units. head: 3 × units.
// sums: the gradient of `projected`, then that of `head`, then the loss. They must start as zeros.
KERNEL window_loss(const u32* __restrict__ batch, size_t windows, size_t size, const float* __restrict__ projected,
                   size_t words, size_t units, const float* __restrict__ head, float alpha, fixed* sums) {
    const size_t window = thread_index() / WARP;
    if (window >= windows) return;
    const u32* tokens = batch + 2 * windows + batch[2 * window];
    const u32 centre = size / 2;
    const auto offset = [&](u32 word, u32 position) { return (word * size + position) * units; };
    const size_t real = offset(tokens[centre], centre), corrupt = offset(batch[2 * window + 1] / 2, centre);
    const float sign = batch[2 * window + 1] % 2 ? 1.0f : -1.0f;
    const float *context = head + units, *sentiment = head + 2 * units;
    fixed* d_head = sums + words * size * units;

    // The input of unit k from the bias and the side words.
    const auto from_sides = [&](u32 k) {
        float sum = head[k];
        for (u32 position = 0; position < size; position++) {
            if (position != centre) sum += projected[offset(tokens[position], position) + k];
        }
        return sum;
    };
    float context_score = 0.0f, sentiment_score = 0.0f;
    for (u32 k = lane(); k < units; k += WARP) {
        const float shared = from_sides(k);
        const float gap = hard_tanh(shared + projected[real + k]) - hard_tanh(shared + projected[corrupt + k]);
        context_score += context[k] * gap;
        sentiment_score += sentiment[k] * gap;
    }
    const float context_margin = fmaxf(1.0f - warp_sum(context_score), 0.0f);
    const float sentiment_margin = fmaxf(1.0f - sign * warp_sum(sentiment_score), 0.0f);
    if (lane() == 0) add_atomically(&d_head[3 * units], alpha * context_margin + (1.0f - alpha) * sentiment_margin);
    const float d_context = context_margin > 0.0f ? -alpha : 0.0f;
    const float d_sentiment = sentiment_margin > 0.0f ? -(1.0f - alpha) * sign : 0.0f;

    for (u32 k = lane(); k < units; k += WARP) {
        const float shared = from_sides(k);
        const float real_sum = shared + projected[real + k], corrupt_sum = shared + projected[corrupt + k];
        const float gap = hard_tanh(real_sum) - hard_tanh(corrupt_sum);
        const float d_gap = d_context * context[k] + d_sentiment * sentiment[k];
        const float d_real = fabsf(real_sum) < 1.0f ? d_gap : 0.0f;
        const float d_corrupt = fabsf(corrupt_sum) < 1.0f ? -d_gap : 0.0f;
        add_atomically(&sums[real + k], d_real);
        add_atomically(&sums[corrupt + k], d_corrupt);
        for (u32 position = 0; position < size; position++) {
            if (position != centre) add_atomically(&sums[offset(tokens[position], position) + k], d_real + d_corrupt);
        }
        add_atomically(&d_head[k], d_real + d_corrupt);
        add_atomically(&d_head[units + k], d_context * gap);
        add_atomically(&d_head[2 * units + k], d_sentiment * gap);
    }
}

KERNEL fixed_to_floats(const fixed* x, size_t count, float* out) {
    const size_t index = thread_index();
    if (index < count) out[index] = to_float(x[index]);
}
