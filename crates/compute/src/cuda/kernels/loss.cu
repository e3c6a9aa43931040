// The cross-entropy and its gradient. There is one block, whose warps take the texts in turn.

// targets: each text's class, and the bits of its weight. The batch's loss is added to `total_loss`.
KERNEL cross_entropy(const float* logits, size_t texts, size_t classes, const u32* targets, float smoothing,
                     float* d_logits, float* total_loss) {
    float loss = 0.0f;
    for (size_t text = warp(); text < texts; text += blockDim.x / WARP) {
        const float* row = logits + text * classes;
        float largest = row[0];
        for (size_t k = lane(); k < classes; k += WARP) largest = fmaxf(largest, row[k]);
        largest = warp_max(largest);
        float sum = 0.0f;
        for (size_t k = lane(); k < classes; k += WARP) sum += expf(row[k] - largest);
        sum = warp_sum(sum);

        const float weight = __uint_as_float(targets[2 * text + 1]);
        for (size_t k = lane(); k < classes; k += WARP) {
            const float probability = expf(row[k] - largest) / sum;
            const float target = smoothing / classes + (k == targets[2 * text] ? 1.0f - smoothing : 0.0f);
            if (target > 0.0f) loss -= weight * target * logf(probability);
            d_logits[text * classes + k] = (probability - target) * weight / texts;
        }
    }
    loss = block_sum(loss);
    if (threadIdx.x == 0) *total_loss += loss;
}
