#ifndef GPUGATE_AGENT_WORKLOADS_OUTPUT_FILE_H_
#define GPUGATE_AGENT_WORKLOADS_OUTPUT_FILE_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Reads a .npy or .safetensors file, text, or any bytes, in a few megabytes of memory whatever its
// size. The summary has no benchmark or GPUs.
absl::StatusOr<v1::Output> SummariseOutputFile(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_OUTPUT_FILE_H_
