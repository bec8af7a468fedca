// The kernels of this folder are compiled with gpugate, and again by the stack's compilers. So they
// are C++17, and include only each other. Those named after Hopper need sm_90a. The others are
// portable, and use nothing newer than sm_80.

#ifndef GPUGATE_KERNELS_COMPILED_SHAPES_H_
#define GPUGATE_KERNELS_COMPILED_SHAPES_H_

namespace gpugate {

// A block of the GEMM makes a tile of the output, of which each warp makes 64 by 64 elements.
struct GemmShape {
  static constexpr int kSize = 4096;
  static constexpr int kRows = 128;
  static constexpr int kColumns = 256;
  static constexpr int kDepth = 32;  // Of one stage.
  static constexpr int kStages = 4;  // 96 KiB, which even sm_86 has.
  static constexpr int kThreads = kRows * kColumns / (64 * 64) * 32;
  static constexpr int kStageBytes = (kRows + kColumns) * kDepth * 2;
  static constexpr int kSharedBytes = kStages * kStageBytes;
};

// A block of attention takes its queries, 32 to a warp, through every key.
struct AttentionShape {
  static constexpr int kHeads = 8;
  static constexpr int kLength = 16384;
  static constexpr int kWidth = 128;
  static constexpr int kQueries = 128;
  static constexpr int kKeys = 64;  // At a time.
  static constexpr int kThreads = kQueries;
  static constexpr int kSharedBytes = (kQueries + (2 * kKeys)) * kWidth * 2;
};

// In both of Hopper's kernels, one warpgroup of a block loads and two multiply, 64 rows each. Two
// blocks form a cluster, and each loads half of what both need.
struct HopperShape {
  static constexpr int kThreads = 3 * 128;
  static constexpr int kBlocksInCluster = 2;
  static constexpr int kRows = 128;
  static constexpr int kSharedBytes = 227 * 1024;  // All that there is.
  // What the tensor memory accelerator copies at once.
  static constexpr int kBoxColumns = 64;
  static constexpr int kLoadedRows = 128;
  static constexpr int kStoredRows = 16;
};

// A thread of the scalar kernel takes each of its bytes through x = x * kFactor + byte, in fp64.
struct ScalarShape {
  static constexpr int kOutputs = 1 << 20;
  static constexpr int kBytes = 4;
  static constexpr int kSteps = 2048;
  static constexpr double kFactor = -0.9999;
  static constexpr int kThreads = 256;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COMPILED_SHAPES_H_
