// The optimisers and the gradient's norm. One launch covers all matrices of a model.

#define GRADIENTS_PER_BLOCK 1024

enum Optimiser : u32 { ADAM, SGD, ADAGRAD, ADADELTA };

// The update of one matrix. optimiser.rs has the same struct.
struct Update {
    const float* gradient;
    float *value, *first_state, *second_state;
    u64 count;
    u32 first_block;
    u32 width;
    // Where the list of the gradient's rows starts, after all updates. It is NO_ROW if the gradient has all rows.
    u32 rows;
    Optimiser optimiser;
    float rate, decay_factor, gradient_scale;
    u32 padding;
};

// The update that this block works on.
__device__ Update own_update(const Update* updates, u32 count) {
    u32 low = 0, high = count;
    while (high - low > 1) {
        const u32 middle = (low + high) / 2;
        if (updates[middle].first_block <= blockIdx.x) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return updates[low];
}

// Calls `visit` with the index of each gradient value that belongs to this thread.
template <typename Visit>
__device__ void each_own_gradient(const Update& update, Visit visit) {
    const size_t start = (size_t)(blockIdx.x - update.first_block) * GRADIENTS_PER_BLOCK;
    const size_t end = min(start + GRADIENTS_PER_BLOCK, (size_t)update.count);
    for (size_t index = start + threadIdx.x; index < end; index += blockDim.x) visit(index);
}

// One sum for each block.
KERNEL sums_of_squares(const Update* updates, size_t count, float* sums) {
    const Update update = own_update(updates, count);
    float sum = 0.0f;
    each_own_gradient(update, [&](size_t index) { sum += update.gradient[index] * update.gradient[index]; });
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

KERNEL update_weights(const Update* updates, size_t count, float beta_1, float beta_2, float adam_epsilon,
                      float momentum, float rho, float adadelta_epsilon) {
    const Update update = own_update(updates, count);
    const u32* row_lists = (const u32*)(updates + count);
    each_own_gradient(update, [&](size_t index) {
        size_t at = index;
        if (update.rows != NO_ROW) {
            at = (size_t)row_lists[update.rows + index / update.width] * update.width + index % update.width;
        }
        const float g = update.gradient[index] * update.gradient_scale;
        const float value = update.value[at];
        float first = update.first_state[at];
        float second = update.second_state ? update.second_state[at] : 0.0f;
        float direction;
        if (update.optimiser == ADAM) {
            first = beta_1 * first + (1.0f - beta_1) * g;
            second = beta_2 * second + (1.0f - beta_2) * g * g;
            direction = first / (sqrtf(second) + adam_epsilon);
        } else if (update.optimiser == SGD) {
            first = momentum * first + g;
            direction = first;
        } else if (update.optimiser == ADAGRAD) {
            first += g * g;
            direction = g / sqrtf(first);
        } else {
            first = rho * first + (1.0f - rho) * g * g;
            direction = g * sqrtf((second + adadelta_epsilon) / (first + adadelta_epsilon));
            second = rho * second + (1.0f - rho) * direction * direction;
        }
        update.value[at] = value * update.decay_factor - update.rate * direction;
        update.first_state[at] = first;
        if (update.second_state) update.second_state[at] = second;
    });
}
