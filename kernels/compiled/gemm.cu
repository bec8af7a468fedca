#include "kernels/compiled/shapes.h"
#include "kernels/compiled/tiles.h"

namespace gpugate {
namespace {

using Shape = GemmShape;
constexpr int kSteps = Shape::kDepth / 16;

struct Stage {
  __device__ explicit Stage(unsigned number)
      : left{SharedMemory() + (number * Shape::kStageBytes)},
        right{left.start + (Shape::kRows * Shape::kDepth * 2)} {}

  __device__ void StartLoading(const Half* left_rows, const Half* right_rows, int depth) const {
    left.StartLoading<Shape::kRows, Shape::kThreads, Shape::kSize>(left_rows + depth);
    right.StartLoading<Shape::kColumns, Shape::kThreads, Shape::kSize>(right_rows + depth);
  }

  Tile<Shape::kDepth> left;
  Tile<Shape::kDepth> right;
};

__device__ unsigned WarpRow() { return threadIdx.x / 32 % (Shape::kRows / 64) * 64; }
__device__ unsigned WarpColumn() { return threadIdx.x / 32 / (Shape::kRows / 64) * 64; }

// What a warp multiplies in one step.
struct Operands {
  __device__ void Read(const Stage& stage, unsigned step) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      left[i] = stage.left.ReadLeft(WarpRow() + (16 * i), step);
      right[i] = stage.right.ReadRight(WarpColumn() + (16 * i), step);
    }
  }

  __device__ void AddTo(Sums (&sums)[4][8]) const {
#pragma unroll
    for (size_t i = 0; i < 16; ++i) MultiplyAdd(left[i / 4], right[i % 4], &sums[i / 4][i % 4 * 2]);
  }

  Fragment left[4];
  Fragment right[4];
};

}  // namespace

// C = AᵀB, column-major. Loads run three stages ahead of the tensor cores, and reads one step
// ahead.
extern "C" __global__ void __launch_bounds__(Shape::kThreads)
    Run(const Half* a, const Half* b, Half* c) {
  const size_t row = size_t{blockIdx.y} * Shape::kRows;
  const size_t column = size_t{blockIdx.x} * Shape::kColumns;
  const Half* left = b + (row * Shape::kSize);
  const Half* right = a + (column * Shape::kSize);
  int loaded = 0;
#pragma unroll
  for (int stage = 0; stage < Shape::kStages - 1; ++stage, loaded += Shape::kDepth) {
    Stage(stage).StartLoading(left, right, loaded);
    EndBatchOfLoads();
  }
  AwaitLoads<Shape::kStages - 2>();

  Sums sums[4][8] = {};
  Operands operands[2];
  operands[0].Read(Stage(0), 0);
  unsigned reading = 0;
  unsigned writing = Shape::kStages - 1;
#pragma unroll 1
  for (int done = 0; done < Shape::kSize; done += Shape::kDepth, loaded += Shape::kDepth) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (step == kSteps - 1) {
        EndBatchOfLoads();
        AwaitLoads<Shape::kStages - 2>();
        writing = reading;
        reading = (reading + 1) % Shape::kStages;
      }
      operands[(step + 1) % 2].Read(Stage(reading), (step + 1) % kSteps);
      // The last loads wrap round and are never used, which is cheaper than a branch.
      if (step == 0) Stage(writing).StartLoading(left, right, loaded & (Shape::kSize - 1));
      operands[step % 2].AddTo(sums);
    }
  }
  AwaitLoads<0>();

  const Tile<64> staging = {SharedMemory()};
#pragma unroll
  for (size_t strip = 0; strip < 4; ++strip) {
    const size_t first = ((row + WarpRow() + (16 * strip)) * Shape::kSize) + column + WarpColumn();
    staging.Store<Shape::kSize>(
        sums[strip], 1, 1, (threadIdx.x / 32 * 64) + static_cast<unsigned>(16 * strip), c + first);
  }
}

}  // namespace gpugate
