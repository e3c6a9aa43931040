// The recurrence of an LSTM over whole texts. It has at most MAX_BLOCK_SIZE units.
//
// Reading the recurrent weights takes most of a time step. So each block reads them once for several texts, and keeps
// some in registers. A step has two phases: the matrix product, and the gates of each pair of a text and a unit.

#define LSTM_TEXTS 4
#define LSTM_MAX_SLICES 8
#define LSTM_ROWS_IN_REGISTERS 16

// The texts of this block. Those after the last text of the batch are empty.
struct BlockTexts {
    const u32* starts;
    u32 count;
    bool reverse;

    __device__ u32 start(u32 text) const {
        return starts[min(blockIdx.x * LSTM_TEXTS + text, count)];
    }

    __device__ u32 length(u32 text) const {
        return start(text + 1) - start(text);
    }

    __device__ u32 longest() const {
        u32 longest = 0;
        for (u32 text = 0; text < LSTM_TEXTS; text++) longest = max(longest, length(text));
        return longest;
    }

    __device__ size_t token(u32 text, u32 time) const {
        return reverse ? start(text + 1) - 1 - time : start(text) + time;
    }
};

// A thread's part of the matrix product. The sum over the rows is cut into slices, and thread slice · units + unit sums
// one slice for one unit. Each of its rows has four weights, one for each gate.
struct WeightSlice {
    const float* __restrict__ weights;
    u32 row_stride, gate_stride;
    u32 slices, first_row, rows;
    float4 in_registers[LSTM_ROWS_IN_REGISTERS];

    __device__ __forceinline__ WeightSlice(const float* w, u32 units, u32 row_stride, u32 gate_stride)
        : weights(w + threadIdx.x % units), row_stride(row_stride), gate_stride(gate_stride) {
        slices = min(MAX_BLOCK_SIZE / units, LSTM_MAX_SLICES);
        const u32 rows_per_slice = (units + slices - 1) / slices;
        first_row = min(threadIdx.x / units * rows_per_slice, units);
        rows = min(rows_per_slice, units - first_row);
#pragma unroll
        for (u32 row = 0; row < LSTM_ROWS_IN_REGISTERS; row++) {
            if (row < rows) in_registers[row] = load(first_row + row);
        }
    }

    __device__ __forceinline__ float4 load(u32 row) const {
        const float* w = weights + row * row_stride;
        return make_float4(w[0], w[gate_stride], w[2 * gate_stride], w[3 * gate_stride]);
    }

    template <typename Visit>
    __device__ __forceinline__ void each_row(Visit visit) const {
#pragma unroll
        for (u32 row = 0; row < LSTM_ROWS_IN_REGISTERS; row++) {
            if (row < rows) visit(first_row + row, in_registers[row]);
        }
#pragma unroll 4
        for (u32 row = LSTM_ROWS_IN_REGISTERS; row < rows; row++) visit(first_row + row, load(first_row + row));
    }
};

__device__ void add_scaled(float4& sum, float factor, float4 x) {
    sum = make_float4(sum.x + factor * x.x, sum.y + factor * x.y, sum.z + factor * x.z, sum.w + factor * x.w);
}

