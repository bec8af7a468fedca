#ifndef GPUGATE_COMMON_MODEL_PACKED_TRIAL_H_
#define GPUGATE_COMMON_MODEL_PACKED_TRIAL_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/model/trial_summary.h"

namespace gpugate {

// The three messages of gpugate.packed.v1, compressed.
struct PackedTrial {
  std::string layout_digest;
  std::string layout;
  std::string summary;
  std::string samples;
};

enum class Precision {
  kExact,
  kSixDigits,  // For the samples of gpugate's own benchmarks, whose noise is far larger.
};

// Its measurements must be well formed.
PackedTrial Pack(const v1::Trial& trial, Precision precision);

// These three return DataLoss for bytes that Pack did not make.
absl::StatusOr<std::shared_ptr<const TrialLayout>> UnpackLayout(std::string_view layout);
absl::Status UnpackSummary(const std::shared_ptr<const TrialLayout>& layout,
                           std::string_view summary, TrialSummary& into);
// With no `samples`, each measurement has its median as its only one.
absl::StatusOr<v1::Trial> Unpack(const std::shared_ptr<const TrialLayout>& layout,
                                 std::string_view summary, std::string_view samples);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_PACKED_TRIAL_H_
