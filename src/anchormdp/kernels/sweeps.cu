// The GPU's form of sweeps.py. The host defines Pointer and Index (unsigned types), LANES (threads that share a
// row, a power of two up to 32), THREADS (per block) and TILE (pair values that a block holds at once).

#define EVERY_LANE 0xffffffffu
#define INFINITE __longlong_as_double(0x7ff0000000000000LL)

struct Rows {
    const Pointer* __restrict__ indptr;
    const Index* __restrict__ indices;
    const double* __restrict__ data;
};

template <int WIDTH>
__device__ double shared_sum(Rows rows, const double* __restrict__ vector, Pointer begin, Pointer end) {
    double total = 0;
#pragma unroll 4
    for (Pointer k = begin + threadIdx.x % WIDTH; k < end; k += WIDTH)
        total += __ldg(rows.data + k) * __ldg(vector + __ldg(rows.indices + k));
    for (int step = WIDTH / 2; step; step /= 2) total += __shfl_xor_sync(EVERY_LANE, total, step);
    return total;
}

// The whole warp must call this. A row far longer than the rest is summed by all of it, so that none waits long.
__device__ double expectation(Rows rows, const double* __restrict__ vector, long long row, bool wanted) {
    Pointer begin = wanted ? __ldg(rows.indptr + row) : 0, end = wanted ? __ldg(rows.indptr + row + 1) : 0;
    bool outsize = LANES < 32 && end - begin > 32 * LANES;
    double total = shared_sum<LANES>(rows, vector, begin, outsize ? begin : end);
    for (unsigned left = __ballot_sync(EVERY_LANE, outsize && threadIdx.x % LANES == 0); left; left &= left - 1) {
        int lane = __ffs(left) - 1;
        double sum = shared_sum<32>(rows, vector, __shfl_sync(EVERY_LANE, begin, lane), __shfl_sync(EVERY_LANE, end, lane));
        if (threadIdx.x % 32 / LANES == lane / LANES) total = sum;
    }
    return total;
}

// The greatest of -residual, residual and |entry| that a thread has met. A NaN counts as infinite.
struct Extremes {
    double most[3] = {-INFINITE, -INFINITE, 0};

    __device__ void meet(double residual, double entry) {
        most[0] = fmax(most[0], -residual);
        most[1] = fmax(most[1], residual == residual ? residual : INFINITE);
        most[2] = fmax(most[2], fabs(entry));
    }

    __device__ void write(double* by_block) {
        __shared__ double by_warp[3][THREADS / 32];
        for (int i = 0; i < 3; i++) {
            for (int step = 16; step; step /= 2) most[i] = fmax(most[i], __shfl_xor_sync(EVERY_LANE, most[i], step));
            if (threadIdx.x % 32 == 0) by_warp[i][threadIdx.x / 32] = most[i];
        }
        __syncthreads();
        if (threadIdx.x < 3) {
            double all = by_warp[threadIdx.x][0];
            for (int warp = 1; warp < THREADS / 32; warp++) all = fmax(all, by_warp[threadIdx.x][warp]);
            by_block[threadIdx.x * gridDim.x + blockIdx.x] = all;
        }
    }
};

// A block takes `batch` states at a time: all its threads value their pairs, then one thread per state picks the best.
extern "C" __global__ void __launch_bounds__(THREADS, 2048 / THREADS)
backup(const Pointer* state_ptr, const Pointer* indptr, const Index* indices, const double* data,
       const double* __restrict__ reward, double discount, const double* __restrict__ vector, long long n, int batch,
       double* improved, Pointer* pairs, double* extremes) {
    __shared__ double values[TILE];
    Rows rows{indptr, indices, data};
    Extremes seen;
    for (long long first = (long long)blockIdx.x * batch; first < n; first += (long long)gridDim.x * batch) {
        long long last = min(first + batch, n), state = first + threadIdx.x;
        Pointer begin = state < last ? state_ptr[state] : 0, end = state < last ? state_ptr[state + 1] : 0;
        Pointer stop = state_ptr[last], choice = begin;
        double best = -INFINITE;
        for (Pointer tile = state_ptr[first]; tile < stop; tile += TILE) {
            int size = min((Pointer)TILE, stop - tile);
            for (int start = threadIdx.x / 32 * (32 / LANES); start < size; start += THREADS / LANES) {
                int i = start + threadIdx.x % 32 / LANES;
                double paid = i < size ? reward[tile + i] : 0;
                double ahead = discount ? expectation(rows, vector, tile + i, i < size) : 0;
                if (i < size && threadIdx.x % LANES == 0) values[i] = paid + discount * ahead;
            }
            __syncthreads();
            for (Pointer row = max(begin, tile); row < min(end, tile + size); row++)
                if (values[row - tile] > best) best = values[row - tile], choice = row;
            __syncthreads();
        }
        if (state < last) {
            improved[state] = best, pairs[state] = choice;
            seen.meet(best - vector[state], vector[state]);
        }
    }
    seen.write(extremes);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2048 / THREADS)
sweep(const Pointer* indptr, const Index* indices, const double* data, const double* __restrict__ reward,
      double discount, double gain, double step, double momentum, const double* __restrict__ vector, long long n,
      double* out, double* extremes) {
    Rows rows{indptr, indices, data};
    Extremes seen;
    for (long long first = (long long)blockIdx.x * (THREADS / LANES); first < n; first += (long long)gridDim.x * (THREADS / LANES)) {
        long long state = first + threadIdx.x / LANES;
        double ahead = expectation(rows, vector, state, state < n);
        if (state < n && threadIdx.x % LANES == 0) {
            double here = vector[state], residual = reward[state] + discount * ahead - here;
            out[state] = here + step * (residual - gain) + (momentum ? momentum * (here - out[state]) : 0);
            seen.meet(residual, here);
        }
    }
    seen.write(extremes);
}

extern "C" __global__ void copy_rows(const Pointer* indptr, const Index* indices, const double* data, const Pointer* pairs,
                                     long long n, const Pointer* offsets, Index* new_indices, double* new_data) {
    for (long long i = ((long long)blockIdx.x * THREADS + threadIdx.x) / LANES; i < n; i += (long long)gridDim.x * (THREADS / LANES)) {
        Pointer source = indptr[pairs[i]], target = offsets[i], length = offsets[i + 1] - target;
        for (Pointer k = threadIdx.x % LANES; k < length; k += LANES)
            new_indices[target + k] = indices[source + k], new_data[target + k] = data[source + k];
    }
}
