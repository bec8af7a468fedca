#include "kernels/compiled/hopper_warpgroup.h"

namespace gpugate {
namespace {

using Shape = AttentionShape;
constexpr unsigned kKeys = HopperShape::kLoadedRows;  // At a time.
constexpr unsigned kFills = Shape::kLength / kKeys;
constexpr unsigned kBoxes = Shape::kWidth / HopperShape::kBoxColumns;
constexpr int kSums = 16;              // Of 128 scores, or of as many outputs.
constexpr float kScale = 0.12751743F;  // log2(e) / sqrt(kWidth)

using Rows = Ring<2, kBoxes>;

struct Buffers {
  __device__ Buffers(SharedArena& arena, unsigned barriers)
      : keys(arena, barriers),
        values(arena, barriers + Rows::kBarrierBytes),
        queries(arena, barriers + (2 * Rows::kBarrierBytes)),
        outbox(arena) {}

  Rows keys;
  Rows values;
  Ring<1, kBoxes> queries;
  Outbox<kBoxes> outbox;
};

__device__ unsigned FirstKey() { return blockIdx.y * Shape::kLength; }
__device__ unsigned FirstQuery() { return FirstKey() + (blockIdx.x * HopperShape::kRows); }

__device__ void Load(const Buffers& buffers, const TensorMap& q, const TensorMap& k,
                     const TensorMap& v) {
  const auto load = [](const Rows& ring, const TensorMap& map, unsigned fill) {
    ring.BeginFill(fill);
    ring.LoadForBothBlocks(fill, RankInCluster(), map, FirstKey() + (fill * kKeys),
                           RankInCluster() * HopperShape::kBoxColumns);
  };
  buffers.queries.BeginFill(0);
  for (unsigned box = 0; box < kBoxes; ++box)
    buffers.queries.Load(0, box, q, FirstQuery(), box * HopperShape::kBoxColumns);
  load(buffers.keys, k, 0);
#pragma unroll 1
  for (unsigned fill = 0; fill < kFills; ++fill) {
    if (fill + 1 < kFills) load(buffers.keys, k, fill + 1);
    load(buffers.values, v, fill);
  }
}

// A warpgroup's 64 queries. Four lanes share a row, and each lane has a part in two rows.
class Queries {
 public:
  __device__ explicit Queries(const Buffers& buffers) : buffers_(buffers), side_(Warpgroup() - 1) {}

  // The tensor cores score the next keys and add the last values, while the warps weigh scores.
  __device__ void Attend() {
    buffers_.queries.AwaitFill(0);
    buffers_.keys.AwaitFill(0);
    StartScoring(0);
    AwaitProducts<0>();
    Weigh(0);
    KeepWeights();
#pragma unroll 1
    for (unsigned fill = 1; fill < kFills; ++fill) {
      buffers_.keys.AwaitFill(fill);
      StartScoring(fill);
      StartAdding(fill - 1);
      AwaitProducts<1>();
      Weigh(fill);
      AwaitProducts<0>();
      Pin(out_);
      buffers_.values.Release(fill - 1);
      KeepWeights();
      Shrink();
    }
    StartAdding(kFills - 1);
    AwaitProducts<0>();
    Pin(out_);
  }

  __device__ void Store(const TensorMap& out) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      total_[row] += __shfl_xor_sync(~0U, total_[row], 1);
      total_[row] += __shfl_xor_sync(~0U, total_[row], 2);
      shrink_[row] = 1 / total_[row];
    }
    Shrink();
    buffers_.outbox.Send(out_, out, FirstQuery() + (side_ * 64), 0);
    Outbox<kBoxes>::AwaitSent();
  }

 private:
  __device__ void StartScoring(unsigned fill) {
    const Bits64 queries = Describe(buffers_.queries.Box(0, 0) + (side_ * 64 * kRowBytes));
    const Bits64 keys = Describe(buffers_.keys.Box(fill, 0));
    BeginProducts(scores_);
#pragma unroll
    for (unsigned step = 0; step < Shape::kWidth / 16; ++step) {
      const unsigned offset = (step / 4 * kBoxBytes / 16) + (step % 4 * 2);
      StartProduct(queries + offset, keys + offset, step > 0, scores_);
    }
    EndProducts();
  }

  __device__ void StartAdding(unsigned fill) {
    buffers_.values.AwaitFill(fill);
    const Bits64 values = Describe(buffers_.values.Box(fill, 0));
    BeginProducts(out_);
#pragma unroll
    for (size_t step = 0; step < kKeys / 16; ++step)
      StartProduct(weights_[step], values + (step * kRowBytes), out_);
    EndProducts();
  }

  // Turns scores into weights, against the largest so far.
  __device__ void Weigh(unsigned fill) {
    Pin(scores_);
    buffers_.keys.Release(fill);
#pragma unroll
    for (size_t row = 0; row < 2; ++row) {
      float top = largest_[row];
#pragma unroll
      for (const Sums& score : scores_)
        top = fmaxf(top, fmaxf(score.values[2 * row], score.values[(2 * row) + 1]));
      top = fmaxf(top, __shfl_xor_sync(~0U, top, 1));
      top = fmaxf(top, __shfl_xor_sync(~0U, top, 2));
      shrink_[row] = PowerOfTwo((largest_[row] - top) * kScale);
      largest_[row] = top;
      total_[row] *= shrink_[row];
#pragma unroll
      for (size_t i = 0; i < size_t{2} * kSums; ++i) {
        float& score = scores_[i / 2].values[(2 * row) + (i % 2)];
        score = PowerOfTwo(fmaf(score, kScale, -top * kScale));
        total_[row] += score;
      }
    }
    Pin(scores_);
  }

  __device__ void KeepWeights() {
#pragma unroll
    for (size_t i = 0; i < kSums / 2; ++i) weights_[i] = AsFragment(&scores_[2 * i]);
  }

  __device__ void Shrink() {
#pragma unroll
    for (int i = 0; i < 4 * kSums; ++i) out_[i / 4].values[i % 4] *= shrink_[i % 4 / 2];
  }

  const Buffers& buffers_;
  unsigned side_;
  Sums scores_[kSums] = {};
  Fragment weights_[kSums / 2] = {};
  Sums out_[kSums] = {};
  float largest_[2] = {-1e30F, -1e30F};
  float total_[2] = {};
  float shrink_[2] = {};
};

}  // namespace

// softmax(QKᵀ / sqrt(width)) V for each head, by FlashAttention's method.
extern "C" __global__ void __cluster_dims__(HopperShape::kBlocksInCluster, 1, 1)
    __launch_bounds__(HopperShape::kThreads, 1)
        Run(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
            const __grid_constant__ TensorMap v, const __grid_constant__ TensorMap out) {
  SharedArena arena;
  const Buffers buffers(arena, arena.Take(SharedArena::kUnit));
  SyncCluster();
  if (Warpgroup() == 0) {
    GiveRegisters();
    if (threadIdx.x == 0) Load(buffers, q, k, v);
  } else {
    TakeRegisters();
    Queries queries(buffers);
    queries.Attend();
    queries.Store(out);
  }
  // The other block may still be releasing this one's buffers.
  SyncCluster();
}

}  // namespace gpugate
