#ifndef GPUGATE_CLI_SUPPORT_VERDICT_SOURCE_H_
#define GPUGATE_CLI_SUPPORT_VERDICT_SOURCE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/support/coordinator_flags.h"
#include "cli/support/embedded_cluster.h"
#include "common/base/flags.h"
#include "common/rpc/client.h"

namespace gpugate {

// The flags that say whose verdicts to read: a coordinator's, or those of `check` on this machine.
class VerdictSource {
 public:
  void Declare(Flags& flags);

  // The client lives as long as this does.
  absl::StatusOr<Client*> Connect();

 private:
  CoordinatorFlags coordinator_;
  bool local_ = false;
  std::string state_dir_;
  std::unique_ptr<Client> remote_;
  std::unique_ptr<EmbeddedCluster> embedded_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_VERDICT_SOURCE_H_
