// Hopper's tensor memory accelerator, which copies boxes of a matrix while the threads go on.

#ifndef GPUGATE_KERNELS_COMPILED_HOPPER_COPIES_H_
#define GPUGATE_KERNELS_COMPILED_HOPPER_COPIES_H_

#include "kernels/compiled/shapes.h"
#include "kernels/compiled/tiles.h"

namespace gpugate {

using Bits64 = unsigned long long;  // NOLINT(google-runtime-int)

// The driver's description of a matrix and its boxes.
struct alignas(64) TensorMap {
  Bits64 opaque[16];
};

// In shared memory, a box is shuffled as a Tile is.
constexpr unsigned kRowBytes = HopperShape::kBoxColumns * 2;
constexpr unsigned kBoxBytes = HopperShape::kLoadedRows * kRowBytes;
constexpr unsigned kMultiplyingWarps = 8;

// Hands out the block's shared memory. The shuffle repeats after so many bytes as are its unit.
class SharedArena {
 public:
  static constexpr unsigned kUnit = 8 * kRowBytes;

  __device__ unsigned Take(unsigned bytes) {
    next_ += bytes;
    return next_ - bytes;
  }

 private:
  unsigned next_ = (SharedMemory() + kUnit - 1) / kUnit * kUnit;
};

__device__ inline unsigned RankInCluster() { return blockIdx.x % HopperShape::kBlocksInCluster; }

__device__ inline void SyncCluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// A ring of buffers that one thread of each of a cluster's blocks fills, and that their multiplying
// warps use. Fills are numbered from zero.
template <unsigned kStages, unsigned kBoxes>
class Ring {
 public:
  static constexpr unsigned kBarrierBytes = 16 * kStages;

  // Every thread makes one, and must then call SyncCluster.
  __device__ Ring(SharedArena& arena, unsigned barriers)
      : start_(arena.Take(kStages * kBoxes * kBoxBytes)), barriers_(barriers) {
    if (threadIdx.x >= kStages) return;
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(Full(threadIdx.x)));
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(Empty(threadIdx.x)),
                 "n"(kMultiplyingWarps * HopperShape::kBlocksInCluster));
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ unsigned Box(unsigned fill, unsigned box) const {
    return start_ + (((fill % kStages * kBoxes) + box) * kBoxBytes);
  }

  // Waits until both blocks have released the buffer. Each of its boxes must then be loaded.
  __device__ void BeginFill(unsigned fill) const {
    Await(Empty(fill), (fill / kStages) + 1);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(Full(fill)),
                 "n"(kBoxes * kBoxBytes)
                 : "memory");
  }

  __device__ void Load(unsigned fill, unsigned box, const TensorMap& map, unsigned row,
                       unsigned column) const {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%2, %3}], [%4];" ::"r"(Box(fill, box)),
        "l"(&map), "r"(column), "r"(row), "r"(Full(fill))
        : "memory");
  }

  __device__ void LoadForBothBlocks(unsigned fill, unsigned box, const TensorMap& map, unsigned row,
                                    unsigned column) const {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(Box(fill, box)),
        "l"(&map), "r"(column), "r"(row), "r"(Full(fill)), "h"(Half{0b11})
        : "memory");
  }

  __device__ void AwaitFill(unsigned fill) const { Await(Full(fill), fill / kStages); }

  // Called by whole warps. A lane tells each block.
  __device__ void Release(unsigned fill) const {
    asm volatile(
        "{ .reg .pred tells; .reg .b32 there; setp.lt.u32 tells, %1, %2; "
        "@tells mapa.shared::cluster.u32 there, %0, %1; "
        "@tells mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(Empty(fill)),
        "r"(threadIdx.x % 32), "n"(HopperShape::kBlocksInCluster)
        : "memory");
  }

 private:
  __device__ unsigned Full(unsigned fill) const { return barriers_ + (fill % kStages * 16); }
  __device__ unsigned Empty(unsigned fill) const { return Full(fill) + 8; }

  __device__ static void Await(unsigned barrier, unsigned phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; "
        "@!done bra again; }" ::"r"(barrier),
        "r"(phase % 2)
        : "memory");
  }

  unsigned start_;
  unsigned barriers_;
};

// A warp's results on their way out, in strips of 16 rows and 64 columns.
template <unsigned kStrips>
class Outbox {
 public:
  __device__ explicit Outbox(SharedArena& arena)
      : start_(arena.Take(kMultiplyingWarps * kStrips * kStripBytes) +
               (threadIdx.x / 32 % kMultiplyingWarps * kStrips * kStripBytes)) {}

  // The warpgroup's 64 rows of sums, which go to `row` and `column` of a matrix.
  template <unsigned kCount>
  __device__ void Send(const Sums (&sums)[kCount], const TensorMap& map, unsigned row,
                       unsigned column) const {
    constexpr unsigned kInStrip = HopperShape::kBoxColumns / 8;
#pragma unroll
    for (unsigned first = 0; first < kCount; first += kInStrip) {
      SendStrip(&sums[first], {start_ + (first / kInStrip % kStrips * kStripBytes)}, map,
                row + (threadIdx.x / 32 % 4 * HopperShape::kStoredRows), column + (8 * first));
    }
  }

  // Until all have left shared memory but for the last `kPending`.
  template <unsigned kPending = 0>
  __device__ static void AwaitSent() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
    __syncwarp();
  }

 private:
  static constexpr unsigned kStripBytes = HopperShape::kStoredRows * kRowBytes;

  __device__ static void SendStrip(const Sums* sums, Tile<HopperShape::kBoxColumns> tile,
                                   const TensorMap& map, unsigned row, unsigned column) {
    const unsigned lane = threadIdx.x % 32;
    AwaitSent<kStrips - 1>();
#pragma unroll
    for (unsigned chunk = 0; chunk < HopperShape::kBoxColumns / 8; chunk += 2) {
      const Fragment square = AsFragment(&sums[chunk]);
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       tile.Address(lane % 16, chunk + (lane / 16))),
                   "r"(square.pairs[0]), "r"(square.pairs[1]), "r"(square.pairs[2]),
                   "r"(square.pairs[3])
                   : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (lane != 0) return;
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; "
        "cp.async.bulk.commit_group;" ::"l"(&map),
        "r"(column), "r"(row), "r"(tile.start)
        : "memory");
  }

  unsigned start_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COMPILED_HOPPER_COPIES_H_
