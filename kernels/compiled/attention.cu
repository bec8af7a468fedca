#include "kernels/compiled/shapes.h"
#include "kernels/compiled/tiles.h"

namespace gpugate {
namespace {

using Shape = AttentionShape;
using Rows = Tile<Shape::kWidth>;
constexpr int kScores = Shape::kKeys / 8;
constexpr int kOutputs = Shape::kWidth / 8;
constexpr float kScale = 0.12751743F;  // log2(e) / sqrt(kWidth)

// 16 queries. Four lanes share a row, and each lane has a part in two rows.
struct Strip {
  // Turns scores into weights, and rescales what has been summed if there is a new largest one.
  __device__ void Weigh(Sums (&scores)[kScores]) {
#pragma unroll
    for (size_t row = 0; row < 2; ++row) {
      float top = largest[row];
#pragma unroll
      for (const Sums& score : scores) {
        top = fmaxf(top, fmaxf(score.values[2 * row], score.values[(2 * row) + 1]));
      }
      top = fmaxf(top, __shfl_xor_sync(~0U, top, 1));
      top = fmaxf(top, __shfl_xor_sync(~0U, top, 2));
      const float shrink = PowerOfTwo((largest[row] - top) * kScale);
      largest[row] = top;
      total[row] *= shrink;
#pragma unroll
      for (size_t i = 0; i < size_t{2} * kScores; ++i) {
        float& score = scores[i / 2].values[(2 * row) + (i % 2)];
        score = PowerOfTwo(fmaf(score, kScale, -top * kScale));
        total[row] += score;
      }
#pragma unroll
      for (size_t i = 0; i < size_t{2} * kOutputs; ++i) {
        out[i / 2].values[(2 * row) + (i % 2)] *= shrink;
      }
    }
  }

  // Its own queries make way for it.
  __device__ void Store(Rows queries, unsigned row, Half* to) {
#pragma unroll
    for (float& sum : total) {
      sum += __shfl_xor_sync(~0U, sum, 1);
      sum += __shfl_xor_sync(~0U, sum, 2);
    }
    queries.Store<Shape::kWidth>(out, 1 / total[0], 1 / total[1], row,
                                 to + (size_t{row} * Shape::kWidth));
  }

  Sums out[kOutputs] = {};
  float largest[2] = {-1e30F, -1e30F};
  float total[2] = {};
};

__device__ unsigned WarpRow() { return threadIdx.x / 32 * 32; }

__device__ void Score(Rows queries, Rows keys, Sums (&scores)[2][kScores]) {
#pragma unroll
  for (int step = 0; step < Shape::kWidth / 16; ++step) {
    const Fragment upper = queries.ReadLeft(WarpRow(), step);
    const Fragment lower = queries.ReadLeft(WarpRow() + 16, step);
#pragma unroll
    for (int i = 0; i < kScores; i += 2) {
      const Fragment key = keys.ReadRight(8 * i, step);
      MultiplyAdd(upper, key, &scores[0][i]);
      MultiplyAdd(lower, key, &scores[1][i]);
    }
  }
}

__device__ void AddValues(const Sums (&weights)[2][kScores], Rows values, Strip (&strips)[2]) {
#pragma unroll
  for (int step = 0; step < kScores; step += 2) {
    const Fragment upper = AsFragment(&weights[0][step]);
    const Fragment lower = AsFragment(&weights[1][step]);
#pragma unroll
    for (int i = 0; i < kOutputs; i += 2) {
      const Fragment value = values.ReadRightTransposed(8 * step, i / 2);
      MultiplyAdd(upper, value, &strips[0].out[i]);
      MultiplyAdd(lower, value, &strips[1].out[i]);
    }
  }
}

__device__ void StartLoading(Rows tile, const Half* from) {
  tile.StartLoading<Shape::kKeys, Shape::kThreads, Shape::kWidth>(from);
  EndBatchOfLoads();
}

}  // namespace

// softmax(QKᵀ / sqrt(width)) V for each head, by FlashAttention's method: the scores never leave
// the registers. Values load while keys are used, and keys while values are.
extern "C" __global__ void __launch_bounds__(Shape::kThreads)
    Run(const Half* q, const Half* k, const Half* v, Half* out) {
  constexpr int kHead = Shape::kLength * Shape::kWidth;
  constexpr int kStep = Shape::kKeys * Shape::kWidth;
  const size_t head = size_t{blockIdx.y} * kHead;
  const size_t first = head + (size_t{blockIdx.x} * Shape::kQueries * Shape::kWidth);
  const Rows queries = {SharedMemory()};
  const Rows keys = {queries.start + (Shape::kQueries * Shape::kWidth * 2)};
  const Rows values = {keys.start + (kStep * 2)};
  queries.StartLoading<Shape::kQueries, Shape::kThreads, Shape::kWidth>(q + first);
  StartLoading(keys, k + head);

  Strip strips[2];
#pragma unroll 1
  for (int done = 0; done < kHead; done += kStep) {
    AwaitLoads<0>();
    StartLoading(values, v + head + done);
    Sums scores[2][kScores] = {};
    Score(queries, keys, scores);
    AwaitLoads<0>();
    if (done + kStep < kHead) StartLoading(keys, k + head + done + kStep);
    strips[0].Weigh(scores[0]);
    strips[1].Weigh(scores[1]);
    AddValues(scores, values, strips);
  }
  strips[0].Store(queries, WarpRow(), out + first);
  strips[1].Store(queries, WarpRow() + 16, out + first);
}

}  // namespace gpugate
