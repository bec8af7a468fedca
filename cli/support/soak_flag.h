#ifndef GPUGATE_CLI_SUPPORT_SOAK_FLAG_H_
#define GPUGATE_CLI_SUPPORT_SOAK_FLAG_H_

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/base/flags.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

void AddSoakFlag(Flags& flags, absl::Duration& length);

// Makes `spec` a soak whose trials share `length`, unless that is zero. A user's own suite is kept.
absl::Status MakeSoak(absl::Duration length, v1::RunSpec& spec);

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_SOAK_FLAG_H_
