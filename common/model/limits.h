// What the service refuses to go past. Each is well above real use; docs/security.md lists them.

#ifndef GPUGATE_COMMON_MODEL_LIMITS_H_
#define GPUGATE_COMMON_MODEL_LIMITS_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/map.h"

namespace gpugate {

inline constexpr size_t kMostNodes = 100'000;
inline constexpr size_t kMostGpusPerNode = 256;
inline constexpr size_t kMostLabels = 1000;
inline constexpr size_t kLongestLabel = 1000;
inline constexpr size_t kLargestInventory = size_t{4} << 20U;
inline constexpr size_t kLargestTrial = size_t{48} << 20U;
inline constexpr size_t kLargestSpec = size_t{16} << 20U;
inline constexpr size_t kMostPatterns = 10'000;
inline constexpr size_t kMostQueuedRuns = 100;  // On one node.
inline constexpr size_t kMostRanks = 4096;
inline constexpr size_t kMostIterations = 100'000;
inline constexpr size_t kMostSchedules = 1000;
inline constexpr size_t kMostWorkloadMetrics = 200;
inline constexpr size_t kMostWorkloadOutputs = 32;

// `what` is a plural, such as "labels".
inline absl::Status CheckLimit(size_t count, size_t limit, std::string_view what) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(count, " ", what, " are more than the limit of ", limit));
}

inline absl::Status CheckLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(CheckLimit(key.size() + value.size(), kLongestLabel, "bytes in a label"));
  }
  return CheckLimit(labels.size(), kMostLabels, "labels");
}

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_LIMITS_H_
