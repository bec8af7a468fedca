// The two errors of a benchmark that mean something other than "a call failed".

#ifndef GPUGATE_KERNELS_OUTCOMES_H_
#define GPUGATE_KERNELS_OUTCOMES_H_

#include <string_view>

#include "absl/status/status.h"

namespace gpugate {

// The node lacks a library or a feature.
inline absl::Status Skipped(std::string_view reason) { return absl::UnimplementedError(reason); }
inline bool IsSkipped(const absl::Status& status) { return absl::IsUnimplemented(status); }

// The output disagrees with the reference.
inline absl::Status WrongResult(std::string_view how) { return absl::DataLossError(how); }
inline bool IsWrongResult(const absl::Status& status) { return absl::IsDataLoss(status); }

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_OUTCOMES_H_
