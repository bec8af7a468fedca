#ifndef GPUGATE_CLI_SUPPORT_EMBEDDED_CLUSTER_H_
#define GPUGATE_CLI_SUPPORT_EMBEDDED_CLUSTER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "agent/daemon/agent.h"
#include "common/base/files.h"
#include "common/rpc/client.h"
#include "coordinator/api/server.h"

namespace gpugate {

// Where `check` keeps its baselines and verdicts.
absl::StatusOr<std::filesystem::path> DefaultStateDir();

// A coordinator and this machine's agent, inside this process, on a Unix socket that no other user
// can open. With it, one workstation takes the same path as a fleet.
class EmbeddedCluster {
 public:
  // Returns once the node is online and nothing is queued. It sets the agent's coordinator, node
  // and version itself, and the coordinator shares the agent's state folder.
  static absl::StatusOr<std::unique_ptr<EmbeddedCluster>> Start(AgentOptions agent);

  // The coordinator alone, to read what it has stored.
  static absl::StatusOr<std::unique_ptr<EmbeddedCluster>> StartWithoutAgent(
      const std::filesystem::path& state_dir);

  Client& client() { return *client_; }
  const v1::Inventory& inventory() const { return inventory_; }

 private:
  explicit EmbeddedCluster(TemporaryFolder folder) : folder_(std::move(folder)) {}

  absl::Status CancelLeftovers();
  absl::Status WaitForAgent();

  TemporaryFolder folder_;
  UniqueFd folder_handle_;
  std::string address_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
  std::unique_ptr<Agent> agent_;
  v1::Inventory inventory_;
};

}  // namespace gpugate

#endif  // GPUGATE_CLI_SUPPORT_EMBEDDED_CLUSTER_H_
