#ifndef GPUGATE_AGENT_DOCTOR_DEEP_H_
#define GPUGATE_AGENT_DOCTOR_DEEP_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/environment.h"
#include "gpugate/v1/inventory.pb.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

struct DeepOptions {
  Environment environment;
  absl::Duration timeout;  // For each child process.
  std::function<bool()> cancelled = [] { return false; };
};

// Proves what the other checks infer: compiles and runs a kernel with the stack's own compilers,
// and runs one operation in each framework. Adds what it tried, and a finding for each failure.
absl::Status ExamineDeeply(const v1::Inventory& inventory, const v1::InstalledStack& stack,
                           const DeepOptions& options, v1::DoctorReport& report);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_DOCTOR_DEEP_H_
