#ifndef GPUGATE_AGENT_TRIALS_BUSY_H_
#define GPUGATE_AGENT_TRIALS_BUSY_H_

#include <string>

#include "absl/status/status.h"

namespace gpugate {

// The status of work that is turned down only for now.
inline absl::Status Busy(const std::string& why) { return absl::UnavailableError("busy: " + why); }
inline bool IsBusy(const absl::Status& status) { return status.message().starts_with("busy: "); }

}  // namespace gpugate

#endif  // GPUGATE_AGENT_TRIALS_BUSY_H_