// token_rows: each token's row of the inputs. w: units × 4·units.
// gates: tokens × 4·units. cells, hidden: tokens × units.
WIDE_KERNEL lstm_forward(const u32* __restrict__ starts, size_t text_count, size_t reverse, size_t unit_count,
                         const u32* __restrict__ token_rows, const float* __restrict__ inputs,
                         const float* __restrict__ w, float* gates, float* cells, float* hidden) {
    __shared__ __align__(16) float states[MAX_BLOCK_SIZE][LSTM_TEXTS];
    __shared__ float4 slice_sums[LSTM_TEXTS][MAX_BLOCK_SIZE];
    const u32 units = unit_count;
    const BlockTexts texts = {starts, (u32)text_count, reverse != 0};
    const WeightSlice slice(w, units, 4 * units, units);
    const u32 longest = texts.longest();
    for (u32 time = 0; time < longest; time++) {
        float4 sums[LSTM_TEXTS] = {};
        if (time > 0) {
            slice.each_row([&](u32 row, float4 weights) {
#pragma unroll
                for (u32 text = 0; text < LSTM_TEXTS; text++) add_scaled(sums[text], states[row][text], weights);
            });
        }
#pragma unroll
        for (u32 text = 0; text < LSTM_TEXTS; text++) slice_sums[text][threadIdx.x] = sums[text];
        __syncthreads();

        for (u32 pair = threadIdx.x; pair < LSTM_TEXTS * units; pair += MAX_BLOCK_SIZE) {
            const u32 text = pair / units, unit = pair % units;
            if (time >= texts.length(text)) continue;
            const size_t token = texts.token(text, time);
            const float* input = inputs + (size_t)token_rows[token] * 4 * units + unit;
            float4 a = make_float4(input[0], input[units], input[2 * units], input[3 * units]);
            const float previous_cell = time > 0 ? cells[texts.token(text, time - 1) * units + unit] : 0.0f;
            for (u32 k = 0; k < slice.slices; k++) add_scaled(a, 1.0f, slice_sums[text][k * units + unit]);
            float* gate = gates + token * 4 * units + unit;
            const float i = gate[0] = sigmoid(a.x);
            const float f = gate[units] = sigmoid(a.y);
            const float g = gate[2 * units] = tanhf(a.z);
            const float o = gate[3 * units] = sigmoid(a.w);
            const float cell = cells[token * units + unit] = f * previous_cell + i * g;
            states[unit][text] = hidden[token * units + unit] = o * tanhf(cell);
        }
        __syncthreads();
    }
}

// w_t: 4·units × units. gates: i, f, g and o on entry, and the gradient of a on exit.
WIDE_KERNEL lstm_backward(const u32* __restrict__ starts, size_t text_count, size_t reverse, size_t unit_count,
                          const float* __restrict__ w_t, float* gates, const float* __restrict__ cells,
                          const float* __restrict__ d_hidden) {
    __shared__ float4 d_gates[LSTM_TEXTS][MAX_BLOCK_SIZE];
    __shared__ float d_cells[LSTM_TEXTS][MAX_BLOCK_SIZE];
    __shared__ float slice_sums[LSTM_TEXTS][MAX_BLOCK_SIZE];
    const u32 units = unit_count;
    const BlockTexts texts = {starts, (u32)text_count, reverse != 0};
    const WeightSlice slice(w_t, units, units, units * units);
    for (u32 time = texts.longest(); time-- > 0;) {
        for (u32 pair = threadIdx.x; pair < LSTM_TEXTS * units; pair += MAX_BLOCK_SIZE) {
            const u32 text = pair / units, unit = pair % units;
            if (time >= texts.length(text)) continue;
            const size_t token = texts.token(text, time);
            float* gate = gates + token * 4 * units + unit;
            const float i = gate[0], f = gate[units], g = gate[2 * units], o = gate[3 * units];
            const float previous_cell = time > 0 ? cells[texts.token(text, time - 1) * units + unit] : 0.0f;
            float dh = d_hidden[token * units + unit], dc = 0.0f;
            const float tanh_cell = tanhf(cells[token * units + unit]);
            if (time + 1 < texts.length(text)) {
                for (u32 k = 0; k < slice.slices; k++) dh += slice_sums[text][k * units + unit];
                dc = d_cells[text][unit];
            }
            dc += dh * o * (1.0f - tanh_cell * tanh_cell);
            float4 da;
            da.x = gate[0] = dc * g * i * (1.0f - i);
            da.y = gate[units] = dc * previous_cell * f * (1.0f - f);
            da.z = gate[2 * units] = dc * i * (1.0f - g * g);
            da.w = gate[3 * units] = dh * tanh_cell * o * (1.0f - o);
            d_gates[text][unit] = da;
            d_cells[text][unit] = dc * f;
        }
        if (time == 0) break;
        __syncthreads();

        float sums[LSTM_TEXTS] = {};
        slice.each_row([&](u32 row, float4 weights) {
#pragma unroll
            for (u32 text = 0; text < LSTM_TEXTS; text++) add_dot(sums[text], d_gates[text][row], weights);
        });
#pragma unroll
        for (u32 text = 0; text < LSTM_TEXTS; text++) slice_sums[text][threadIdx.x] = sums[text];
        __syncthreads();
    }
}
