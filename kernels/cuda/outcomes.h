// The errors of a benchmark that mean something other than "a call failed".

#ifndef GPUGATE_KERNELS_CUDA_OUTCOMES_H_
#define GPUGATE_KERNELS_CUDA_OUTCOMES_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace gpugate {

// The node lacks a library or a feature.
inline absl::Status Skipped(std::string_view reason) { return absl::UnimplementedError(reason); }
inline bool IsSkipped(const absl::Status& status) { return absl::IsUnimplemented(status); }

// The output disagrees with the reference.
inline absl::Status WrongResult(std::string_view how) { return absl::DataLossError(how); }
inline bool IsWrongResult(const absl::Status& status) { return absl::IsDataLoss(status); }

inline constexpr std::string_view kWrongElementsPayload = "gpugate/wrong-elements";

inline absl::Status WrongResult(std::string_view how, uint64_t elements) {
  absl::Status status = WrongResult(how);
  status.SetPayload(kWrongElementsPayload, absl::Cord(absl::StrCat(elements)));
  return status;
}

// Zero if they were not counted.
inline int64_t WrongElementsOf(const absl::Status& status) {
  const std::string text(status.GetPayload(kWrongElementsPayload).value_or(absl::Cord()));
  int64_t elements = 0;
  return absl::SimpleAtoi(text, &elements) ? elements : 0;
}

// Another process may be holding the GPU, or its memory.
inline absl::Status Crowded(std::string_view how) { return absl::ResourceExhaustedError(how); }
inline bool IsCrowded(const absl::Status& status) { return absl::IsResourceExhausted(status); }

// This rank is sound, and another did not do its part.
inline absl::Status LeftWaiting(std::string_view how) { return absl::DeadlineExceededError(how); }
inline bool IsLeftWaiting(const absl::Status& status) { return absl::IsDeadlineExceeded(status); }

// A connection between ranks failed, which either end may have caused.
inline absl::Status LinkBroke(std::string_view how) { return absl::AbortedError(how); }
inline bool IsLinkBroke(const absl::Status& status) { return absl::IsAborted(status); }

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_CUDA_OUTCOMES_H_
