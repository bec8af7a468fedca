#ifndef GPUGATE_CLI_SUPPORT_COORDINATOR_FLAGS_H_
#define GPUGATE_CLI_SUPPORT_COORDINATOR_FLAGS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "common/base/flags.h"
#include "common/rpc/client.h"

namespace gpugate {

// Says which coordinator a command calls. A flag comes first, then its variable, then the CLI's
// config file. The file's credentials go only to the file's own coordinator.
class CoordinatorFlags {
 public:
  void Declare(Flags& flags) { AddEndpointFlags(flags, given_); }

  absl::StatusOr<std::unique_ptr<Client>> Connect() const;

 private:
  Endpoint given_ = {.address = ""};
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_COORDINATOR_FLAGS_H_
