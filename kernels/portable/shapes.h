// The files of this folder are compiled three ways: with gpugate, by the driver from PTX, and by
// the stack's NVRTC. So they are C++17, include only each other, and use nothing newer than sm_80.

#ifndef GPUGATE_KERNELS_PORTABLE_SHAPES_H_
#define GPUGATE_KERNELS_PORTABLE_SHAPES_H_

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
  static constexpr int kHeads = 32;
  static constexpr int kLength = 16384;
  static constexpr int kWidth = 128;
  static constexpr int kQueries = 128;
  static constexpr int kKeys = 64;  // At a time.
  static constexpr int kThreads = kQueries;
  static constexpr int kSharedBytes = (kQueries + (2 * kKeys)) * kWidth * 2;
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

#endif  // GPUGATE_KERNELS_PORTABLE_SHAPES_H_
