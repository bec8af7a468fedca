#include "kernels/compiled/hopper_warpgroup.h"

namespace gpugate {
namespace {

// A cluster makes a square of the output at a time, and each of its blocks half of the rows.
constexpr unsigned kSquare = HopperShape::kRows * HopperShape::kBlocksInCluster;
constexpr unsigned kSquaresInRow = GemmShape::kSize / kSquare;
constexpr unsigned kFillsInSquare = GemmShape::kSize / HopperShape::kBoxColumns;

// A box of the left factor, and two of the right one.
using Factors = Ring<4, 3>;
using Results = Outbox<2>;

// Squares are taken in bands, so that those in work at one time share their factors in L2.
template <typename Visit>
__device__ void ForEachOwnTile(Visit visit) {
  constexpr unsigned kBand = 8;
#pragma unroll 1
  for (unsigned square = blockIdx.x / HopperShape::kBlocksInCluster;
       square < kSquaresInRow * kSquaresInRow;
       square += gridDim.x / HopperShape::kBlocksInCluster) {
    const unsigned band = square / (kBand * kSquaresInRow);
    visit((square / kBand % kSquaresInRow * kSquare) + (RankInCluster() * HopperShape::kRows),
          ((band * kBand) + (square % kBand)) * kSquare);
  }
}

__device__ void Load(const Factors& factors, const TensorMap& left, const TensorMap& right) {
  const unsigned rank = RankInCluster();
  unsigned fill = 0;
  ForEachOwnTile([&](unsigned row, unsigned column) {
#pragma unroll 1
    for (unsigned depth = 0; depth < GemmShape::kSize; depth += HopperShape::kBoxColumns, ++fill) {
      factors.BeginFill(fill);
      factors.Load(fill, 0, left, row, depth);
      factors.LoadForBothBlocks(fill, 1 + rank, right, column + (rank * HopperShape::kLoadedRows),
                                depth);
    }
  });
}

__device__ void Multiply(const Factors& factors, const Results& outbox, const TensorMap& out) {
  const unsigned own_rows = (Warpgroup() - 1) * 64;
  unsigned fill = 0;
  Sums sums[kSquare / 8] = {};
  const auto start = [&](bool adds) {
    factors.AwaitFill(fill);
    const Bits64 left = Describe(factors.Box(fill, 0) + (own_rows * kRowBytes));
    const Bits64 right = Describe(factors.Box(fill, 1));
    BeginProducts(sums);
#pragma unroll
    for (Bits64 step = 0; step < HopperShape::kBoxColumns / 16; ++step)
      StartProduct(left + (2 * step), right + (2 * step), adds || step > 0, sums);
    EndProducts();
    ++fill;
  };
  ForEachOwnTile([&](unsigned row, unsigned column) {
    start(/*adds=*/false);
#pragma unroll 1
    for (unsigned done = 1; done < kFillsInSquare; ++done) {
      start(/*adds=*/true);
      AwaitProducts<1>();
      factors.Release(fill - 2);
    }
    AwaitProducts<0>();
    Pin(sums);
    factors.Release(fill - 1);
    outbox.Send(sums, out, row + own_rows, column);
  });
  Results::AwaitSent();
}

}  // namespace

// C = AᵀB, column-major, with one block for each multiprocessor.
extern "C" __global__ void __cluster_dims__(HopperShape::kBlocksInCluster, 1, 1)
    __launch_bounds__(HopperShape::kThreads, 1)
        Run(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
            const __grid_constant__ TensorMap c) {
  SharedArena arena;
  const Factors factors(arena, arena.Take(SharedArena::kUnit));
  const Results outbox(arena);
  SyncCluster();
  if (Warpgroup() == 0) {
    GiveRegisters();
    if (threadIdx.x == 0) Load(factors, b, a);
  } else {
    TakeRegisters();
    Multiply(factors, outbox, c);
  }
  // The other block may still be releasing this one's buffers.
  SyncCluster();
}

}  // namespace gpugate
