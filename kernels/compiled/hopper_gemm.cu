#include "kernels/compiled/hopper_warpgroup.h"

namespace gpugate {
namespace {

#ifndef STAGES
#define STAGES 4
#define STRIPS 2
#endif
// A cluster makes a square of the output at a time, and each of its blocks half of the rows.
constexpr unsigned kSquare = HopperShape::kRows * HopperShape::kBlocksInCluster;
constexpr unsigned kSquaresInRow = GemmShape::kSize / kSquare;
constexpr unsigned kFillsInSquare = GemmShape::kSize / HopperShape::kBoxColumns;
constexpr unsigned kStrips = kSquare / HopperShape::kBoxColumns;

// A box of the left factor, and two of the right one.
using Factors = Ring<STAGES, 3>;

// Squares are taken in bands, so that those in work at one time share their factors in L2.
template <typename Visit>
__device__ void ForEachOwnTile(Visit visit) {
  constexpr unsigned kBand = 8;
#pragma unroll 1
  for (unsigned square = blockIdx.x / HopperShape::kBlocksInCluster;
       square < kSquaresInRow * kSquaresInRow; square += gridDim.x / HopperShape::kBlocksInCluster) {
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
      factors.LoadForBothBlocks(fill, 1 + rank, right, column + (rank * HopperShape::kLoadedRows), depth);
    }
  });
}

__device__ void Multiply(const Factors& factors, const Outbox<STRIPS>& outbox, const TensorMap& out) {
  const unsigned own_rows = (Warpgroup() - 1) * 64;
  unsigned fill = 0;
  Sums sums[kSquare / 8] = {};
  const auto start = [&](bool adds) {
    factors.AwaitFill(fill);
    const Bits64 left = Describe(factors.Box(fill, 0) + (own_rows * kRowBytes));
    const Bits64 right = Describe(factors.Box(fill, 1));
    BeginProducts(sums);
#pragma unroll
    for (unsigned step = 0; step < HopperShape::kBoxColumns / 16; ++step)
      StartProduct(left + (2 * step), right + (2 * step), adds || step > 0, sums);
    EndProducts();
    ++fill;
  };
  const auto go_on = [&] {
    start(/*adds=*/true);
    AwaitProducts<1>();
    factors.Release(fill - 2);
  };

  // A tile's results wait in registers, and leave while the next tile's first products run.
  Fragment results[kSquare / 16] = {};
  unsigned results_row = ~0U;
  unsigned results_column = 0;
  const auto send = [&](unsigned strip) {
    if (results_row == ~0U) return;
    outbox.Send(strip, &results[4 * strip], out, results_row, results_column + (strip * HopperShape::kBoxColumns));
  };
  ForEachOwnTile([&](unsigned row, unsigned column) {
    start(/*adds=*/false);
#ifdef DEFER
#pragma unroll
    for (unsigned strip = 0; strip < kStrips; ++strip) {
      go_on();
      send(strip);
    }
#pragma unroll 1
    for (unsigned done = 1 + kStrips; done < kFillsInSquare; ++done) go_on();
#else
#pragma unroll 1
    for (unsigned done = 1; done < kFillsInSquare; ++done) go_on();
#endif
    AwaitProducts<0>();
    Pin(sums);
    factors.Release(fill - 1);
#pragma unroll
    for (unsigned square = 0; square < kSquare / 16; ++square) results[square] = AsFragment(&sums[2 * square]);
    results_row = row + own_rows + (threadIdx.x / 32 % 4 * HopperShape::kStoredRows);
    results_column = column;
#ifndef DEFER
#pragma unroll
    for (unsigned strip = 0; strip < kStrips; ++strip) send(strip);
#endif
  });
#ifdef DEFER
#pragma unroll
  for (unsigned strip = 0; strip < kStrips; ++strip) send(strip);
#endif
  outbox.AwaitSent();
}

}  // namespace

// C = AᵀB, column-major, with one block for each multiprocessor.
extern "C" __global__ void __cluster_dims__(HopperShape::kBlocksInCluster, 1, 1)
    __launch_bounds__(HopperShape::kThreads, 1)
        Run(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
            const __grid_constant__ TensorMap c) {
  SharedArena arena;
  const Factors factors(arena, arena.Take(SharedArena::kUnit));
  const Outbox<STRIPS> outbox(arena);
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
