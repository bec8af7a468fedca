#ifndef GPUGATE_CLI_ROLLOUT_LEDGER_H_
#define GPUGATE_CLI_ROLLOUT_LEDGER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/client.h"
#include "cli/rollout/rollout.h"

namespace gpugate {

// One rollout as the coordinator keeps it, which is what lets any machine resume it. The process
// that saved it last drives it.
class Ledger {
 public:
  using Change = std::function<absl::Status(v1::Rollout&)>;

  // Newest first.
  static absl::StatusOr<std::vector<v1::Rollout>> List(Client& client);

  // `client` must outlive the ledger. Zero means the latest rollout, or a new one if it is saved
  // without being loaded.
  Ledger(Client& client, int id);

  absl::StatusOr<v1::Rollout> Load();

  // Also holds the rollout's nodes, and gives it its id. Aborted if somebody else has saved it
  // since this ledger last saw it. An `action` goes in the audit log.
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

#endif  // GPUGATE_CLI_ROLLOUT_LEDGER_H_
