#ifndef GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPOSITORY_H_
#define GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPOSITORY_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/rpc/client.h"
#include "coordinator/rollouts/rollout.h"

namespace gpugate {

// One rollout as the coordinator keeps it, which is what lets any machine resume it. The process
// that saved it last drives it.
class RolloutRepository {
 public:
  using Change = std::function<absl::Status(v1::Rollout&)>;

  // Newest first.
  static absl::StatusOr<std::vector<v1::Rollout>> List(Client& client);

  // `client` must outlive the repository. Zero means the latest rollout, or a new one if it is
  // saved without being loaded.
  RolloutRepository(Client& client, int id);

  absl::StatusOr<v1::Rollout> Load();

  // Also holds the rollout's nodes, and gives it its id. Aborted if somebody else has saved it
  // since this repository last saw it. An `action` goes in the audit log.
  absl::Status Save(v1::Rollout& rollout, const std::string& action = "");

  // Loads, changes and saves, over again if its driver saves in between.
  absl::StatusOr<v1::Rollout> TakeOver(const std::string& action, const Change& change);

  bool Drives(const v1::Rollout& rollout) const { return rollout.driven_by() == process_; }

 private:
  Client& client_;
  const std::string process_;
  int id_;
  int revision_ = 0;
};

absl::StatusOr<Fleet> ReadFleet(Client& client, const std::string& selector = "");

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_ROLLOUTS_ROLLOUT_REPOSITORY_H_
