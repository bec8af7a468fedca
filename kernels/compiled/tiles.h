// Tiles of fp16 numbers on their way from global memory, through shared memory, to the tensor
// cores.

#ifndef GPUGATE_KERNELS_COMPILED_TILES_H_
#define GPUGATE_KERNELS_COMPILED_TILES_H_

namespace gpugate {

using Half = unsigned short;  // NOLINT(google-runtime-int)

// A warp's share of 16 by 16 halves.
struct Fragment {
  unsigned pairs[4];
};

// A warp's share of 16 by 8 sums. A lane holds two neighbours in row lane / 4, and two more in the
// row that is 8 below.
struct Sums {
  float values[4];
};

__device__ inline unsigned Pack(float first, float second) {
  unsigned pair = 0;  // NOLINT(misc-const-correctness): asm writes it.
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// Two Sums side by side lie in the lanes just as a left factor does.
__device__ inline Fragment AsFragment(const Sums* sums) {
  const float* first = sums[0].values;
  const float* second = sums[1].values;
  return {{Pack(first[0], first[1]), Pack(first[2], first[3]), Pack(second[0], second[1]),
           Pack(second[2], second[3])}};
}

__device__ inline float PowerOfTwo(float exponent) {
  float power = 0;  // NOLINT(misc-const-correctness): asm writes it.
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

__device__ inline unsigned SharedMemory() {
  extern __shared__ __align__(128) char shared[];
  return static_cast<unsigned>(__cvta_generic_to_shared(shared));
}

// In shared memory. Each row's 16-byte chunks are shuffled, so that a column meets every bank.
template <int kColumns>
struct Tile {
  static constexpr unsigned kChunks = kColumns / 8;

  unsigned start;

  __device__ unsigned Address(unsigned row, unsigned chunk) const {
    // Two short rows fill the banks once.
    const unsigned shuffle = kChunks == 4 ? row / 2 % 4 : row % 8;
    return start + (row * kColumns * 2) + ((chunk ^ shuffle) * 16);
  }

  // Called by the whole block.
  template <int kRows, int kThreads, int kStride>
  __device__ void StartLoading(const Half* from) const {
    constexpr int kRowsAtOnce = kThreads / kChunks;
    const unsigned row = threadIdx.x / kChunks;
    const unsigned chunk = threadIdx.x % kChunks;
    const unsigned to = Address(row, chunk);
    from += (row * kStride) + (chunk * 8);
#pragma unroll
    for (int first = 0; first < kRows; first += kRowsAtOnce) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + (first * kColumns * 2)),
                   "l"(&from[static_cast<size_t>(first) * kStride]));
    }
  }

  // These read the square at `row`, a multiple of 16, and column 16 * `square`.
  __device__ Fragment ReadLeft(unsigned row, unsigned square) const {
    const unsigned lane = threadIdx.x % 32;
    return Read(Address(lane % 16, (2 * square) + (lane / 16)) + (row * kColumns * 2));
  }

  // For a right factor whose sums run along the tile's rows.
  __device__ Fragment ReadRight(unsigned row, unsigned square) const {
    const unsigned lane = threadIdx.x % 32;
    return Read(Address((lane % 8) + (lane / 16 * 8), (2 * square) + (lane / 8 % 2)) +
                (row * kColumns * 2));
  }

  // For one whose sums run down its columns.
  __device__ Fragment ReadRightTransposed(unsigned row, unsigned square) const {
    const unsigned lane = threadIdx.x % 32;
    Fragment read;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(read.pairs[0]), "=r"(read.pairs[1]), "=r"(read.pairs[2]),
                   "=r"(read.pairs[3])
                 : "r"(Address(lane % 16, (2 * square) + (lane / 16)) + (row * kColumns * 2)));
    return read;
  }

  // Writes a warp's strip of 16 rows to `to`, with the lane's upper and lower row scaled. It goes
  // by way of the tile at `row`, because whole lines are written much faster than a lane's pairs.
  template <size_t kStride>
  __device__ void Store(const Sums* strip, float upper, float lower, unsigned row, Half* to) const {
    const unsigned lane = threadIdx.x % 32;
    const auto at = [&](unsigned down, unsigned chunk) {
      return static_cast<unsigned*>(__cvta_shared_to_generic(Address(row + down, chunk)));
    };
#pragma unroll
    for (unsigned chunk = 0; chunk < kChunks; ++chunk) {
      const float* sum = strip[chunk].values;
      at(lane / 4, chunk)[lane % 4] = Pack(sum[0] * upper, sum[1] * upper);
      at((lane / 4) + 8, chunk)[lane % 4] = Pack(sum[2] * lower, sum[3] * lower);
    }
    __syncwarp();
#pragma unroll
    for (unsigned first = 0; first < 16; first += 32 / kChunks) {
      const unsigned down = first + (lane / kChunks);
      reinterpret_cast<uint4*>(to + (down * kStride))[lane % kChunks] =
          *reinterpret_cast<uint4*>(at(down, lane % kChunks));
    }
  }

  __device__ static Fragment Read(unsigned address) {
    Fragment read;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(read.pairs[0]), "=r"(read.pairs[1]), "=r"(read.pairs[2]),
                   "=r"(read.pairs[3])
                 : "r"(address));
    return read;
  }
};

__device__ inline void EndBatchOfLoads() { asm volatile("cp.async.commit_group;"); }

// Until the whole block's loads have landed, but for the last `kPending` batches.
template <int kPending>
__device__ void AwaitLoads() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  __syncthreads();
}

// Adds a product of 16 by 16 to two Sums that lie side by side.
__device__ inline void MultiplyAdd(const Fragment& left, const Fragment& right, Sums* sums) {
#pragma unroll
  for (size_t half = 0; half < 2; ++half) {
    float* sum = sums[half].values;  // NOLINT(misc-const-correctness): asm writes it.
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left.pairs[0]), "r"(left.pairs[1]), "r"(left.pairs[2]), "r"(left.pairs[3]),
          "r"(right.pairs[2 * half]), "r"(right.pairs[(2 * half) + 1]));
  }
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COMPILED_TILES_H_
